package plan

import (
	"cmp"
	"fmt"
	"slices"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/action"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/report"
	"tandem/internal/machine/twin"
)

// Faults of a plan that was approved in advance, and so has nobody to weigh its rehearsal.
var (
	Foreseen    = fault.Define("plan.rehearsal_warns", fault.Refused, "Run it without --approve to see the prediction and decide.")
	Unrehearsed = fault.Define("plan.not_rehearsed", fault.Refused, "Look at the twin, or run it without --approve to decide with no prediction.")
)

// A Draft is what is to be checked.
type Draft struct {
	Plan    Plan  `json:"plan" doc:"With its patterns expanded."`
	ByModel bool  `json:"by_model,omitempty" doc:"A model wrote the description."`
	Skip    []int `json:"skip,omitempty" doc:"The actions that are not chosen."`

	Undoes  string         `json:"undoes,omitempty" doc:"The run whose old values it writes."`
	Groups  []Group        `json:"groups,omitempty" doc:"The channels of that run that moved together."`
	Remarks map[int]string `json:"remarks,omitempty" doc:"What Tandem has to say about an action, or under 0 about the whole."`
	Leaves  []string       `json:"leaves,omitempty" doc:"Channels of that run that it cannot put back."`

	Resumes string `json:"resumes,omitempty" doc:"The run, perhaps this one, whose first steps are done."`
	Done    int    `json:"done,omitempty" doc:"How many steps those are."`
}

// A Group is the actions of an undo that are carried out as one move.
type Group struct {
	Actions []int    `json:"actions"`
	Stuck   []string `json:"stuck,omitempty" doc:"Its channels that cannot go back."`
}

// A Proposal is a checked plan: all that an approver sees, and all that will run.
// Every figure in it comes from the runtime.
type Proposal struct {
	Draft
	Actions    []report.ActionView `json:"actions"`
	Targets    []*envelope.Target  `json:"targets"`
	Envelope   string              `json:"envelope,omitempty" doc:"The SHA-256 of every move and bound that the writer will hold the run to."`
	Seconds    envelope.Seconds    `json:"seconds" doc:"The least time that it will take."`
	Live       bool                `json:"live" doc:"It writes to something other than the simulator."`
	Splits     []string            `json:"splits,omitempty" doc:"Groups that an undo takes back only in part."`
	Notes      []string            `json:"notes,omitempty"`
	Prediction *twin.Prediction    `json:"prediction,omitempty"`

	survey    *survey
	steps     []action.Step // that are still to do
	reentry   int           // how many of them lead back to where an interrupted plan was
	remaining map[int]bool  // the actions that they carry out
	taken     []action.Step // the steps that were done before an interruption
}

// chosen lists the channels that will be written.
func (p *Proposal) chosen() (targets []envelope.Target) {
	for _, t := range p.Targets {
		if t.Chosen {
			targets = append(targets, *t)
		}
	}
	return targets
}

// envelope is all that an approval of the proposal lets the writer do.
func (p *Proposal) envelope() envelope.Envelope {
	e := envelope.Envelope{Targets: p.chosen(), Guards: p.Plan.Guards, Steps: make([]envelope.Step, len(p.steps))}
	for i, step := range p.steps {
		e.Steps[i] = step.Step
	}
	return e
}

// view describes one action by its number.
func (p *Proposal) view(number int) report.ActionView { return p.Actions[number-p.Actions[0].Number] }

// Summary says in one line, in the runtime's own words, what the chosen actions do.
func (p *Proposal) Summary() string {
	var texts []string
	onlyReads := len(p.chosen()) == 0
	for _, v := range p.Actions {
		if v.Chosen && p.remaining[v.Number] && (len(v.Writes) > 0 || onlyReads) {
			texts = append(texts, v.Text)
		}
	}
	summary := block.Some(texts, "; ")
	if left := len(p.Plan.Unreachable); left > 0 {
		summary = fmt.Sprintf("without %s that cannot be reached: %s", report.Count(left, "channel"), summary)
	}
	switch {
	case p.Undoes != "":
		return "undo " + p.Undoes + ": " + cmp.Or(summary, "write nothing, and release the locks of what is back")
	case p.Resumes != "":
		return "continue " + p.Resumes + ": " + summary
	}
	return summary
}

// Blocks lays the proposal out for a person.
func (p *Proposal) Blocks() []block.Block {
	var heading []string
	if description := p.Plan.Description; description != "" && p.ByModel {
		heading = append(heading, "The model's description: "+block.Line(description))
	} else if description != "" {
		heading = append(heading, block.Line(description))
	}
	where := "It writes nothing"
	if chosen := len(p.chosen()); chosen > 0 && p.Live {
		where = fmt.Sprintf("It writes %s on the LIVE machine", report.Count(chosen, "channel"))
	} else if chosen > 0 {
		where = fmt.Sprintf("It writes %s on the simulator", report.Count(chosen, "channel"))
	}
	if p.Seconds > 0 {
		where += ", and takes at least " + p.Seconds.String()
	}
	closing := slices.Concat(p.Notes, []string{where + "."})
	// The code stands first, so that what it may do is next to the question.
	return slices.Concat(p.Plan.listing(), report.Approval(heading, p.Actions, closing), p.Prediction.Blocks())
}

// rehearsalFault is what a person must see before the plan may run: a warning or, where
// the machine is live, a rehearsal that ended before it could give one.
func (p *Proposal) rehearsalFault() error {
	switch {
	case p.Prediction.Warns():
		return Foreseen.New("the rehearsal warns: %s", p.Prediction.Warnings[0])
	case p.Prediction != nil && p.Prediction.Failure != "" && p.Live:
		return Unrehearsed.New("the rehearsal did not finish: %s", p.Prediction.Failure)
	}
	return nil
}

// differences says how the chosen channels differ from what was shown, or "".
func (p *Proposal) differences(shown []*envelope.Target) string {
	was := map[string]*envelope.Target{}
	for _, t := range shown {
		was[t.ID] = t
	}
	var changes []string
	for _, t := range p.chosen() {
		switch before := was[t.ID]; {
		case before == nil:
			changes = append(changes, t.Channel+" now names another channel")
		case !t.Now.Equal(before.Now):
			changes = append(changes, fmt.Sprintf("%s has changed from %s to %s", t.Channel, before.Now, t.Quantity(t.Now)))
		case !t.Rule.Equal(before.Rule):
			changes = append(changes, "the limits of "+t.Channel+" have changed")
		case t.NoUndo != before.NoUndo:
			changes = append(changes, "whether "+t.Channel+" can be undone has changed")
		}
	}
	return block.Some(changes, "; ")
}
