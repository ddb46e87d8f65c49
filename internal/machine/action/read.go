package action

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/measure"
	"tandem/internal/machine/report"
)

// mostItemsInResult is the longest array that a result holds as well as its file. For a longer one it says where that is.
const mostItemsInResult = 50_000

// Read reads channels afresh, once they have followed any earlier write.
type Read struct {
	Names   channel.Names `json:"channels,omitempty"`
	Channel string        `json:"channel,omitempty"`
	Sampling
}

// Validate implements Action.
func (a *Read) Validate() error {
	if a.Channel != "" {
		a.Names, a.Channel = append(a.Names, a.Channel), ""
	}
	if len(a.Names) == 0 {
		return errors.New(`a read needs "channels"`)
	}
	return a.validate()
}

// Expand implements Action.
func (a *Read) Expand(expand Expander) error { return expand.lists(&a.Names) }

// Channels implements Action.
func (a *Read) Channels() Channels { return Channels{Read: a.Names} }

// Describe implements Action.
func (a *Read) Describe() string {
	return strings.Join(append([]string{"read " + block.Some(a.Names, ", ")}, a.describe()...), ", ")
}

// Envelope implements Action.
func (a *Read) Envelope(l *Layout) error {
	l.add(Step{Reads: a.Names, Takes: a.takes()})
	return l.reserve(0, 0)
}

// Run implements Action.
func (a *Read) Run(ctx context.Context, s *Stage) error {
	return s.each(func(Step) error {
		request := a.request(a.Names)
		p, err := s.point(ctx, nil, request, false)
		if err == nil && len(p.Unsettled) > 0 {
			p, err = s.point(ctx, nil, request, false)
		}
		if err != nil {
			return err
		}
		// A setting that nobody has changed has an old time stamp, which is no news in a single reading.
		p.Stale = nil
		table := &measure.Table{Name: "read", Reads: a.Names, Spreads: a.samples() > 1}
		if err := s.openTable(table, 1); err != nil {
			return err
		}
		table.Rows = nil // a read that was interrupted starts again
		table.Add(nil, p)
		s.noteUnsaved(table.Failure())
		s.closeTable(table, report.Table{}, block.Chart{})
		if !s.rehearsing() {
			s.show(table.Name+".png", fmt.Sprintf("Action %d: along the machine", s.Number), s.alongTheMachine(ctx, a.Names, p))
		}
		for place, r := range p.Readings {
			if len(r.Value.Numbers) > mostItemsInResult {
				r.Value, r.Set = channel.Value{}, channel.Value{}
				if len(table.Rows) > 0 {
					r.Value = table.Reading(table.Rows[0], place)
				}
			}
			read := report.Read{Reading: r}
			if p.Spreads != nil && len(p.Spreads[place].Numbers) <= mostItemsInResult {
				read.Spread = p.Spreads[place]
			}
			s.Result.Reads = append(s.Result.Reads, read)
		}
		if len(p.Unsettled) > 0 {
			return Untrusted.New("action %d: %s kept changing after the last write", s.Number, block.Some(pick(a.Names, p.Unsettled), ", "))
		}
		return nil
	})
}

// alongTheMachine plots a point's readings against their positions, if the catalog places them all and they are enough for a curve.
func (s *Stage) alongTheMachine(ctx context.Context, names []string, p measure.Point) block.Chart {
	const fewest = 5
	if len(names) < fewest {
		return block.Chart{}
	}
	positions := s.Workspace.Positions(ctx, names)
	var placed []report.Placed
	for i, at := range positions {
		if v := p.Readings[i].Value; v.IsNumber() && !slices.Contains(p.Invalid, i) {
			placed = append(placed, report.Placed{Channel: names[i], Units: s.Units(names[i]), Position: at, Value: v.Number})
		}
	}
	return report.PositionChart(placed, fewest)
}

func pick(names []string, places []int) (picked []string) {
	for _, place := range places {
		picked = append(picked, names[place])
	}
	return picked
}
