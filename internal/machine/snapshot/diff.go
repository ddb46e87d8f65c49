package snapshot

import (
	"strconv"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// A Difference is an entry whose channel has another value now, or that cannot be compared.
type Difference struct {
	Channel  string        `json:"channel"`
	Saved    channel.Value `json:"saved"`
	Now      channel.Value `json:"now"`
	Units    string        `json:"units"`
	Obstacle string        `json:"obstacle,omitempty"` // the entry's
	Err      *fault.Error  `json:"error,omitempty"`    // why the two cannot be compared
	Entry    int           `json:"-"`                  // its index in the snapshot
}

// Diff lists, in order, the entries that are not known to be the same now. Readings and
// infos answer Channels, one for each entry. Numbers are the same if the present one
// rounds to what the file has.
func (s Snapshot) Diff(readings []channel.Reading, infos []channel.Info) []Difference {
	differences := []Difference{}
	for i, e := range s.Entries {
		r := readings[i]
		d := Difference{Channel: e.Channel, Saved: e.Saved, Now: r.Setpoint(), Units: r.Units, Obstacle: e.Obstacle(), Entry: i}
		switch {
		case r.Err != nil:
			d.Err = r.Err
		case infos[i].Err != nil:
			d.Err = infos[i].Err
		case !e.Disconnected:
			saved, err := e.Value(infos[i])
			if d.Err = fault.From(err); err != nil {
				break
			}
			if d.Saved = saved; infos[i].Same(saved, d.Now) || e.same(saved, d.Now) {
				if r.Severity != channel.Invalid && !r.Unset || e.Invalid {
					continue
				}
				d.Err = channel.ReadFailed.New("%s is INVALID now", e.Channel)
				if r.Unset {
					d.Err = channel.ReadFailed.New("%s may not have been written since its server started, and reads %s", e.Channel, r.Value)
				}
			}
		}
		differences = append(differences, d)
	}
	return differences
}

func (e Entry) same(saved, now channel.Value) bool {
	if saved.Equal(now) {
		return true
	}
	before, after, written := saved.Numbers, now.Numbers, e.Saved.Texts
	if saved.Kind == channel.KindNumber {
		before, after = []float64{saved.Number}, []float64{now.Number}
	}
	if e.Saved.Kind == channel.KindText {
		written = []string{e.Saved.Text}
	}
	if saved.Kind != now.Kind || len(before) != len(after) || len(before) == 0 {
		return false
	}
	for i, x := range before {
		if !channel.Number(x).Equal(channel.Number(after[i])) && (written == nil || !roundsTo(after[i], written[i])) {
			return false
		}
	}
	return true
}

// roundsTo allows for BURT's %.6e and %.15e, which each drop a number's last digits.
func roundsTo(x float64, written string) bool {
	written = strings.ToLower(written)
	return strconv.FormatFloat(x, 'e', 15, 64) == written || x == channel.Shorten32(float32(x)) && strconv.FormatFloat(x, 'e', 6, 32) == written
}
