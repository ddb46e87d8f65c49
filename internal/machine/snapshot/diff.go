package snapshot

import (
	"slices"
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

	// Unconfirmed is set where the channel reads as it was saved, and Err says why that proves nothing.
	Unconfirmed bool `json:"-"`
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
			if e.isIndex && d.Now.Kind == channel.KindEnum && e.Saved.Text == channel.FormatNumber(d.Now.Number) {
				saved, err = d.Now, nil // also an index that has no label, as SSCN's 65535
			}
			if d.Err = fault.From(err); err != nil {
				break
			}
			if d.Saved = saved; infos[i].Same(saved, d.Now) || e.same(saved, d.Now, infos[i]) {
				if r.Severity != channel.Invalid && !r.Unset || e.Invalid || isOtherField(e.Channel) {
					continue
				}
				d.Unconfirmed, d.Err = true, channel.ReadFailed.New("%s is INVALID now", e.Channel)
				if r.Unset {
					d.Err = channel.ReadFailed.New("%s may not have been written since its server started, and reads %s", e.Channel, r.Value)
				}
			}
		}
		differences = append(differences, d)
	}
	return differences
}

// isOtherField reports whether a name is that of a record's field that holds no form of its value, such as DESC. The record's alarm says nothing about those.
func isOtherField(name string) bool {
	dot := strings.LastIndex(name, ".")
	field := strings.TrimSuffix(name[dot+1:], "$")
	isFieldName := field != "" && strings.Trim(field, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == ""
	isPath := strings.Contains(strings.Replace(name, "://", "", 1), "/") // as TANGO's and DOOCS's names are
	return dot > 0 && isFieldName && !slices.Contains([]string{"VAL", "RVAL", "OVAL", "RBV", "DRBV", "RRBV"}, field) && !isPath
}

func (e Entry) same(saved, now channel.Value, info channel.Info) bool {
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
		switch {
		case channel.Number(x).Equal(channel.Number(after[i])):
		case e.rounded && x == autosaved(after[i], info):
		case i < len(written) && roundsTo(after[i], written[i]):
		default:
			return false
		}
	}
	return true
}

// autosaved is a number after a trip through autosave's %.14g, or its %.7g for a float.
func autosaved(x float64, info channel.Info) float64 {
	if info.Single {
		x, _ = strconv.ParseFloat(strconv.FormatFloat(float64(float32(x)), 'g', 7, 64), 64) // FormatFloat's text always parses
		return channel.Shorten32(float32(x))
	}
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 14, 64), 64)
	return x
}

// roundsTo allows for BURT's %.6e and %.15e, which each drop a number's last digits.
func roundsTo(x float64, written string) bool {
	written = strings.ToLower(written)
	return strconv.FormatFloat(x, 'e', 15, 64) == written || x == channel.Shorten32(float32(x)) && strconv.FormatFloat(x, 'e', 6, 32) == written
}
