package epics_test

import (
	"fmt"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/testenv/ioc"
)

func (p protocol) mustOpen(b *testing.B, server *ioc.IOC) channel.Driver {
	driver, err := p.open(channel.Setup{Getenv: server.Getenv})
	if err != nil {
		b.Fatal(err)
	}
	return driver
}

// BenchmarkConnectAndRead sets a new driver beside the whole process of caget or pvget.
func BenchmarkConnectAndRead(b *testing.B) {
	db, names := manyRecords(10_000)
	for _, p := range protocols {
		b.Run(p.name, func(b *testing.B) {
			server := ioc.Start(b, db, p.options...)
			tool := map[string]string{"ca": "caget", "pva": "pvget"}[p.name]
			var ours, theirs time.Duration
			for b.Loop() {
				began := time.Now()
				driver := p.mustOpen(b, server)
				for i, got := range driver.Read(b.Context(), names) {
					if got.Value.Number != float64(i) || got.Units != "A" {
						b.Fatalf("%+v", got)
					}
				}
				driver.Close()
				ours += time.Since(began)
				b.StopTimer()
				// neither side pays for the server's tidying up after the other
				time.Sleep(500 * time.Millisecond)
				began = time.Now()
				server.Client(tool, append([]string{"-w", "50"}, names...)...)
				theirs += time.Since(began)
				time.Sleep(500 * time.Millisecond)
				b.StartTimer()
			}
			b.ReportMetric(theirs.Seconds()/float64(b.N), tool+"-s")
			b.ReportMetric(float64(ours)/float64(theirs), "x-"+tool)
			if p.name == "pva" {
				compareWithP4P(b, server, p4pRead)
			}
		})
	}
}

// compareWithP4P runs a script that prints how many seconds the same work took it.
func compareWithP4P(b *testing.B, server *ioc.IOC, script string) {
	var theirs float64
	if _, err := fmt.Sscan(server.Client("python", "-c", script), &theirs); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/theirs, "x-p4p")
}

const p4pRead = `
import time
from p4p.client.thread import Context
began = time.perf_counter()
values = Context("pva", nt=False).get(["B:%d" % i for i in range(10000)], timeout=50)
assert [each.value for each in values] == list(range(10000))
print(time.perf_counter() - began)
`

const p4pScan = `
import sys, time
from p4p.client.thread import Context
pva = Context("pva", nt=False)
readbacks = ["RB%d" % i for i in range(10)]
pva.get(["SP"] + readbacks, timeout=30)
began = time.perf_counter()
for x in range(1000):
    pva.put("SP", {"value": x}, wait=True, get=False)
    assert pva.get("SP").value == x and pva.get(readbacks)[9].value == x + 9
print(time.perf_counter() - began)
`

// BenchmarkScan takes 1,000 points, each a write, its readback, and ten more readings.
// Over pvAccess it does the same with p4p.
func BenchmarkScan(b *testing.B) {
	db := `record(ao, "SP") { field(FLNK, "RB0") } record(ao, "RB10") {}`
	var readbacks []string
	for i := range 10 {
		readbacks = append(readbacks, fmt.Sprint("RB", i))
		db += fmt.Sprintf(`record(calc, "RB%d") { field(INPA, "SP") field(CALC, "A+%[1]d") field(FLNK, "RB%d") }`, i, i+1)
	}
	for _, p := range protocols {
		b.Run(p.name, func(b *testing.B) {
			server := ioc.Start(b, db, p.options...)
			driver, ctx, setpoint := p.mustOpen(b, server), b.Context(), []string{"SP"}
			defer driver.Close()
			driver.Resolve(ctx, append(readbacks, "SP"))
			for b.Loop() {
				for x := 0.0; x < 1000; x++ {
					done, err := driver.Put(ctx, "SP", number(x))
					if err != nil || <-done != nil || driver.Read(ctx, setpoint)[0].Value.Number != x || driver.Read(ctx, readbacks)[9].Value.Number != x+9 {
						b.Fatalf("point %v failed: %v", x, err)
					}
				}
			}
			if p.name == "pva" {
				compareWithP4P(b, server, p4pScan)
			}
		})
	}
}
