package tools

import (
	"context"
	"fmt"

	"tandem/internal/agent"
	"tandem/internal/machine/handover"
	"tandem/internal/memory"
	"tandem/internal/run"
)

// runQuery is the part of read_records's arguments that is for its view of runs.
type runQuery struct {
	Words  string `json:"words,omitempty"`
	Tag    string `json:"tag,omitempty"`
	Person string `json:"person,omitempty"`
	Until  string `json:"until,omitempty"`
	Before int64  `json:"before,omitempty" jsonschema:"For paging."`
	Run    string `json:"run,omitempty" jsonschema:"Show this one whole."`
	With   string `json:"with,omitempty" jsonschema:"Compare run with this one."`
}

// runs searches runs, shows one, or compares two.
func (r Records) runs(ctx context.Context, q runQuery, since, channel string) (agent.Output, error) {
	switch {
	case q.With != "":
		compared, err := r.Memory.Compare(ctx, q.Run, q.With)
		return agent.Output{Summary: compared.Summary(), Data: compared.Differences, Blocks: compared.Blocks()}, err
	case q.Run != "":
		found, err := run.Get(r.DB.Read(ctx), q.Run)
		if err != nil {
			return agent.Output{}, err
		}
		started, err := run.List(r.DB.Read(ctx), run.Filter{Parent: found.ID, Limit: mostRecords})
		output := Outcome(found)
		for _, child := range started { // a conversation's measurements are in these
			output.Summary += fmt.Sprintf(" It started the %s run %s.", child.Kind, child.ID)
		}
		output.Failed = false // it is that run which failed, and not this call
		described := func(outcome any) any {
			return map[string]any{"kind": found.Kind, "what": found.Summary, "operator": found.Operator, "created": found.Created, "tags": found.Tags, "outcome": outcome}
		}
		output.Data = described(output.Data)
		if output.Terse != nil {
			output.Terse = described(output.Terse)
		}
		return output, err
	}
	from, to, err := between(since, q.Until)
	if err != nil {
		return agent.Output{}, err
	}
	filter := run.Filter{Tag: q.Tag, Operator: q.Person, Since: from, Until: to, Before: q.Before, Limit: mostRecords + 1}
	runs, err := r.Memory.Runs(ctx, memory.RunFilter{Filter: filter, Search: q.Words, Channel: channel})
	summary := fmt.Sprintf("These are the latest %d runs that match.", min(len(runs), mostRecords))
	if len(runs) > mostRecords {
		runs = runs[:mostRecords]
		summary += fmt.Sprintf(" For older ones, ask again with before = %d.", runs[mostRecords-1].Seq)
	}
	return listed(summary, handover.Runs("", runs)), err
}
