package changes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/report"
)

// Alarms are the channels that are in alarm now.
type Alarms struct {
	Channels int               `json:"channels" doc:"How many were asked."`
	Alarms   []channel.Reading `json:"alarms" doc:"MAJOR, then MINOR, then INVALID."`
	Unread   []string          `json:"unread" doc:"These could not be read, and may be in alarm too."`
	Warnings []string          `json:"warnings,omitempty"`
}

// Alarms reads channels and patterns or, with none, every channel that is known.
func (m *Machine) Alarms(ctx context.Context, among []string) (Alarms, error) {
	names, notes, err := m.Channels(ctx, among)
	a := Alarms{Channels: len(names), Alarms: []channel.Reading{}, Unread: []string{}, Warnings: notes}
	if err != nil {
		return a, err
	}
	order := []channel.Severity{channel.Major, channel.Minor, channel.Invalid}
	err = m.readGently(ctx, names, func(readings []channel.Reading) error {
		for _, r := range readings {
			if r.Err != nil {
				a.Unread = append(a.Unread, r.Channel)
			} else if slices.Contains(order, r.Severity) {
				r.Value, r.Shape = reduced(r.Value), nil
				a.Alarms = append(a.Alarms, r)
			}
		}
		return nil
	})
	slices.SortStableFunc(a.Alarms, func(x, y channel.Reading) int {
		return cmp.Compare(slices.Index(order, x.Severity), slices.Index(order, y.Severity))
	})
	return a, err
}

// Summary says how many are in alarm, and which could not be asked.
func (a Alarms) Summary() string {
	text := fmt.Sprintf("In alarm: %d of %s.", len(a.Alarms), report.Count(a.Channels, "channel"))
	if len(a.Unread) > 0 {
		text += fmt.Sprintf(" Not read (%d): %s.", len(a.Unread), block.Some(a.Unread, ", "))
	}
	return text
}

// Blocks lays the alarms out.
func (a Alarms) Blocks() []block.Block {
	var rows [][]string
	for _, r := range a.Alarms {
		rows = append(rows, []string{r.Channel, string(r.Severity), r.Status, r.Value.String(), r.Units})
	}
	return laidOut([]string{"channel", "severity", "cause", "value", "units"}, rows, append([]string{a.Summary()}, a.Warnings...))
}
