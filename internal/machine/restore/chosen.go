package restore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/plan"
	"tandem/internal/machine/snapshot"
)

// Replaced is the fault of restoring from a file that is no longer what the person saw.
var Replaced = fault.Define("snapshot.replaced", fault.Conflict, "Compare it again, and choose from what it holds now.")

// Restoring asks for one of the workspace's snapshots to be written back.
type Restoring struct {
	File     string   `json:"file" doc:"A path within the workspace."`
	Channels []string `json:"channels,omitzero" nullable:"false" doc:"Only these, as the snapshot names them. Leave it out for all."`
	Digest   string   `json:"digest,omitempty" doc:"From a comparison. If the file has changed since, nothing is proposed."`
}

// Plan drafts the plan that writes back a snapshot, or the chosen channels of it. An empty choice is refused, and never taken for all.
func (sh Shelf) Plan(ctx context.Context, asked Restoring) (plan.Plan, error) {
	s, err := sh.load(asked.File)
	if err != nil {
		return plan.Plan{}, err
	}
	if asked.Digest != "" && asked.Digest != s.Digest {
		return plan.Plan{}, Replaced.New("%s has changed since it was compared, so nothing was proposed", asked.File)
	}
	source := asked.File
	if !s.Time.IsZero() { // the file may be replaced while the plan waits
		source += ", as saved at " + s.Time.Local().Format(time.DateTime)
	}
	if asked.Channels == nil {
		return Plan(ctx, sh.Machine, s, source)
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
	return Plan(ctx, sh.Machine, s, fmt.Sprintf("%d of the %d channels of %s", len(chosen), len(saved), source))
}
