package watch

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"tandem/internal/machine/channel"
)

// monitor gives some readings, and then ends.
type monitor struct {
	Machine
	readings []channel.Reading
}

func (m monitor) Watch(context.Context, []string) <-chan channel.Reading {
	out := make(chan channel.Reading, len(m.readings))
	for _, r := range m.readings {
		out <- r
	}
	close(out)
	return out
}

// metBy is the firing of a watch for X below 1 A, once it has had some readings.
func metBy(t *testing.T, readings ...channel.Reading) (met Firing) {
	synctest.Test(t, func(t *testing.T) {
		e := newEngine(t.Context(), monitor{readings: readings}, func() {})
		defer e.stop()
		e.add([]stored{{Watch: Watch{ID: "w", Channels: []string{"X"}, Below: new(1.0), Units: "A"}}}, nil)
		synctest.Wait()
		for _, r := range e.unstored() {
			if r.firing != nil && r.firing.Kind == Met {
				met = *r.firing
			}
		}
	})
	return met
}

func readingOf(x float64) channel.Reading {
	return channel.Reading{Channel: "X", Value: channel.Number(x), Severity: channel.NoAlarm}
}

func TestAFiringHasTheCatalogsUnitsWhereTheServerGivesNone(t *testing.T) {
	if f := metBy(t, readingOf(2), readingOf(0)); f.Units != "A" || f.Already {
		t.Errorf("%+v", f)
	}
}

func TestAConditionThatHoldsWhenAChannelFirstConnectsMayHaveBegunEarlier(t *testing.T) {
	if f := metBy(t, channel.Failure("X", errors.New("lost")), readingOf(0)); !f.Already {
		t.Errorf("%+v", f)
	}
}
