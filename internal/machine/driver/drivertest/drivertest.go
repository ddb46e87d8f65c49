// Package drivertest is the conformance suite that every channel.Driver passes.
package drivertest

import (
	"context"
	"testing"
	"time"

	"tandem/internal/machine/channel"
)

// A Fixture names the channels of one running server. Open, Number and Missing are
// required; the checks that need any other field run when it is set.
type Fixture struct {
	// Open returns a new driver for the server. The suite closes it, perhaps twice.
	Open func(t *testing.T) channel.Driver

	Number    string   // writable; holds any multiple of 1/64 from 0 to 1
	Units     string   // of Number
	Spellings []string // other names for Number
	Aliases   []string // those names for Number that only the server can tell; needs a channel.Aliaser
	Missing   string   // a well-formed name that the server does not have

	Integer  string // writable; holds 0 to 9
	Text     string // writable; holds 20 bytes
	Enum     string // writable; has at least two states
	Array    string // writable; holds at least three numbers
	ReadOnly string // a number that the server lets nobody write

	// Change sets Number behind the driver's back, and returns once it is set.
	Change func(t *testing.T, x float64)
	// Restart ends the server, calls whileDown, and starts it again.
	Restart func(t *testing.T, whileDown func())
	// Suspend freezes the server with its connections open, calls whileFrozen, and lets it go on.
	Suspend func(t *testing.T, whileFrozen func())
}

const (
	patience = 30 * time.Second       // for what must happen
	brief    = 300 * time.Millisecond // the deadline of what must fail
)

// Run checks the whole Driver contract. The checks run one after another.
func Run(t *testing.T, f Fixture) {
	if f.Open == nil || f.Number == "" || f.Missing == "" {
		t.Fatal("a Fixture needs Open, Number and Missing")
	}
	for _, check := range []struct {
		name    string
		applies bool
		run     func(*trial)
	}{
		{"ReadAnswersEveryNameInOrder", true, readsInOrder},
		{"AMissingNameCostsTheOthersNothing", true, missingName},
		{"CallsReturnWhenTheirContextEnds", true, endedContext},
		{"ReadIsNeverFromACache", f.Change != nil, freshReads},
		{"EverySpellingHasOneCanonicalName", true, spellings},
		{"AliasesAreFound", len(f.Aliases) > 0, aliases},
		{"ANumberReadsBackAsWritten", true, putNumber},
		{"AnIntegerReadsBackAsWritten", f.Integer != "", putInteger},
		{"TextReadsBackAsWritten", f.Text != "", putText},
		{"AnEnumReadsBackAsWritten", f.Enum != "", putEnum},
		{"AnArrayReadsBackAsWritten", f.Array != "", putArray},
		{"AReadOnlyChannelIsAnObstacleAndKeepsItsValue", f.ReadOnly != "", putReadOnly},
		{"APutToAMissingNameFails", true, putMissing},
		{"APutIsAnsweredOnceWhateverBecomesOfItsContext", true, putOutlivesContext},
		{"CallsMayOverlap", true, concurrentUse},
		{"WatchSendsThePresentThenChangesThenCloses", true, watchChanges},
		{"WatchReportsAMissingName", true, watchMissing},
		{"ASlowWatcherHoldsNothingUpAndGetsTheLatest", true, slowWatcher},
		{"AFrozenServerCostsOnlyTheDeadline", f.Suspend != nil, frozenServer},
		{"ALostServerIsReportedAndFoundAgain", f.Restart != nil, lostServer},
	} {
		if !check.applies {
			continue
		}
		t.Run(check.name, func(t *testing.T) {
			driver := f.Open(t)
			defer func() {
				if err := driver.Close(); err != nil {
					t.Errorf("Close: %v", err)
				}
			}()
			check.run(&trial{T: t, Fixture: f, driver: driver})
		})
	}
}

// A trial is one check with a driver of its own.
type trial struct {
	*testing.T
	Fixture
	driver channel.Driver
}

func (t *trial) within(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

// returns fails the test if call hangs.
func returns[T any](t *trial, what string, call func() T) T {
	t.Helper()
	result := make(chan T, 1)
	go func() { result <- call() }()
	select {
	case value := <-result:
		return value
	case <-time.After(patience + 5*time.Second):
		t.Fatalf("%s did not return", what)
		panic("unreachable")
	}
}

func (t *trial) readAll(ctx context.Context, names ...string) []channel.Reading {
	t.Helper()
	readings := returns(t, "Read", func() []channel.Reading { return t.driver.Read(ctx, names) })
	if len(readings) != len(names) {
		t.Fatalf("Read gave %d readings for %d names", len(readings), len(names))
	}
	for i, reading := range readings {
		if reading.Channel != names[i] {
			t.Errorf("the reading of %s is called %q", names[i], reading.Channel)
		}
		if reading.Err != nil && (reading.Severity != channel.Invalid || !reading.Value.IsZero()) {
			t.Errorf("a failed reading has a value or is not INVALID: %+v", reading)
		}
	}
	return readings
}

func (t *trial) resolveAll(ctx context.Context, names ...string) []channel.Info {
	t.Helper()
	infos := returns(t, "Resolve", func() []channel.Info { return t.driver.Resolve(ctx, names) })
	if len(infos) != len(names) {
		t.Fatalf("Resolve gave %d answers for %d names", len(infos), len(names))
	}
	return infos
}

func (t *trial) read(name string) channel.Reading {
	t.Helper()
	reading := t.readAll(t.within(patience), name)[0]
	if reading.Err != nil {
		t.Fatalf("Read %s: %v", name, reading.Err)
	}
	return reading
}

func (t *trial) resolve(name string) channel.Info {
	t.Helper()
	info := t.resolveAll(t.within(patience), name)[0]
	if info.Err != nil {
		t.Fatalf("Resolve %s: %v", name, info.Err)
	}
	return info
}

func (t *trial) answer(done <-chan error) error {
	t.Helper()
	if cap(done) == 0 {
		t.Error("Put's answer is not buffered")
	}
	return returns(t, "the answer to Put", func() error { return <-done })
}

// put returns the error of either step of a write.
func (t *trial) put(name string, value channel.Value) error {
	t.Helper()
	done, err := t.driver.Put(t.within(patience), name, value)
	if err != nil {
		return err
	}
	return t.answer(done)
}

// write does as a plan does, and checks that the value reads back.
func (t *trial) write(name string, value channel.Value) {
	t.Helper()
	info := t.resolve(name)
	if info.Obstacle != "" {
		t.Fatalf("%s is writable, yet has the obstacle %q", name, info.Obstacle)
	}
	fitted, err := info.Fit(name, value)
	if err == nil {
		err = t.put(name, fitted)
	}
	if err != nil {
		t.Fatalf("write %s = %s: %v", name, value, err)
	}
	t.expect(name, fitted)
}

func (t *trial) expect(name string, want channel.Value) {
	t.Helper()
	if got := t.read(name).Setpoint(); got.Kind != want.Kind || !got.Equal(want) {
		t.Fatalf("%s reads %s (%s), want %s (%s)", name, got, got.Kind, want, want.Kind)
	}
}
