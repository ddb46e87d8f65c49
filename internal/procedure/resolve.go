package procedure

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"reflect"
	"slices"

	"tandem/internal/config"
	"tandem/internal/machine/action"
	"tandem/internal/machine/plan"
	"tandem/internal/python"
)

// deepest bounds how far saved plans may call one another.
const deepest = 8

// Call is the plan that runs a procedure: a saved one by its name, or code.
func Call(name, code string, parameters map[string]any) plan.Plan {
	return plan.Plan{Actions: action.List{&action.Procedure{Name: name, Code: code, Parameters: parameters}}}
}

// Fill makes a plan from the text of one with parameters.
func Fill(file, text string, parameters map[string]any) (plan.Plan, error) {
	t, err := parseTemplate(file, text)
	if err != nil {
		return plan.Plan{}, err
	}
	return t.fill(file, parameters)
}

// AsksFirst implements plan.Procedures.
func (s *Shelf) AsksFirst() bool { return s.config.Policy.Execute == config.Ask }

// Resolve implements plan.Procedures.
func (s *Shelf) Resolve(ctx context.Context, p plan.Plan) (plan.Plan, error) {
	return s.resolve(ctx, p, 0)
}

func (s *Shelf) resolve(ctx context.Context, p plan.Plan, depth int) (plan.Plan, error) {
	resolved := plan.Plan{Description: p.Description, Guards: slices.Clone(p.Guards), Knobs: maps.Clone(p.Knobs)}
	for i, a := range p.Actions {
		call, isCall := a.(*action.Procedure)
		if !isCall {
			resolved.Actions = append(resolved.Actions, a)
			continue
		}
		part, err := s.resolveCall(ctx, *call, depth)
		if err == nil {
			err = merge(&resolved, part)
		}
		if err != nil && len(p.Actions) > 1 {
			return p, fmt.Errorf("action %d: %w", i+1, err)
		}
		if err != nil {
			return p, err
		}
		if len(p.Actions) == 1 && p.Description == "" {
			resolved.Description = part.Description
		}
	}
	return resolved, nil
}

func merge(into *plan.Plan, part plan.Plan) error {
	for name, knob := range part.Knobs {
		if other, taken := into.Knobs[name]; taken && !reflect.DeepEqual(other, knob) {
			return Bad.New("the combined knob %s would be defined in two ways", name).WithHint("Run the two as plans of their own.")
		}
		if into.Knobs == nil {
			into.Knobs = map[string]action.Combined{}
		}
		into.Knobs[name] = knob
	}
	into.Guards, into.Actions = append(into.Guards, part.Guards...), append(into.Actions, part.Actions...)
	return nil
}

// resolveCall gives the plan that one call stands for.
func (s *Shelf) resolveCall(ctx context.Context, call action.Procedure, depth int) (p plan.Plan, err error) {
	folders := []fs.FS{os.DirFS(s.config.Path(Folder)), os.DirFS(s.config.Path("scripts")), shipped}
	if call.Code == "" {
		saved, err := s.find(call.Name)
		if err != nil {
			return p, err
		}
		if saved.Kind == Plan {
			return s.resolveSaved(ctx, saved, call.Parameters, depth)
		}
		if call.Name, call.Code, call.Files = saved.Name, saved.Source, nil; saved.Shipped {
			folders = []fs.FS{shipped}
		}
	}
	if call.Name != "" {
		if err := checkName(call.Name); err != nil {
			return p, err
		}
	}
	if len(call.Code) > python.MaxSourceMB<<20 {
		return p, Bad.New("a procedure has at most %d MB of code", python.MaxSourceMB)
	}
	parameters, err := s.parametersOf(ctx, call.File(), call.Code)
	if err != nil {
		return p, err
	}
	if call.Parameters, err = bind(call.File(), parameters, call.Parameters); err != nil {
		return p, err
	}
	if call.Files, err = Imports(call.Code, call.Files, folders...); err != nil {
		return p, err
	}
	delete(call.Files, call.File())
	call.Declared = nil
	return plan.Plan{Actions: action.List{&call}}, nil
}

func (s *Shelf) resolveSaved(ctx context.Context, saved Procedure, parameters map[string]any, depth int) (plan.Plan, error) {
	if depth == deepest {
		return plan.Plan{}, Bad.New("%s calls itself, or saved plans that are more than %d deep", saved.Name, deepest)
	}
	p, err := Fill(saved.Name, saved.Source, parameters)
	if err != nil {
		return p, err
	}
	return s.resolve(ctx, p, depth+1)
}
