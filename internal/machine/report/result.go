// Package report puts a plan into words, tables and charts: what it will do, for an approver, and what it did.
package report

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/writer"
)

// A Result is what a plan did and read.
type Result struct {
	Warnings     []string          `json:"warnings,omitempty" doc:"Whatever was read that casts doubt on the rest."`
	ApprovedBy   string            `json:"approved_by,omitempty"`
	EditedBy     []string          `json:"edited_by,omitempty"`
	Skipped      []int             `json:"skipped,omitempty" doc:"The actions that were not chosen."`
	Unreachable  []string          `json:"unreachable,omitempty" doc:"The channels that a restore left out because they could not be read."`
	Returned     json.RawMessage   `json:"returned,omitempty" doc:"What a procedure returned."`
	Output       string            `json:"output,omitempty" doc:"The start and the end of what it printed."`
	Reads        []Read            `json:"reads,omitempty"`
	Corrected    []Corrected       `json:"corrected,omitempty" doc:"The readings at which a correction ended, except for those that it left out."`
	Writes       []Written         `json:"writes,omitempty"`
	WentBack     []Return          `json:"went_back,omitempty" doc:"The channels that an action moved and then returned, as the last read found them."`
	Tables       []Table           `json:"tables,omitempty"`
	Puts         int               `json:"puts"`
	Pauses       int               `json:"guard_pauses,omitempty"`
	NeedsCycling []string          `json:"needs_cycling,omitempty"`
	Slow         []writer.Settling `json:"slow_channels,omitempty"`
	Notes        []string          `json:"notes,omitempty"`
}

// A Read is a reading, or the mean of several.
type Read struct {
	channel.Reading
	Spread channel.Value `json:"std,omitzero" doc:"The standard deviation of its samples, if there were several."`
}

// Corrected is where a correction has left one reading.
type Corrected struct {
	Action  int           `json:"action"`
	Channel string        `json:"channel" doc:"With [INDEX] for an item of a waveform."`
	Value   channel.Value `json:"value"`
	Before  channel.Value `json:"before"`
	Target  channel.Value `json:"target"`
	Units   string        `json:"units,omitempty"`
}

// Written is one finished write. Its state is "confirmed" by a separate readback, or else only "accepted".
type Written struct {
	Action  int           `json:"action"`
	Channel string        `json:"channel"`
	Value   channel.Value `json:"value"`
	Units   string        `json:"units,omitempty"`
	State   string        `json:"state"`
	Alarm   string        `json:"alarm,omitempty"`
}

// A Return is a channel that is back where an action found it.
type Return struct {
	Channel string        `json:"channel"`
	Value   channel.Value `json:"value"`
	Units   string        `json:"units,omitempty"`
}

// Warn adds to the warnings whatever is not among them yet.
func (r *Result) Warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

// NoteSlow keeps the few channels that held the run up the longest.
func (r *Result) NoteSlow(all []writer.Settling) {
	const slowSeconds, most = 0.25, 5 // for a put to be confirmed, on average
	for _, s := range all {
		if s.Seconds > slowSeconds*float64(s.Puts) {
			r.Slow = append(r.Slow, s)
		}
	}
	slices.SortFunc(r.Slow, func(a, b writer.Settling) int { return cmp.Compare(b.Seconds, a.Seconds) })
	r.Slow = r.Slow[:min(len(r.Slow), most)]
}

// Blocks lays the result out for a person, around the actions' own charts. The warnings stand first.
func (r *Result) Blocks(charts []block.Block) (blocks []block.Block) {
	const mostWarnings = 10
	if len(r.Warnings) > 0 {
		var lines []string
		for _, warning := range r.Warnings[:min(len(r.Warnings), mostWarnings)] {
			lines = append(lines, "WARNING: "+warning)
		}
		if more := len(r.Warnings) - mostWarnings; more > 0 {
			lines = append(lines, "The run's JSON has "+Count(more, "more warning")+".")
		}
		blocks = append(blocks, block.OfLines("", lines...))
	}
	if len(r.Reads) > 0 {
		blocks = append(blocks, readsTable(r.Reads))
	}
	if len(r.Writes) > 0 {
		var rows [][]string
		for _, w := range r.Writes {
			state := w.State
			if w.Alarm != "" {
				state += ", in alarm"
			}
			rows = append(rows, []string{strconv.Itoa(w.Action), w.Channel, Plain(w.Value), w.Units, state})
		}
		blocks = append(blocks, block.OfTable("Written", []string{"#", "channel", "value", "units", "result"}, rows))
	}
	blocks = append(blocks, charts...)
	if r.Returned != nil {
		blocks = append(blocks, returned(r.Returned))
	}
	notes := slices.Clone(r.Notes)
	if len(r.NeedsCycling) > 0 {
		notes = append(notes, "Back at its setpoint, but needs cycling before its field is the same: "+strings.Join(r.NeedsCycling, ", ")+".")
	}
	if len(notes) > 0 {
		blocks = append(blocks, block.OfLines("", notes...))
	}
	return blocks
}

// returned lays out what a procedure returned. What is too long for a line is left to the run's JSON.
func returned(value json.RawMessage) block.Block {
	const longest, most = 100, 40
	var named map[string]json.RawMessage
	if json.Unmarshal(value, &named) != nil {
		return block.OfLines("Returned", block.Clip(string(value), longest))
	}
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(named)) {
		text := block.Clip(string(named[name]), longest)
		var v channel.Value
		if json.Unmarshal(named[name], &v) == nil && v.IsNumber() {
			text = Plain(v)
		}
		rows = append(rows, []string{name, text})
	}
	if len(rows) > most {
		rows = append(rows[:most], []string{"…", Count(len(rows)-most, "more value")})
	}
	return block.OfTable("Returned", []string{"name", "value"}, rows)
}

// readsTable has a column for the spreads, if there are any.
func readsTable(reads []Read) block.Block {
	columns, rows := readingColumns(), make([][]string, len(reads))
	averaged := slices.ContainsFunc(reads, func(r Read) bool { return r.Spread.IsNumber() })
	const afterValue = 2
	if averaged {
		columns = slices.Insert(columns, afterValue, "std")
	}
	for i, r := range reads {
		rows[i] = readingRow(r.Reading)
		if r.Spread.IsNumber() {
			rows[i] = slices.Insert(rows[i], afterValue, channel.FormatNumber(channel.Rounded(r.Spread.Number, 3)))
		} else if averaged {
			rows[i] = slices.Insert(rows[i], afterValue, "")
		}
	}
	return block.OfTable("Read", columns, rows)
}

// Readings lays readings out for a person.
func Readings(title string, readings []channel.Reading) block.Block {
	rows := make([][]string, len(readings))
	for i, r := range readings {
		rows[i] = readingRow(r)
	}
	return block.OfTable(title, readingColumns(), rows)
}

func readingColumns() []string { return []string{"channel", "value", "units", "alarm"} }

func readingRow(r channel.Reading) []string {
	alarm := ""
	if r.Err != nil {
		alarm = r.Err.Message
	} else if r.Severity != channel.NoAlarm {
		alarm = strings.TrimSpace(string(r.Severity) + " " + r.Status)
	}
	return []string{r.Channel, r.Value.String(), r.Units, alarm}
}

// Count puts a number before a noun, in the singular or the plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
