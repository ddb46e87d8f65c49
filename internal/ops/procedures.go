package ops

import (
	"context"

	"tandem/internal/access"
	"tandem/internal/machine/plan"
	"tandem/internal/procedure"
)

// ListProcedures lists them, usable or not. A plan runs one, by an action of the type procedure.
var ListProcedures = define(Info{At: "GET /api/v1/procedures", ID: "list-procedures", Role: access.Viewer, Tag: "runs", Says: "List the procedures",
	More: `To run one, propose a plan with the action {"type": "procedure", "name": NAME, "parameters": {...}}.`},
	func(_ context.Context, s Session, _ Nothing) ([]procedure.Procedure, error) {
		all, err := s.Procedures.List()
		for i := range all {
			all[i].Source = ""
		}
		return all, err
	})

// GetProcedure gives one by its name.
var GetProcedure = define(Info{At: "GET /api/v1/procedures/{id}", ID: "get-procedure", Role: access.Viewer, Tag: "runs",
	Says: "See a procedure, with its parameters and its source"},
	func(ctx context.Context, s Session, in ByID) (procedure.Procedure, error) {
		return s.Procedures.Get(ctx, in.ID)
	})

// A ProcedureFile is a procedure that is not saved.
type ProcedureFile struct {
	File   string `json:"file" maxLength:"200" doc:"Its name, whose ending tells Python from a plan."`
	Source string `json:"source"`
}

// DescribeProcedure reads the parameters of a file, and runs none of it.
var DescribeProcedure = define(Info{At: "POST /api/v1/procedures/describe", ID: "describe-procedure", Role: access.Agent, Tag: "runs",
	Says: "See the parameters of a procedure that is not saved"},
	func(ctx context.Context, s Session, in Document[ProcedureFile]) (procedure.Procedure, error) {
		return s.Procedures.Describe(ctx, in.Body.File, in.Body.Source)
	})

// ListKnobs lists the combined knobs of knobs.toml.
var ListKnobs = define(reads("GET /api/v1/knobs", "list-knobs", "List the combined knobs"),
	func(ctx context.Context, s Session, _ Nothing) ([]plan.NamedKnob, error) {
		return s.Machine.ListKnobs(ctx)
	})

// GetKnob gives one of them.
var GetKnob = define(reads("GET /api/v1/knobs/{id}", "get-knob", "See the channels behind a combined knob"),
	func(ctx context.Context, s Session, in ByID) (plan.NamedKnob, error) {
		return s.Machine.Knob(ctx, in.ID)
	})
