package coding

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/run"
)

// A choice is the payload of an improvement's last approval: the order of one verified attempt, and those of all of them.
type choice struct {
	order
	Attempt    int         `json:"attempt"` // whose order it is
	Candidates []candidate `json:"attempts"`
}

type candidate struct {
	Attempt
	Order order `json:"order"`
}

// conclude has a person choose among the verified attempts, and lands the one that they chose.
func (i *improving) conclude(ctx context.Context) error {
	var chosen choice
	ap, err := i.approved(ctx, i.active, &chosen, func() (gate.Question, error) { return i.proposeWinner(ctx) })
	if err != nil {
		return err
	}
	for _, c := range chosen.Candidates {
		if c.Number == chosen.Attempt {
			i.Winner = &c.Attempt
		}
	}
	if err := i.saveWinner(ctx); err != nil {
		return err
	}
	i.active.Blocks = nil
	err = i.land(ctx, i.active, ap, chosen.order)
	i.Change, i.landed = recall[Change](i.active.Run), i.active.Blocks
	return err
}

func (i *improving) saveWinner(ctx context.Context) error {
	child, err := run.Get(i.runs.DB.Read(ctx), i.Winner.Run)
	if err != nil {
		return err
	}
	return saveSet(i.active, recall[outcome](child).Set)
}

// reviseWinner has the first winner's conversation answer any comments. Each answer is a further attempt, and leads if it is verified.
func (i *improving) reviseWinner(ctx context.Context) (notes []string, err error) {
	i.Reviewed = cmp.Or(i.Reviewed, i.Winner.Run)
	revisions, err := i.revisions(ctx, i.active, i.Reviewed)
	if err != nil {
		return nil, err
	}
	for n, r := range revisions {
		out := recall[outcome](r.Run)
		at := i.attemptOf(r.Run, out, i.Winner.Round, len(i.Models)+n+1, i.Winner.Model)
		notes = append(notes, r.note(at.Failed))
		if slices.ContainsFunc(i.Attempts, func(known Attempt) bool { return known.Run == r.ID }) {
			continue
		}
		if _, err := i.count(ctx, r.Run); err != nil {
			return nil, err
		}
		if i.Attempts = append(i.Attempts, at); at.Failed == "" {
			i.Winner = &at
		}
	}
	return notes, nil
}

// proposeWinner always asks a person, whatever the policy, and waits for as long as that takes.
func (i *improving) proposeWinner(ctx context.Context) (q gate.Question, err error) {
	notes, err := i.reviseWinner(ctx)
	if err != nil {
		return q, err
	}
	s, err := i.site(ctx)
	if err != nil {
		return q, err
	}
	c := choice{Attempt: i.Winner.Number}
	var others []block.Block
	for _, at := range i.Attempts {
		if at.Failed != "" {
			continue
		}
		o, err := i.orderOf(ctx, s, at)
		if err != nil {
			return q, err
		}
		c.Candidates = append(c.Candidates, candidate{at, o})
		if at.Run == i.Winner.Run {
			c.order = o
		} else {
			others = append(others, o.Blocks...)
		}
	}
	if len(others) > 0 {
		how := fmt.Sprintf("Approving takes attempt %d. To take one of these, give its number at the prompt, or approve with --only NUMBER.", c.Attempt)
		others = slices.Insert(others, 0, block.OfLines("The other verified attempts", how))
	}
	c.Blocks = slices.Concat(reviewBlocks(notes), i.scores(), c.Blocks, others)
	return gate.Question{Summary: c.summary(), Payload: c, Live: true, Patient: true}, cmp.Or(i.saveWinner(ctx), i.report(ctx, run.ErrWaiting))
}

func (i *improving) orderOf(ctx context.Context, s site, at Attempt) (o order, err error) {
	child, err := run.Get(i.runs.DB.Read(ctx), at.Run)
	if err != nil {
		return o, err
	}
	out := recall[outcome](child)
	o = order{Change: i.Change, PR: !i.request.NoPR}
	o.takeFrom(child)
	files, err := between(ctx, s.Repo, i.Parent, out.Commit)
	if err != nil {
		return o, err
	}
	for n, f := range files {
		if !f.Opaque { // git may discard what no branch holds, so the order carries the content
			files[n].Blob = ""
		}
	}
	if err := i.layOut(ctx, s, &o, files, "the model "+at.Model, true); err != nil {
		return o, err
	}
	facts := []string{"It is verified."}
	if at.Measured != nil {
		facts = append(facts, fmt.Sprintf("It measured %s, against %s before.", figure(at.Measured), figure(i.Before.Measured)))
	}
	if len(out.Withheld) > 0 {
		facts = append(facts, "It was also judged without its changes to "+some(out.Withheld)+".")
	}
	if len(out.Proof) > 0 {
		facts = append(facts, "This fails before it and passes after it: "+some(out.Proof)+".")
	}
	o.Blocks = slices.Insert(o.Blocks, 0, block.OfLines(fmt.Sprint("Attempt ", at.Number), facts...))
	return o, nil
}

// chooseAttempt is the gate.Reviser of this package's approvals. The only edit is to choose another verified attempt.
func chooseAttempt(_ context.Context, ap gate.Approval, edit gate.Edit) (gate.Revision, error) {
	var c choice
	if json.Unmarshal(ap.Payload, &c) != nil || len(c.Candidates) == 0 {
		return gate.Revision{}, fault.Usage.New("a %s approval can only be approved or rejected whole", ap.Kind)
	}
	var numbers []string
	for _, candidate := range c.Candidates {
		if len(edit.Set) == 0 && slices.Equal(edit.Only, []int{candidate.Number}) {
			c.order, c.Attempt = candidate.Order, candidate.Number
			return gate.Revision{Summary: fmt.Sprintf("attempt %d: %s", c.Attempt, c.summary()), Payload: c}, nil
		}
		numbers = append(numbers, fmt.Sprint(candidate.Number))
	}
	return gate.Revision{}, fault.Usage.New("choose one verified attempt by its number: %s", some(numbers))
}
