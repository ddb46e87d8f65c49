package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// TimedOut is the fault of a wait whose condition did not come about.
var TimedOut = fault.Define("plan.wait_timed_out", fault.Failed, "Look at the channel, or give the wait a longer timeout.")

// lookEvery is how often a plan that waits looks at its requests and conditions.
const lookEvery = 50 * time.Millisecond

// An execution is one run of a plan, from one claim of its lease to the end of that.
type execution struct {
	*Runner
	active  *run.Active
	request Request
	from    store.Reader

	effects   bool // old values are journalled
	concluded bool // the outcome is written, and says how the machine was left

	proposal *Proposal
	hand     *hand
	guards   *guards
	result   Result
	done     int    // steps
	action   int    // under way
	sheet    *sheet // its table, if it has one
	progress progress
}

// prepare readies the hand. A stop waits for this run until it has halted, or the function returned is called.
func (x *execution) prepare(p *Proposal) (done func(), err error) {
	x.proposal, x.done, x.action = p, p.Done, -1
	x.hand = newHand(x.active.Halted(), x.machine.Router, p.chosen(), x.active.Check)
	if x.active.Result != nil {
		if err := json.Unmarshal(x.active.Result, &x.result); err != nil {
			return nil, err
		}
	}
	if x.result.Skipped = p.Skip; p.Undoes != "" {
		x.result.Notes = p.undoNotes(x.request.ApprovedBy != nil)
	}
	for t, state := range x.hand.held {
		state.touched = !t.Old.Equal(t.Now)
	}
	letGo, err := x.gate.Writing()
	if err != nil {
		return nil, err
	}
	// A halted hand never puts again, so the stop need not wait for a store that may be locked.
	putting := &x.hand.putting
	forget := context.AfterFunc(x.active.Halted(), func() {
		putting.Lock()
		defer putting.Unlock()
		letGo()
	})
	return func() { forget(); letGo() }, nil
}

// carryOut executes a proposal's remaining steps, and concludes unless it must ask again.
func (x *execution) carryOut(ctx context.Context, p *Proposal) error {
	if err := x.gate.Allows(x.from, ""); err != nil && !x.effects {
		return err
	}
	done, err := x.prepare(p)
	if err != nil {
		return err
	}
	defer done()
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	x.guards = watchGuards(watching, x.machine.Router, p.Plan.Guards)

	for _, s := range slices.Concat(p.entry, p.steps[p.Done:]) {
		if err = x.enter(s.action); err != nil {
			break
		}
		if s.search {
			err = x.optimize(ctx, s)
		} else {
			err = x.perform(ctx, s)
		}
		if err != nil {
			break
		}
		if s.action > 0 {
			x.done++
		}
		x.noteWrites(s)
		if err = x.report(false); err != nil {
			break
		}
	}
	if _, again := errors.AsType[*askAgain](err); again {
		x.result.count(x.hand)
		x.active.Result, _ = json.Marshal(x.result) // it holds only plain data
		err = cmp.Or(x.report(true), x.sheet.close(), err)
		x.sheet, x.progress = nil, progress{}
		return err
	}
	return x.conclude(err)
}

// enter ends the action under way and records the intent of the next, with its range.
func (x *execution) enter(action int) error {
	if action == x.action {
		return nil
	}
	if err := x.leave(); err != nil {
		return err
	}
	x.action = action
	view := x.proposal.Actions[action-x.proposal.Actions[0].Number]
	var err error
	if x.sheet, err = x.openSheet(action); err != nil {
		return err
	}
	x.progress.begin(x, view)
	if len(view.Writes) == 0 {
		return x.report(true)
	}
	return x.record(func(tx *store.Tx) error {
		return gate.Audit(tx, x.active.Requester(), "plan.action", x.active.ID, view.Text, map[string]any{"action": action, "writes": view.Writes})
	})
}

// leave ends the action under way, and keeps the points that it took.
func (x *execution) leave() error {
	if x.sheet == nil {
		return nil
	}
	stored := x.report(true)
	s := x.sheet
	x.sheet = nil
	return cmp.Or(stored, s.finish(x.active, &x.result))
}

// perform does one step, and takes it up again after each pause.
func (x *execution) perform(ctx context.Context, s step) error {
	before := x.hand.puts
	for {
		err := x.attempt(ctx, s)
		if trip, tripped := errors.AsType[*trip](err); tripped {
			err = x.outlast(ctx, trip)
		} else if errors.Is(err, errPaused) {
			err = x.pause(ctx)
		} else {
			return err
		}
		if err != nil {
			return err
		}
		// A command that has gone out is not sent again. Every other move picks up from where its channel is.
		s.moves = slices.Clone(s.moves)
		for i, m := range s.moves {
			if state := x.hand.held[m.target]; state.serial > before {
				s.moves[i].lazy, s.moves[i].sent = true, !m.target.Rule.Restore && m.target.Rule.MaxStep == 0 || m.target.info.Command
			}
		}
	}
}

func (x *execution) attempt(ctx context.Context, s step) error {
	ready := func() error { return x.ready(ctx, s.moves) }
	if s.read && s.dwell == 0 && x.sheet != nil {
		x.hand.ahead.expect(x.sheet.reads)
		defer x.hand.ahead.expect(nil)
	}
	var err error
	if len(s.moves) == 0 {
		err = ready()
	} else {
		err = x.hand.move(ctx, s.moves, ready)
	}
	if err == nil {
		err = x.dwell(ctx, s.dwell, ready)
	}
	switch {
	case err != nil:
		return err
	case s.until:
		return x.waitUntil(ctx, x.proposal.Plan.Actions[s.action-1], ready)
	case !s.read:
		return nil
	case x.sheet == nil:
		return x.readOut(ctx, s.action)
	}
	point, err := x.sheet.measure(ctx, &x.hand.ahead, func(interval Seconds) error { return x.dwell(ctx, interval, ready) })
	// A point counts only if the guards held to its end, and a reading that failed meanwhile is retaken too.
	if _, tripped := errors.AsType[*trip](err); !tripped {
		err = cmp.Or(x.guards.check(ctx, s.moves), err)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	x.sheet.add(s.moves, point)
	return nil
}

// errPaused interrupts a step for a pause that a person asked for.
var errPaused = errors.New("paused")

// ready is asked before every round of puts, and all through every wait.
func (x *execution) ready(ctx context.Context, moves []move) error {
	if err := cmp.Or(x.active.Check(), context.Cause(ctx)); err != nil {
		return err
	}
	if x.active.Asked() == run.Pause {
		return errPaused
	}
	return x.guards.check(ctx, moves)
}

func (x *execution) dwell(ctx context.Context, seconds Seconds, ready func() error) error {
	for end := time.Now().Add(seconds.duration()); time.Until(end) > 0; {
		if err := cmp.Or(sleep(ctx, min(time.Until(end), lookEvery)), x.report(false), ready()); err != nil {
			return err
		}
	}
	return nil
}

func (x *execution) waitUntil(ctx context.Context, a Action, ready func() error) error {
	for end := time.Now().Add(a.Timeout.duration()); ; {
		reading := x.machine.Router.Read(ctx, []string{a.Until.Channel})[0]
		if a.Until.Holds(reading) {
			return nil
		}
		if err := x.dwell(ctx, Seconds(lookEvery.Seconds()), ready); err != nil {
			return err
		}
		if time.Now().After(end) {
			return TimedOut.New("waited %s until %s, but %s", a.Timeout, a.Until, found(reading))
		}
	}
}

func (x *execution) readOut(ctx context.Context, action int) error {
	readings := x.machine.Router.Read(ctx, x.proposal.Plan.Actions[action-1].Channels)
	for _, r := range readings {
		if r.Err != nil {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("action %d: %w", action, r.Err))
		}
	}
	x.result.Reads = append(x.result.Reads, readings...)
	return nil
}

// noteWrites lists a write, or the end of a cycle, in the result.
func (x *execution) noteWrites(s step) {
	if s.cycled {
		x.hand.held[s.moves[0].target].cycled = true
	}
	if s.cycled || s.action > 0 && x.proposal.Plan.Actions[s.action-1].Type == "write" {
		x.listWrites(s.action, s.moves)
	}
}

func (x *execution) listWrites(action int, moves []move) {
	for _, m := range moves {
		state := "accepted"
		if m.target.separate && !m.to.IsZero() {
			state = "confirmed"
		}
		x.result.Writes = append(x.result.Writes, Written{Action: action, Channel: m.target.Channel, Value: m.to, Units: m.target.Units, State: state})
	}
}
