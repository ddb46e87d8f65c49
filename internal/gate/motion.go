package gate

import (
	"context"
	"encoding/json"
	"errors"
)

// AuditMotion is the action under which a run records a Motion.
const AuditMotion = "plan.motion"

// A Motion is how a run left a device that it had set moving.
type Motion struct {
	Text     string `json:"text"`
	Unhalted bool   `json:"unhalted,omitempty" doc:"Its halt failed, or has not brought it to rest."`
}

// motions halts what dead runs have left moving, and adds what the others have recorded since a stop was pressed.
// It has time of its own, since the wait for those may have used up the stop's.
func (g *Gate) motions(ctx context.Context, stop Stop) (motions []Motion, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), acknowledgeWithin)
	defer cancel()
	if g.HaltAbandoned != nil {
		motions, err = g.HaltAbandoned(ctx)
	}
	entries, unread := stored(g.db.Read(ctx), AuditFilter{Action: AuditMotion, Since: stop.Time, Oldest: true})
	for _, e := range entries {
		motion := Motion{Text: e.Summary}
		_ = json.Unmarshal(e.Detail, &motion) // the summary says the same
		motions = append(motions, motion)
	}
	return motions, errors.Join(err, unread)
}
