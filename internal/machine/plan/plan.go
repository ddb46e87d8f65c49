// Package plan is the kind of run that changes a machine: it checks a plan, asks for approval, opens a writer
// on the approved envelope, runs the actions, and concludes.
//
// Every value that a plan could write is held against the limits before anyone is asked. What runs is what
// was approved, from the values that were shown. Old values are journalled before the first write.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/machine/action"
	"tandem/internal/machine/envelope"
	"tandem/internal/userfile"
)

// Kind is the kind of a plan's run and of its approval.
const Kind = "plan"

// Size limits, set well above real use.
const (
	MaxFileMB  = 16
	maxActions = 20_000
)

// A Plan is what a person or a model proposes.
type Plan struct {
	Description string                     `json:"description,omitempty"`
	Guards      []envelope.Guard           `json:"guards,omitempty"`
	Knobs       map[string]action.Combined `json:"knobs,omitempty" doc:"Combined knobs, each of which the actions can write as knob://NAME."`
	Actions     action.List                `json:"actions"`

	IfUnreachable string   `json:"if_unreachable,omitempty" filled:"yes" doc:"For a restore: ask, to offer the writes whose channels can be read, or skip, to allow that also in advance."`
	Unreachable   []string `json:"unreachable,omitempty" filled:"yes" doc:"Channels that a restore leaves out because they cannot be read. A run with any does not end as done."`
}

// Title names a plan in a list: by its description, or else by its actions.
func (p Plan) Title() string {
	if p.Description != "" {
		return p.Description
	}
	var texts []string
	for _, a := range p.Actions {
		texts = append(texts, a.Describe())
	}
	return block.Some(texts, "; ")
}

// Procedures lists the actions that run code.
func (p Plan) Procedures() (procedures []*action.Procedure) {
	for _, a := range p.Actions {
		if procedure, is := a.(*action.Procedure); is {
			procedures = append(procedures, procedure)
		}
	}
	return procedures
}

// Parse reads a plan in JSON or YAML, and checks all that can be checked without a machine.
func Parse(text string) (Plan, error) {
	if len(text) > MaxFileMB<<20 {
		return Plan{}, action.Malformed.New("the plan is larger than %d MB", MaxFileMB).WithHint("Split it into several plans.")
	}
	tree, err := userfile.Data(text)
	if err != nil {
		return Plan{}, action.Malformed.New("the plan cannot be read: %w", err)
	}
	return Decode(tree)
}

// Decode makes a plan from what a JSON or YAML parser produced.
func Decode(tree any) (Plan, error) {
	p, err := decode(tree)
	if err != nil {
		return Plan{}, action.Malformed.New("%w", err)
	}
	return p, nil
}

func decode(tree any) (p Plan, err error) {
	if _, ok := tree.(map[string]any); !ok {
		return p, errors.New(`a plan is an object with a list of "actions"`)
	}
	top, err := action.Object(tree)
	if err != nil {
		return p, err
	}
	items, _ := top["actions"].([]any)
	delete(top, "actions")
	if err := action.Fill(&p, top); err != nil {
		return p, err
	}
	if len(items) == 0 || len(items) > maxActions {
		return p, fmt.Errorf(`a plan needs a list of 1 to %d "actions"`, maxActions)
	}
	if err := validateGuards(p.Guards); err != nil {
		return p, err
	}
	if !slices.Contains([]string{"", AskAboutUnreachable, SkipUnreachable}, p.IfUnreachable) {
		return p, fmt.Errorf(`"if_unreachable" is %.20q, but must be ask or skip`, p.IfUnreachable)
	}
	if at := slices.IndexFunc(p.Unreachable, func(name string) bool { return len(strings.Fields(name)) != 1 }); at >= 0 {
		return p, fmt.Errorf(`"unreachable" has %.40q, which is not a channel's name`, p.Unreachable[at])
	}
	p.Actions = make(action.List, len(items))
	for i, item := range items {
		if p.Actions[i], err = action.Decode(item); err != nil {
			return p, fmt.Errorf("action %d: %w", i+1, err)
		}
	}
	return p, nil
}

func validateGuards(guards []envelope.Guard) error {
	for i, guard := range guards {
		if err := validateGuard(guard); err != nil {
			return action.Malformed.New("guard %d: %w", i+1, err)
		}
	}
	return nil
}

func validateGuard(g envelope.Guard) error {
	err := cmp.Or(g.Validate(), action.CheckName("channel", g.Channel, ""), action.CheckTime("hold", g.Hold), action.CheckTime("max_pause", g.MaxPause))
	if err == nil && g.Hold >= g.LongestPause() {
		return fmt.Errorf(`"hold" must be shorter than "max_pause", which is %s`, g.LongestPause())
	}
	return err
}
