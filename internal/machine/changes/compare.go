package changes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/snapshot"
)

const (
	// mostItems is the length of the longest array that is kept whole.
	mostItems = 2048
	// digestMark stands in the text that takes a longer one's place.
	digestMark = " items with the digest "
	// rounding is the share of a double that arithmetic and a trip through text can alter.
	rounding = 1e-14
	// slightShare is the largest size of a change that a display precision can excuse. Many records show too few places.
	slightShare = 1e-3
)

// A pair is one channel then and now.
type pair struct {
	then   pastValue
	now    channel.Reading
	device Device
}

// reduced puts a digest in place of an array that is too long to keep.
func reduced(v channel.Value) channel.Value {
	items := len(v.Numbers) + len(v.Texts)
	for _, column := range v.Columns {
		items += len(column.Values.Numbers) + len(column.Values.Texts)
	}
	if items <= mostItems {
		return v
	}
	sum := sha256.Sum256([]byte(v.Whole()))
	return channel.Text(fmt.Sprintf("%d%s%x", items, digestMark, sum[:8]))
}

func (p pair) problem() string {
	switch {
	case p.now.Err != nil:
		return "it cannot be read now: " + p.now.Err.Message
	case p.now.Setpoint().IsZero():
		return "it has no value now"
	}
	return p.then.Problem
}

func (p pair) plain() Change {
	return Change{Channel: p.now.Channel, Before: p.then.Value, Now: reduced(p.now.Setpoint()), By: Unknown, Units: p.now.Units,
		Source: p.then.source, AsOf: p.then.asOf}
}

func (p pair) uncompared(problem string) Change {
	c := p.plain()
	c.Problem = problem
	return c
}

func (p pair) change() Change {
	c, rule := p.plain(), p.device.Rule
	c.Size = size(c.Before, c.Now, p.device.span())
	c.Restorable = rule.Writable && rule.Restore && !p.then.Invalid && !strings.Contains(c.Before.Text, digestMark)
	switch {
	case p.then.Invalid:
		c.addNote("it was INVALID then")
	case isInvalid(p.now):
		c.addNote("it is INVALID now")
	}
	if before, now := c.Before.Numbers, c.Now.Numbers; len(before) > 0 && len(before) == len(now) {
		differing, first := 0, 0
		for i := len(before) - 1; i >= 0; i-- {
			if !sameNumber(before[i], now[i], p.device.Info) {
				differing, first = differing+1, i
			}
		}
		c.addNote(fmt.Sprintf("%d of %d items differ, first [%d] from %s to %s", differing, len(now), first,
			channel.FormatNumber(before[first]), channel.FormatNumber(now[first])))
	}
	return c
}

func (c *Change) addNote(clause string) {
	c.Note = strings.TrimPrefix(c.Note+"; "+clause, "; ")
}

// sift describes the channels that seem to differ. It drops those that differ only in form or by noise, and second names of one channel.
func (m *Machine) sift(ctx context.Context, pairs []pair, r *Report) ([]pair, error) {
	if len(pairs) == 0 {
		return nil, nil
	}
	names := make([]string, len(pairs))
	for i, p := range pairs {
		names[i] = p.now.Channel
	}
	devices, err := m.Describe(ctx, names)
	if err != nil {
		return nil, err
	}
	var kept []pair
	seen := map[string]bool{}
	for i, p := range pairs {
		p.device = devices[i]
		p.then.Value = inOwnType(p.then.Value, p.now.Setpoint(), p.device.Info)
		switch {
		case seen[p.device.ID]:
		case same(p.then.Value, reduced(p.now.Setpoint()), p.device.Info):
			r.addUnchanged(p)
		case m.isSlight(p):
			r.Slight = append(r.Slight, p.now.Channel)
		default:
			kept = append(kept, p)
		}
		seen[p.device.ID] = true
	}
	return kept, nil
}

// isSlight reports whether a number has moved by less than its EPICS record shows, and by very little of its range too.
func (m *Machine) isSlight(p pair) bool {
	before, now := p.then.Value, p.now.Setpoint()
	isEPICS := strings.HasPrefix(Key(p.now.Channel, m.System), "epics://")
	if !isEPICS || p.now.Precision == 0 || before.Kind != channel.KindNumber || now.Kind != channel.KindNumber {
		return false
	}
	unseen := math.Abs(now.Number-before.Number) < math.Pow10(-p.now.Precision)/2
	return unseen && size(before, now, p.device.span()) < slightShare
}

// inOwnType undoes what an archiver does to a value: a state is its index there, and an array of one item is that item.
func inOwnType(v, now channel.Value, info channel.Info) channel.Value {
	switch {
	case v.Kind == channel.KindNumber && now.Kind == channel.KindNumbers:
		return channel.Numbers([]float64{v.Number})
	case v.Kind == channel.KindText && now.Kind == channel.KindTexts && !strings.Contains(v.Text, digestMark):
		return channel.Texts([]string{v.Text})
	case v.Kind == channel.KindNumbers && now.Kind == channel.KindText && info.Chars:
		if text := info.OtherForm(v); !text.IsZero() {
			return text
		}
	case v.Kind == channel.KindNumber && now.Kind == channel.KindEnum:
		if state, err := (snapshot.Entry{Saved: v}).Value(info); err == nil {
			return state
		}
	}
	return v
}

func same(a, b channel.Value, info channel.Info) bool {
	switch {
	case info.Same(a, b):
		return true
	case a.Kind == channel.KindNumber && b.Kind == channel.KindNumber:
		return sameNumber(a.Number, b.Number, info)
	case a.Kind != channel.KindNumbers || b.Kind != channel.KindNumbers || len(a.Numbers) != len(b.Numbers):
		return false
	}
	for i, x := range a.Numbers {
		if !sameNumber(x, b.Numbers[i], info) {
			return false
		}
	}
	return true
}

func sameNumber(a, b float64, info channel.Info) bool {
	switch {
	case !channel.Finite(a) || !channel.Finite(b) || info.Integer != nil:
		return channel.Number(a).Equal(channel.Number(b))
	case info.Single:
		return float32(a) == float32(b)
	}
	return math.Abs(a-b) <= rounding*max(math.Abs(a), math.Abs(b))
}

// span is the width of a channel's range: that of the limits, else the device's own, else 0.
func (d Device) span() float64 {
	if d.Rule.Min != nil && d.Rule.Max != nil && *d.Rule.Max > *d.Rule.Min {
		return *d.Rule.Max - *d.Rule.Min
	}
	if drive := d.Info.Drive; drive != nil && channel.Finite(drive.Max-drive.Min) {
		return max(0, drive.Max-drive.Min)
	}
	return 0
}

// size is a difference as a share of span or, where that is 0, of the larger value.
func size(before, now channel.Value, span float64) float64 {
	a, b := before.Numbers, now.Numbers
	if before.Kind == channel.KindNumber && now.Kind == channel.KindNumber {
		a, b = []float64{before.Number}, []float64{now.Number}
	}
	var distance, largest float64
	for i := range min(len(a), len(b)) {
		distance, largest = max(distance, math.Abs(a[i]-b[i])), max(largest, math.Abs(a[i]), math.Abs(b[i]))
	}
	share := distance / cmp.Or(span, largest)
	if len(a) == 0 || len(a) != len(b) || !channel.Finite(share) {
		return 1
	}
	return share
}
