package changes

import (
	"slices"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/machine/plan"
)

// PutBack drafts the ordinary plan that writes the earlier values. Its description names what it leaves out.
func (r Report) PutBack() (plan.Plan, error) {
	p := plan.Plan{Description: "Put back what has changed since " + clock(r.Since) + "."}
	var left []string
	for _, c := range slices.Concat(r.Changes, r.Uncompared) {
		if c.Restorable {
			p.Actions = append(p.Actions, &action.Write{Channel: c.Channel, Value: c.Before})
		} else {
			left = append(left, c.Channel)
		}
	}
	if len(p.Actions) == 0 {
		return p, fault.Usage.New("nothing has changed that Tandem may put back").WithHint("`tandem limits show CHANNEL` says what may be written.")
	}
	if len(left) > 0 {
		p.Description += " This leaves out " + block.Some(left, ", ") + ", which Tandem may not write or has no earlier value of."
	}
	return p, nil
}
