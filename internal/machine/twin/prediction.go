package twin

import (
	"fmt"
	"strconv"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
)

// A Prediction is what happened on the twin. It is no measurement of the machine.
type Prediction struct {
	Twin     string      `json:"twin"`
	Warnings []string    `json:"warnings,omitempty"`
	Readings []Predicted `json:"readings,omitempty"`
	Notes    []string    `json:"notes,omitempty"`
	Failure  string      `json:"failure,omitempty" doc:"Why the rehearsal did not finish."`
}

// Predicted is what one channel read on the twin during one action.
type Predicted struct {
	Action  int            `json:"action"`
	Channel string         `json:"channel"`
	Last    channel.Value  `json:"last"`
	Range   *channel.Range `json:"range,omitempty"`
	Units   string         `json:"units,omitempty"`
}

// Warns reports whether there was a rehearsal, and it gave a warning.
func (p *Prediction) Warns() bool { return p != nil && len(p.Warnings) > 0 }

// Blocks lays the prediction out for an approver. With no prediction there are none.
func (p *Prediction) Blocks() []block.Block {
	const mostRows = 24
	if p == nil {
		return nil
	}
	title := "Prediction from a rehearsal on " + p.Twin + ", not a measurement"
	var lines []string
	for _, warning := range p.Warnings {
		lines = append(lines, "WARNING: "+warning)
	}
	lines = append(lines, p.Notes...)
	if p.Failure != "" {
		lines = append(lines, "The rehearsal did not finish: "+p.Failure)
	}
	if len(p.Readings) == 0 {
		return []block.Block{block.OfLines(title, lines...)}
	}
	var rows [][]string
	for _, r := range p.Readings[:min(len(p.Readings), mostRows)] {
		rows = append(rows, []string{strconv.Itoa(r.Action), r.Channel, r.span(), r.Units})
	}
	if more := len(p.Readings) - len(rows); more > 0 {
		lines = append(lines, fmt.Sprintf("%d more are in the approval's JSON.", more))
	}
	return []block.Block{block.OfTable(title, []string{"#", "channel", "predicted", "units"}, rows), block.OfLines("", lines...)}
}

func (p Predicted) span() string {
	switch {
	case p.Range == nil:
		return p.Last.String()
	case p.Range.Min == p.Range.Max:
		return fmt.Sprintf("%.5g", p.Range.Min)
	}
	return fmt.Sprintf("%.5g to %.5g", p.Range.Min, p.Range.Max)
}
