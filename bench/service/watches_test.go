//go:build linux

package service

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv/ioc"
	"tandem/internal/watch"
)

const (
	manyWatches = 1000
	timedDips   = 50
	quietFor    = 15 * time.Second
)

// A server's CPU is measured with no watch, and then with 1,000 on as many channels: channels that stand still, and channels that
// each send a new value every second. A dip is timed from the IOC's own stamp to its event at a client of the server.
func BenchmarkAThousandWatches(b *testing.B) {
	for name, address := range map[string]func(testing.TB) string{"sqlite": storetest.SQLite, "postgres": storetest.Postgres} {
		b.Run(name, func(b *testing.B) {
			s := watchedSite(b, address(b))
			idle := s.cpuShare()
			for i := range manyWatches {
				request := watch.Request{Name: fmt.Sprint("w", i), Channel: fmt.Sprint("CH:", i), Below: new(100.0)}
				if v := must(ops.AddWatch.Call(b.Context(), s.client.Service, ops.NewWatch{Body: request})); v.State != "quiet" {
					b.Fatalf("%s is %s", v.Name, v.State)
				}
			}
			still := s.cpuShare()
			delays := s.timeDips()
			for i := range manyWatches {
				s.machine.Command(fmt.Sprintf(`dbpf CH:%d.SCAN "1 second"`, i))
			}
			time.Sleep(3 * time.Second)
			moving := s.cpuShare()
			if fired := must(ops.ListFirings.Call(b.Context(), s.client.Service, watch.Filter{Limit: manyWatches})); len(fired) != timedDips {
				b.Errorf("%d dips gave %d firings", timedDips, len(fired))
			}
			if max(still, moving)-idle > 2 || slices.Max(delays) > 200 {
				b.Errorf("the server takes %.1f%% of a core with no watch, %.1f%% with still channels and %.1f%% at 1 Hz; firing takes %.0f ms, at most %.0f",
					idle, still, moving, delays[timedDips/2], slices.Max(delays))
			}
			b.ReportMetric(idle, "%core-no-watch")
			b.ReportMetric(still, "%core-still")
			b.ReportMetric(moving, "%core-1Hz")
			b.ReportMetric(still/idle, "ratio")
			b.ReportMetric(delays[timedDips/2], "ms-median")
			b.ReportMetric(slices.Max(delays), "ms-slowest")
		})
	}
}

func watchedSite(b *testing.B, store string) *site {
	var db strings.Builder
	for i := range manyWatches {
		fmt.Fprintf(&db, `record(calc, "CH:%d") { field(A, "300") field(CALC, "A+RNDM") field(PINI, "YES") }`+"\n", i)
	}
	s := builtSite(b)
	s.machine = ioc.Start(b, db.String())
	s.env = s.machine.Env()
	s.files = map[string]string{"tandem.toml": fmt.Sprintf(`
		control = {system = "epics", timeout = 20}
		store.url = %q
		server = {listen = "127.0.0.1:0", requests_per_second = 100000, workers = 0}`, store)}
	s.serve()
	return s
}

// cpuShare is the percentage of a core that the server uses while it is left alone.
func (s *site) cpuShare() float64 {
	ticks := func() float64 { // hundredths of a second, in user and system mode
		fields := strings.Fields(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", s.server.Process.Pid)))))
		return must(strconv.ParseFloat(fields[13], 64)) + must(strconv.ParseFloat(fields[14], 64))
	}
	time.Sleep(time.Second)
	before := ticks()
	time.Sleep(quietFor)
	return (ticks() - before) / quietFor.Seconds()
}

// timeDips gives the milliseconds of each, in rising order.
func (s *site) timeDips() (delays []float64) {
	ctx := s.b.Context()
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + s.token}}}
	conn, _, err := websocket.Dial(ctx, s.url+"/api/v1/events", options) //nolint:bodyclose // Dial closes it
	must(0, err)
	defer conn.CloseNow() //nolint:errcheck // the server is about to end
	for i := range timedDips {
		s.machine.Command(fmt.Sprintf("dbpf CH:%d.A 50", i))
		var e run.Event
		for e.Type != watch.EventFired {
			must(0, wsjson.Read(ctx, conn, &e))
		}
		delays = append(delays, time.Since(run.DataOf[watch.Firing](e).Stamp).Seconds()*1000)
		s.machine.Command(fmt.Sprintf("dbpf CH:%d.A 300", i))
		time.Sleep(37 * time.Millisecond) // so that the dips fall on every phase of any polling
	}
	slices.Sort(delays)
	return delays
}
