package restore

import (
	"context"
	"fmt"
	"slices"

	"tandem/internal/fault"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/snapshot"
)

// Restoring asks for one of the workspace's snapshots to be written back.
type Restoring struct {
	File     string   `json:"file" doc:"A path within the workspace."`
	Channels []string `json:"channels,omitzero" nullable:"false" doc:"Only these, as the snapshot names them. Leave it out for all."`
}

// Plan drafts the plan that writes back a snapshot, or the chosen channels of it. An empty choice is refused, and never taken for all.
func (sh Shelf) Plan(ctx context.Context, asked Restoring) (plan.Plan, error) {
	s, err := sh.load(asked.File)
	if err != nil {
		return plan.Plan{}, err
	}
	if asked.Channels == nil {
		return Plan(ctx, sh.Machine, s, asked.File)
	}
	if len(asked.Channels) == 0 {
		return plan.Plan{}, fault.Usage.New("no channel is chosen, so there is nothing to restore")
	}
	saved, chosen := lastEntries(s), map[string]bool{}
	for _, name := range asked.Channels {
		if _, found := saved[name]; !found {
			return plan.Plan{}, fault.Usage.New("%s has no channel %.200q", asked.File, name)
		}
		chosen[name] = true
	}
	s.Entries = slices.DeleteFunc(s.Entries, func(e snapshot.Entry) bool { return !chosen[e.Channel] })
	return Plan(ctx, sh.Machine, s, fmt.Sprintf("%d of the %d channels of %s", len(chosen), len(saved), asked.File))
}
