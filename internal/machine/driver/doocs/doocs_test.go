package doocs

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/drivertest"
)

func eachModule(t *testing.T, test func(t *testing.T, s *server, module string)) {
	t.Parallel()
	for _, module := range []string{"pydoocs", "doocs4py"} {
		t.Run(module, func(t *testing.T) { t.Parallel(); test(t, newServer(t), module) })
	}
}

func wantFault(t *testing.T, err error, code *fault.Code, words string) {
	t.Helper()
	if f, _ := errors.AsType[*fault.Error](err); f == nil || f.Code != code.Name || !strings.Contains(f.Message, words) {
		t.Errorf("got %#v, want %s with %q", err, code, words)
	}
}

// begin reads a property and then sends a write to it.
func begin(t *testing.T, d channel.Driver, property string, value channel.Value) <-chan error {
	t.Helper()
	if err := d.Read(t.Context(), []string{at + property})[0].Err; err != nil {
		t.Fatal(err)
	}
	done, err := d.Put(t.Context(), at+property, value)
	if err != nil {
		t.Fatal(err)
	}
	return done
}

func TestDriverSuite(t *testing.T) {
	eachModule(t, func(t *testing.T, s *server, module string) {
		drivertest.Run(t, drivertest.Fixture{
			Open:   func(t *testing.T) channel.Driver { return s.open(t, module, patient) },
			Number: at + "SP", Spellings: []string{strings.ToLower(at) + "SP"}, Missing: at + "NONE",
			Integer: at + "COUNT", Text: at + "NAME", Enum: at + "ON", Array: at + "TABLE",
			Change:  func(_ *testing.T, x float64) { s.answer("SP", []string{channel.FormatNumber(x)}) },
			Restart: func(_ *testing.T, whileDown func()) { s.setDown(true); defer s.setDown(false); whileDown() },
			Suspend: func(_ *testing.T, whileFrozen func()) { s.frozen.Lock(); defer s.frozen.Unlock(); whileFrozen() },
		})
	})
}

func TestValuesKeepTheirTypes(t *testing.T) {
	eachModule(t, func(t *testing.T, s *server, module string) {
		d := s.open(t, module, patient)
		single := map[string]string{"pydoocs": "0.1", "doocs4py": "0.10000000149011612"}[module]
		for property, want := range map[string]string{
			"SINGLE": single, "WAVE": `[0.1,"NaN"]`, "BROKEN": `"-Infinity"`, "IFFF": "[1,2,3,4]", "WORD": `"NaN"`,
			"TRACE": `{"columns":[{"name":"0","values":[0,1]},{"name":"1","values":[5,6]}]}`,
		} {
			r := d.Read(t.Context(), []string{at + property})[0]
			if got, _ := json.Marshal(r.Value); string(got) != want || !r.Time.Equal(time.UnixMilli(1700000000250)) {
				t.Errorf("%s: %s from %+v", property, got, r)
			}
		}
		wantFault(t, d.Read(t.Context(), []string{at + "ODD"})[0].Err, channel.Unreachable, "not one that Tandem reads")
		_, err := d.Put(t.Context(), at+"IFFF", channel.Numbers([]float64{1}))
		wantFault(t, err, channel.PutFailed, "does not write its type")
		err = errors.Join(<-begin(t, d, "SP", channel.Number(0)), <-begin(t, d, "COUNT", channel.Number(0)), <-begin(t, d, "ON", channel.Text("false")),
			<-begin(t, d, "NAME", channel.Text("5 Ω\n")), <-begin(t, d, "TABLE", channel.Numbers([]float64{1, 1e-7})))
		if want := `[SP=0.0 COUNT=0 ON=False NAME='5 Ω\n' TABLE=[1.0, 1e-07]]`; err != nil || s.seen() != want {
			t.Errorf("the module got %s: %v", s.seen(), err)
		}
	})
}

func TestOnlyAClearRefusalIsOneAndNoWriteIsRepeated(t *testing.T) {
	s := newServer(t)
	d := s.open(t, "pydoocs", patient)
	wantFault(t, <-begin(t, d, "RO", channel.Number(2)), channel.PutFailed, "read-only")
	wantFault(t, <-begin(t, d, "SLOW", channel.Number(3)), channel.Unanswered, "Timed out")
	wantFault(t, <-begin(t, d, "CRASH", channel.Number(4)), channel.Unanswered, "exit status 70")
	_, err := d.Put(t.Context(), at+"RO", channel.Number(5))
	wantFault(t, err, channel.Unreachable, "was not written")
	if err := <-begin(t, d, "SP", channel.Number(6)); err != nil || s.seen() != "[RO=2.0 SLOW=3.0 CRASH=4.0 SP=6.0]" || s.starts.Load() != 3 {
		t.Errorf("%s after %d starts: %v", s.seen(), s.starts.Load(), err)
	}
}

func TestAWriteThatWaitedInTheBridgeIsDropped(t *testing.T) {
	t.Parallel()
	s, limits := newServer(t), patient
	limits.begin = 2 * time.Second
	d := s.open(t, "pydoocs", limits)
	first := begin(t, d, "HOLD", channel.Number(1))
	holding := <-s.held
	var second <-chan error
	// The module takes Python's lock a moment after its call arrives.
	for second == nil {
		done := begin(t, d, "SP", channel.Number(2))
		select {
		case <-done:
		case <-time.After(limits.begin):
			second = done
		}
	}
	before := s.seen()
	_ = holding.Close()
	wantFault(t, <-second, channel.PutFailed, "in time")
	if err := <-first; err != nil || s.seen() != before {
		t.Errorf("%s became %s: %v", before, s.seen(), err)
	}
}

func TestAWriteThatHangsIsUnanswered(t *testing.T) {
	t.Parallel()
	limits := patient
	limits.put = 200 * time.Millisecond
	wantFault(t, <-begin(t, newServer(t).open(t, "pydoocs", limits), "HOLD", channel.Number(1)), channel.Unanswered, "took more than")
}

func TestAStuckReadCostsNeitherOtherLocationsNorAWrite(t *testing.T) {
	t.Parallel()
	s, limits := newServer(t), patient
	limits.read = 3 * time.Second
	d := s.open(t, "pydoocs", limits)
	writing := begin(t, d, "HOLD", channel.Number(1))
	holding := <-s.held
	readings := d.Read(t.Context(), []string{"LAB.TEST/MAGNET/Q2/STUCK", at + "SP"})
	wantFault(t, readings[0].Err, channel.Unreachable, "took more than")
	_ = holding.Close()
	if again := d.Read(t.Context(), []string{at + "SP"})[0]; readings[1].Err != nil || again.Err != nil || <-writing != nil || s.starts.Load() != 3 {
		t.Errorf("%+v, then %+v, after %d starts", readings[1], again, s.starts.Load())
	}
}

func TestAMissingModuleIsNamedAndNotTriedInALoop(t *testing.T) {
	s, limits := newServer(t), patient
	limits.respite = time.Hour
	d := s.open(t, "none", limits)
	for range 5 {
		wantFault(t, d.Read(t.Context(), []string{at + "SP"})[0].Err, NoBridge, "has neither pydoocs nor doocs4py")
	}
	if s.starts.Load() != 2 {
		t.Errorf("%d starts", s.starts.Load())
	}
}

func TestANameForManyPropertiesNeverReachesTheModule(t *testing.T) {
	d, _ := Open(channel.Setup{Start: func(context.Context, []string) (channel.Program, error) {
		t.Error("a bridge was started")
		return nil, errors.ErrUnsupported
	}})
	for _, name := range []string{"A/B/*/SP", "A/B/Q[1-3]/SP", "A/B/#2/SP", "A/B//SP", "A/B/C", "A/B/C/D/E", "A/B/C /SP"} {
		wantFault(t, d.Resolve(t.Context(), []string{name})[0].Err, channel.BadName, name)
	}
}
