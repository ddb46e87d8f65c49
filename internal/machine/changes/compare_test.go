package changes

import (
	"strings"
	"testing"

	"tandem/internal/machine/channel"
)

func pairOf(before, now channel.Value) pair {
	return pair{then: pastValue{saved: saved{Value: before}}, now: channel.Reading{Channel: "A", Value: now}}
}

func TestACoarseDisplayHidesNoChangeThatIsLargeForItsChannel(t *testing.T) {
	m := &Machine{System: "epics"}
	for _, c := range []struct {
		before, now, span float64
		slight            bool
	}{{0, 0.004, 0.01, false}, {0.001, 0.004, 0, false}, {50, 50.004, 100, true}, {50, 50.004, 0, true}, {50, 50.01, 100, false}} {
		p := pairOf(channel.Number(c.before), channel.Number(c.now))
		p.now.Precision, p.device.Info.Drive = 2, &channel.Range{Max: c.span}
		if m.isSlight(p) != c.slight {
			t.Errorf("%+v: the opposite", c)
		}
	}
}

func TestBytesThatAreNoTextKeepTheirEarlierValue(t *testing.T) {
	for _, before := range []channel.Value{channel.Numbers([]float64{}), channel.Numbers([]float64{1, 2})} {
		if got := inOwnType(before, channel.Text("hello"), channel.Info{Chars: true}); !got.Equal(before) {
			t.Errorf("%s became %q", before, got)
		}
	}
}

func TestALoggedPutNamesItsWriterOnlyIfItMadeTheChange(t *testing.T) {
	n := channel.Number
	for _, c := range []struct {
		before, from, to, now channel.Value
		by, note              string
	}{
		{n(3), n(3), n(5), n(5), "grace", ""},
		{n(3), n(5), n(5), n(5), Unknown, ""},
		{n(499.6801), n(499.68), n(499.68), n(499.6802), "grace", ""},
		{channel.Numbers([]float64{1, 2}), n(1), n(7), channel.Numbers([]float64{7, 8}), Unknown, "only its first item"},
	} {
		p := pairOf(c.before, c.now)
		change := p.plain()
		change.attribute(p, nil, []Write{{By: "grace", From: c.from, To: c.to}})
		if change.By != c.by || !strings.Contains(change.Note, c.note) {
			t.Errorf("%s to %s: by %s, %q", c.before, c.now, change.By, change.Note)
		}
	}
}
