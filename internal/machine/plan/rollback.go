package plan

import (
	"cmp"
	"context"
	"slices"

	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/store"
)

// goBack takes one channel to its old value, under its step and rate limits and its required conditions.
// It calls wait before each put.
func (x *execution) goBack(ctx context.Context, t *Target, wait func(context.Context) error) error {
	moves := []move{{target: t, to: t.Old, back: true, lazy: true}}
	return x.hand.move(ctx, moves, func() error { return cmp.Or(wait(ctx), hold(ctx, x.machine.Router, required(moves))) })
}

// A leftAlone is why the rollback did not write a channel.
type leftAlone string

func (l leftAlone) Error() string { return string(l) }

const changedByOthers leftAlone = "something else has changed it since this run wrote it"

// rollBack restores what it safely can, last first, and returns what stood in the way of each channel.
func (x *execution) rollBack() map[*Target]error {
	obstacles := map[*Target]error{}
	ctx := x.active.Halted()
	if x.active.Check() == nil {
		err := x.active.Write(func(tx *store.Tx) error {
			return gate.Audit(tx, run.Tandem, "plan.rollback", x.active.ID, "rolling back", nil)
		})
		if err != nil {
			_ = x.active.LostStore(err) // it halts ctx
		}
	}
	for _, t := range slices.Backward(x.proposal.chosen()) {
		switch state := x.hand.held[t]; {
		case !state.touched || state.unknown():
		case t.NoUndo != "":
			obstacles[t] = leftAlone("it cannot be undone: " + t.NoUndo)
		case ctx.Err() != nil:
			obstacles[t] = context.Cause(ctx)
		default:
			obstacles[t] = x.hand.reread([]*Target{t}, func(_ *Target, now channel.Value) error {
				if !now.Equal(state.own) && !now.Equal(t.Old) {
					return changedByOthers
				}
				return nil
			})
			if obstacles[t] == nil {
				obstacles[t] = x.goBack(ctx, t, context.Cause)
			}
		}
	}
	return obstacles
}
