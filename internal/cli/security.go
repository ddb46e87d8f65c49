package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/ops"
	"tandem/internal/python"
	"tandem/internal/security"
)

func (in *invocation) securityCommand() *cobra.Command {
	var database string
	scan := func(ctx context.Context, service ops.Service) ([]security.Vulnerability, []block.Block, error) {
		if database != "" && service.Here == nil {
			return nil, nil, fault.Usage.New("--database names a file of this host, so it cannot go with a server")
		} else if database != "" {
			database, _ = filepath.Abs(database) // reading it says what is wrong
		}
		scanned, err := ops.ScanPackages.Call(ctx, service, ops.Advisories{Database: database})
		found, packages := scanned.Vulnerabilities, scanned.Packages
		blocks := []block.Block{lines(fmt.Sprintf("Known vulnerabilities in %d packages: %d.", packages, len(found)))}
		if len(found) > 0 {
			in.exit, blocks = 1, append(blocks, python.VulnerabilityTable("", found))
		}
		return found, blocks, err
	}
	check := in.near("check", "Check permissions, secrets, listeners, the sandbox, the packages' files and the policy", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		found, err := ops.CheckSecurity.Call(ctx, service, ops.Nothing{})
		if err != nil {
			return err
		}
		return in.show(found, in.findings(found))
	})
	packages := in.near("scan", "Look the Python packages up in OSV's known vulnerabilities", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		found, blocks, err := scan(ctx, service)
		if err != nil {
			return err
		}
		return in.show(found, blocks...)
	})
	repair := in.local("repair", "Tighten permissions, and propose upgrades of vulnerable packages", cobra.NoArgs, access.Operator, func(ctx context.Context, s app.Session, _ []string) error {
		found, repaired, err := s.CheckSecurity(ctx, true)
		if err != nil {
			return err
		}
		if len(repaired) > 0 {
			in.console.Show(block.OfLines("No longer true", repaired...))
		}
		in.console.Show(in.findings(found))
		faults := in.exit
		vulnerable, blocks, err := scan(ctx, ops.As(s.App, access.Identity{Person: s.By, Role: access.Operator}))
		if err != nil {
			return err
		}
		if upgrades := security.Upgrades(vulnerable); len(upgrades) > 0 {
			in.console.Show(blocks...)
			err := in.conclude(in.runHere(ctx, s, python.Install{Add: upgrades}.Spec()))
			in.exit = cmp.Or(in.exit, faults)
			return err
		}
		return in.show(map[string]any{"repaired": append([]string{}, repaired...), "findings": found, "vulnerabilities": vulnerable}, blocks...)
	})
	for _, command := range []*cobra.Command{packages, repair} {
		command.Flags().StringVar(&database, "database", "", "OSV's downloaded PyPI `all.zip`, in place of its service")
	}
	return group("security", "See how well the workspace is protected", check, packages, repair)
}

// findings lays them out, and makes the command fail if one is a fault.
func (in *invocation) findings(found []security.Finding) block.Block {
	list := lines()
	for _, f := range found {
		if f.Verdict == security.Fail {
			in.exit = 1
		}
		if f.Verdict != security.OK {
			f.Verdict = strings.ToUpper(f.Verdict)
		}
		if list.Lines = append(list.Lines, fmt.Sprintf("%-8s %s: %s", f.Verdict, f.Check, f.Message)); f.Fix != "" {
			list.Lines = append(list.Lines, "         "+f.Fix)
		}
	}
	return list
}
