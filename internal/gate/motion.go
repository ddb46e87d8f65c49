package gate

import (
	"encoding/json"

	"tandem/internal/store"
)

// AuditMotion is the action under which a run records a Motion.
const AuditMotion = "plan.motion"

// A Motion is how a run left a device that it had set moving.
type Motion struct {
	Text     string `json:"text"`
	Unhalted bool   `json:"unhalted,omitempty" doc:"Its halt failed, or has not brought it to rest."`
}

// motionsSince lists those that runs have recorded since a stop was pressed.
func motionsSince(from store.Reader, stop Stop) (motions []Motion, err error) {
	entries, err := stored(from, AuditFilter{Action: AuditMotion, Since: stop.Time, Oldest: true})
	for _, e := range entries {
		motion := Motion{Text: e.Summary}
		_ = json.Unmarshal(e.Detail, &motion) // the summary says the same
		motions = append(motions, motion)
	}
	return motions, err
}
