package watch

import (
	"context"
	"testing"

	"tandem/internal/machine/channel"
)

// oneChannel is a machine whose every name has the same value and description.
type oneChannel struct {
	Machine
	value channel.Value
	info  channel.Info
}

func (c oneChannel) Get(context.Context, []string) ([]channel.Reading, error) {
	return []channel.Reading{{Channel: "A", Value: c.value}}, nil
}

func (c oneChannel) Describe(context.Context, []string) ([]channel.Info, error) {
	return []channel.Info{c.info}, nil
}

func TestAWatchIsRefusedOnlyIfItCouldNeverFire(t *testing.T) {
	states := func(labels ...string) oneChannel {
		return oneChannel{value: channel.Enum(0, labels), info: channel.Info{Kind: channel.KindEnum, Labels: labels}}
	}
	array := func(chars bool) oneChannel {
		return oneChannel{value: channel.Numbers([]float64{}), info: channel.Info{Kind: channel.KindNumbers, Chars: chars, MaxItems: 40}}
	}
	for _, c := range []struct {
		machine oneChannel
		equals  string
		firesAt channel.Value // zero if it is refused
	}{
		{states("", "Go"), "0", channel.Enum(0, nil)},
		{states("OK", "Fault", "Fault"), "Fault", channel.Enum(2, []string{"OK", "Fault", "Fault"})},
		{states("", "Go"), "2", channel.Value{}},
		{states("", "Go"), "Stop", channel.Value{}},
		{array(true), "Overheated", channel.Text("Overheated")},
		{array(false), "1", channel.Value{}},
	} {
		w := Watch{Channel: "A", Equals: channel.Text(c.equals)}
		err := (&Watches{machine: c.machine}).resolve(t.Context(), &w)
		if refused := err != nil; refused != c.firesAt.IsZero() || !refused && !w.condition().Holds(channel.Reading{Value: c.firesAt}) {
			t.Errorf("%q of %+v became %q: %v", c.equals, c.machine.info, w.Equals, err)
		}
	}
}
