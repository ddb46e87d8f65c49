package changes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

var errNoArchiver = errors.New("no archiver")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machineOf has the given settings, and no archiver. One with no value cannot be read.
func machineOf(db *store.DB, values map[string]channel.Value) *Machine {
	list := func(context.Context, []string) (names, notes []string, err error) {
		for name := range values {
			names = append(names, name)
		}
		slices.Sort(names)
		return names, nil, nil
	}
	return &Machine{DB: db, System: "tango", Settings: list, Channels: list, NoArchiver: errNoArchiver,
		Read: func(_ context.Context, names []string) (readings []channel.Reading) {
			for _, name := range names {
				r := channel.Reading{Channel: name, Value: values[name]}
				if r.Value.IsZero() {
					r = channel.Failure(name, channel.Unreachable.New("%s does not answer", name))
				}
				readings = append(readings, r)
			}
			return readings
		},
		Describe: func(_ context.Context, names []string) (devices []Device, err error) {
			for _, name := range names {
				devices = append(devices, Device{ID: Key(name, "tango")})
			}
			return devices, nil
		},
		Archived: func(context.Context, []string, time.Time) ([]channel.Reading, error) { return nil, errNoArchiver },
		Puts: func(context.Context, time.Time, func(string) bool) ([]history.Entry, bool, error) {
			return nil, false, nil
		},
		History: func(context.Context, history.Span) ([]history.Series, error) { return nil, errNoArchiver }}
}

// record stores the machine's present settings as those of a time.
func record(t *testing.T, m *Machine, at time.Time) {
	t.Helper()
	names, _, _ := m.Settings(t.Context(), nil)
	values, err := m.readSettings(t.Context(), names, at)
	must(t, err)
	packed, digest, err := pack(values)
	must(t, err)
	must(t, m.DB.Write(t.Context(), func(tx *store.Tx) error { return saveBaseline(tx, packed, digest, at, time.Hour) }))
}

func TestOneOfSeveralProcessesTakesABaseline(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		var taken atomic.Int32
		var group sync.WaitGroup
		for range 4 {
			m := machineOf(storetest.Open(t, address), map[string]channel.Value{"a": channel.Number(1)})
			group.Go(func() {
				for range 2 {
					did, err := m.TakeBaseline(t.Context(), time.Hour)
					if err != nil {
						t.Error(err)
					}
					if did {
						taken.Add(1)
					}
				}
			})
		}
		if group.Wait(); taken.Load() != 1 {
			t.Errorf("%d were taken", taken.Load())
		}
	})
}

func TestABaselineThatIsCutShortLeavesItsTurnToTheNextProcess(t *testing.T) {
	db, values := storetest.Open(t, storetest.SQLite(t)), map[string]channel.Value{"a": channel.Number(1)}
	ctx, cancel := context.WithCancel(t.Context())
	closing := machineOf(db, values)
	closing.Read = func(context.Context, []string) []channel.Reading {
		cancel()
		return []channel.Reading{channel.Failure("a", ctx.Err())}
	}
	first, err := closing.TakeBaseline(ctx, time.Hour)
	must(t, err)
	second, err := machineOf(db, values).TakeBaseline(t.Context(), time.Hour)
	if must(t, err); first || !second {
		t.Errorf("taken: %v, then %v", first, second)
	}
}

func TestBaselinesStayBoundedAndThinOutWithAge(t *testing.T) {
	values := map[string]channel.Value{"a": channel.Number(0)}
	m, now := machineOf(storetest.Open(t, storetest.SQLite(t)), values), time.Now()
	const rounds = 2 * mostBaselines
	record(t, m, now.Add(-2*keepBaselines))
	for i := rounds; i > 0; i-- {
		values["a"] = channel.Number(float64(i))
		record(t, m, now.Add(-time.Duration(i)*5*time.Minute))
	}
	record(t, m, now) // as the one before
	all, err := listBaselines(m.DB.Read(t.Context()))
	if must(t, err); len(all) != mostBaselines || now.Sub(all[0].first).Round(time.Minute) != rounds*5*time.Minute {
		t.Fatalf("there are %d, from %v", len(all), all[0].first)
	}
	for i, b := range all[1:] {
		if gap, age := b.first.Sub(all[i].last), now.Sub(b.first); gap > max(5*time.Minute, age/10) {
			t.Errorf("there is a gap of %v at the age of %v", gap, age)
		}
	}
}

func TestWhatCannotBeComparedIsNeverPassedOver(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		one, long := channel.Number(1), make([]float64, 2*mostItems)
		values := map[string]channel.Value{"same": one, "gone": one, "late": {}, "late-and-moved": {}, "rounded": channel.Number(0.3), "long": channel.Numbers(long)}
		m, now := machineOf(storetest.Open(t, address), values), time.Now()
		if _, err := m.Find(t.Context(), Query{}); !errors.Is(err, NoPast) {
			t.Fatalf("with no past: %v", err)
		}
		record(t, m, now.Add(-3*time.Hour))
		values["late"], values["late-and-moved"] = one, one
		record(t, m, now.Add(-time.Hour))
		long[77] = 5
		values["gone"], values["new"], values["late-and-moved"], values["rounded"] = channel.Value{}, one, channel.Number(2), channel.Number(0.30000000000000004)

		r, err := m.Find(t.Context(), Query{Since: now.Add(-2 * time.Hour)})
		must(t, err)
		var got []string
		for _, c := range append(r.Changes, r.Uncompared...) {
			got = append(got, c.Channel+": "+strings.Join(strings.Fields(c.Problem + " - - - -")[:4], " "))
		}
		want := "[long: - - - - late-and-moved: - - - - gone: it cannot be read late: it could not be new: no archiver or baseline]"
		if fmt.Sprint(got) != want || !strings.Contains(r.Summary(), "3 hours ago") || !strings.Contains(fmt.Sprint(r.Warnings), "nearest baseline") {
			t.Errorf("got %v\n%s %v", got, r.Summary(), r.Warnings)
		}
		moves, err := m.Moved(t.Context(), Around{Time: now.Add(-10 * time.Minute)})
		if must(t, err); len(moves.Moves) != 2 || fmt.Sprint(moves.Unknown) != "[gone new]" || moves.Source != fromBaseline {
			t.Errorf("the moves are %+v", moves)
		}
	})
}
