package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/modules"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/userfile"
)

func (in *invocation) modulesCommand() *cobra.Command {
	var description string
	create := in.local("new NAME", "Write a small working module to start from", cobra.ExactArgs(1), access.Agent, func(ctx context.Context, s app.Session, args []string) error {
		m, err := s.Modules.New(ctx, args[0], description)
		if err != nil {
			return err
		}
		return in.show(m, lines("Wrote modules/"+m.Name+". Edit its main.py, test.py and pyproject.toml, then run `tandem modules test "+m.Name+"`."))
	})
	create.Flags().StringVar(&description, "description", "", "what it does, as the agent is told")
	return group("modules", "Keep reusable analysis code, which the agent gets as tools", create,
		in.near("list", "List the modules", cobra.NoArgs, in.listModules),
		in.near("run NAME [ARGUMENT=VALUE...]", "Call a module in the sandbox", cobra.MinimumNArgs(1), in.runModule),
		in.near("test NAME", "Run a module's tests in the sandbox", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
			return in.confine(ctx, service, nil, func(how ops.Confined) (run.Run, error) {
				return ops.TestModule.Call(ctx, service, ops.ModuleTest{Confined: how, ID: args[0]})
			})
		}),
		in.local("docs NAME", "Rewrite the reference in a module's README, and the needs in its Dockerfile", cobra.ExactArgs(1), access.Agent, func(ctx context.Context, s app.Session, args []string) error {
			text, err := s.Modules.Document(ctx, args[0])
			if err != nil {
				return err
			}
			return in.show(map[string]string{"readme": text}, lines("Wrote the reference in modules/"+args[0]+"/README.md."))
		}),
		in.installing("deps NAME", "Show what a module needs, and propose the packages that are missing", cobra.ExactArgs(1), in.moduleDeps),
		in.local("version NAME [major|minor|patch|VERSION]", "Show or raise a module's version", cobra.RangeArgs(1, 2), access.Agent, in.moduleVersion))
}

func (in *invocation) listModules(ctx context.Context, service ops.Service, _ []string) error {
	all, err := ops.ListModules.Call(ctx, service, ops.Nothing{})
	if err != nil {
		return err
	}
	if len(all) == 0 {
		return in.show(all, lines("There are no modules. `tandem modules new NAME` writes one."))
	}
	var rows [][]string
	for _, m := range all {
		if m.Error != nil {
			m.Description = "UNUSABLE: " + m.Error.Message
		}
		rows = append(rows, []string{m.Name, m.Version, m.Description})
	}
	return in.show(all, block.OfTable("", []string{"module", "version", "does"}, rows))
}

func (in *invocation) runModule(ctx context.Context, service ops.Service, args []string) error {
	m, err := ops.GetModule.Call(ctx, service, ops.ByID{ID: args[0]})
	if err != nil {
		return err
	}
	values := map[string]any{}
	for _, pair := range args[1:] {
		name, text, ok := strings.Cut(pair, "=")
		if values[name] = text; !ok {
			return fault.Usage.New("%.60q is not ARGUMENT=VALUE", pair)
		}
		if kind := m.Arguments[name].Type; kind == "array" || kind == "object" {
			values[name], err = userfile.Data(text)
		} else if kind != "string" {
			values[name] = userfile.Scalar(text)
		}
		if err != nil {
			return fault.Usage.New("%s cannot be read: %w", name, err)
		}
	}
	arguments, err := json.Marshal(values)
	if err != nil {
		return fault.Usage.New("the arguments are not JSON data: %w", err)
	}
	return in.confine(ctx, service, nil, func(how ops.Confined) (run.Run, error) {
		return ops.RunModule.Call(ctx, service, ops.ModuleCall{Confined: how, ID: args[0], Body: arguments})
	})
}

func (in *invocation) moduleDeps(ctx context.Context, _ ops.Service, args []string) (*ops.Packages, error) {
	s, err := in.sessionHere(ctx, access.Agent)
	if err != nil {
		return nil, err
	}
	m, err := s.Modules.Get(args[0])
	if err != nil {
		return nil, err
	}
	used, err := s.Modules.Used(m)
	if err != nil {
		return nil, err
	}
	if err := s.Modules.Contain(m); err != nil {
		in.console.Note("Its Dockerfile is not up to date: %s", err)
	}
	var rows [][]string
	var packages []string
	for _, each := range append(used, m) {
		rows = append(rows, []string{each.Name, each.Version, strings.Join(slices.Sorted(maps.Keys(each.Uses)), ", "), strings.Join(each.Dependencies, ", ")})
		packages = append(packages, each.Dependencies...)
	}
	table := block.OfTable("", []string{"module", "version", "uses", "packages"}, rows)
	unmet, err := s.Python.Unmet(ctx, packages)
	if len(unmet) > 0 {
		in.console.Show(table)
		return &ops.Packages{Add: unmet}, nil
	}
	if err != nil {
		return nil, err
	}
	return nil, in.show(append(used, m), table)
}

func (in *invocation) moduleVersion(_ context.Context, s app.Session, args []string) error {
	var m modules.Module
	var broken []string
	var err error
	if len(args) == 1 {
		m, err = s.Modules.Get(args[0])
	} else {
		m, broken, err = s.Modules.SetVersion(args[0], args[1])
	}
	if err != nil {
		return err
	}
	if len(broken) > 0 {
		in.console.Note("These cannot be used until their [tool.tandem.uses] accepts %s: %s.", m.Version, strings.Join(broken, ", "))
	}
	return in.show(m, lines(fmt.Sprint(m.Name, " ", m.Version)))
}
