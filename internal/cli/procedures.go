package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/plan"
	"tandem/internal/ops"
	"tandem/internal/procedure"
	"tandem/internal/python"
	"tandem/internal/userfile"
)

func (in *invocation) proceduresCommand() *cobra.Command {
	var how func() app.Start
	run := in.command("run NAME_OR_FILE [KEY=VALUE...]", "Check a procedure, have it approved, and carry it out", cobra.MinimumNArgs(1),
		func(ctx context.Context, service ops.Service, args []string) error {
			p, err := procedurePlan(args[0], args[1:])
			if err != nil {
				return err
			}
			r, err := service.RunPlan(ctx, p, how())
			return in.watch(ctx, service, how(), r, err)
		})
	how = in.startFlags(run)
	check := in.command("check NAME_OR_FILE [KEY=VALUE...]", "Show what a procedure may write, and write nothing", cobra.MinimumNArgs(1),
		func(ctx context.Context, service ops.Service, args []string) error {
			p, err := procedurePlan(args[0], args[1:])
			if err != nil {
				return err
			}
			proposal, err := service.CheckPlan(ctx, p)
			if err != nil {
				return err
			}
			return in.show(proposal, proposal.Blocks()...)
		})
	return group("procedures", "Run closed loops in Python, and plans with parameters",
		in.command("list", "List the procedures, the shipped ones too", cobra.NoArgs, in.listProcedures),
		in.command("show NAME_OR_FILE", "Show a procedure's parameters and its source", cobra.ExactArgs(1), in.showProcedure), check, run)
}

// readProcedure reads an argument that names a file. The source is "" for one that names a saved procedure.
func readProcedure(argument string) (source string, err error) {
	_, err = os.Stat(argument)
	if absent := errors.Is(err, fs.ErrNotExist); filepath.Base(argument) == argument && (absent || procedure.KindOf(argument) == "") {
		return "", nil
	}
	if procedure.KindOf(argument) == "" {
		return "", fault.Usage.New("%s does not end in .py, .yaml or .json", argument)
	}
	if source, err = userfile.Read(argument, python.MaxSourceMB); err == nil && strings.TrimSpace(source) == "" {
		err = procedure.Bad.New("%s is empty", argument)
	}
	return source, err
}

// procedurePlan is the plan that runs a procedure. Each value stays text, until its parameter's type is known.
func procedurePlan(argument string, pairs []string) (plan.Plan, error) {
	parameters := map[string]any{}
	for _, pair := range pairs {
		name, value, isPair := strings.Cut(pair, "=")
		if !isPair {
			return plan.Plan{}, fault.Usage.New("%.60q is not KEY=VALUE", pair)
		}
		if _, twice := parameters[name]; twice {
			return plan.Plan{}, fault.Usage.New("%.60s is given twice", name)
		}
		parameters[name] = value
	}
	source, err := readProcedure(argument)
	file := filepath.Base(argument)
	switch {
	case err != nil:
		return plan.Plan{}, err
	case source == "":
		return procedure.Call(argument, "", parameters), nil
	case procedure.KindOf(file) == procedure.Plan:
		return procedure.Fill(file, source, parameters)
	}
	p := procedure.Call(procedure.NameFor(file), source, parameters)
	p.Procedures()[0].Files, err = procedure.Imports(source, nil, os.DirFS(filepath.Dir(argument)))
	return p, err
}

func (in *invocation) listProcedures(ctx context.Context, service ops.Service, _ []string) error {
	all, err := ops.ListProcedures.Call(ctx, service, ops.Nothing{})
	if err != nil {
		return err
	}
	var rows [][]string
	for _, p := range all {
		kind, does := p.Kind, p.Gist()
		if p.Shipped {
			kind += ", shipped"
		}
		if p.Error != nil {
			does = "UNUSABLE: " + p.Error.Message
		}
		rows = append(rows, []string{p.Name, kind, does})
	}
	return in.show(all, block.OfTable("", []string{"procedure", "kind", "does"}, rows))
}

func (in *invocation) showProcedure(ctx context.Context, service ops.Service, args []string) error {
	source, err := readProcedure(args[0])
	var p procedure.Procedure
	if err == nil && source == "" {
		p, err = ops.GetProcedure.Call(ctx, service, ops.ByID{ID: args[0]})
	} else if err == nil {
		file := ops.ProcedureFile{File: filepath.Base(args[0]), Source: source}
		p, err = ops.DescribeProcedure.Call(ctx, service, ops.Document[ops.ProcedureFile]{Body: file})
	}
	if err != nil {
		return err
	}
	var rows [][]string
	for _, parameter := range p.Parameters {
		otherwise, _ := json.Marshal(parameter.Default) // it came from JSON
		if parameter.Required {
			otherwise = []byte("(needed)")
		} else if parameter.Default == nil {
			otherwise = nil
		}
		rows = append(rows, []string{parameter.Name, parameter.Takes(), string(otherwise), parameter.Description})
	}
	blocks := []block.Block{block.OfLines(p.Name, strings.Split(strings.TrimSpace(p.Source), "\n")...)}
	if len(rows) > 0 {
		blocks = append(blocks, block.OfTable("", []string{"parameter", "takes", "default", "about"}, rows))
	}
	return in.show(p, blocks...)
}
