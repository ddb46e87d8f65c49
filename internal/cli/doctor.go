package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/access"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/doctor"
	"tandem/internal/fault"
	"tandem/internal/system"
)

func (in *invocation) doctorCommand() *cobra.Command {
	var fix bool
	command := &cobra.Command{Use: "doctor [CHECK...]", Short: "Find what is wrong with the workspace, and say how to mend it",
		Long:      "Find what is wrong with the workspace, and say how to mend it.\nThe checks are " + strings.Join(doctor.Checks, ", ") + ".",
		ValidArgs: doctor.Checks, Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, checks []string) error {
			ctx := command.Context()
			if _, err := in.openHere(); errors.Is(err, fault.Usage) || errors.Is(err, config.NoWorkspace) {
				return err
			} else if err != nil {
				found := []doctor.Finding{doctor.Unopened(err)}
				return in.show(found, in.findings(found))
			}
			session, err := in.sessionHere(ctx, map[bool]access.Role{false: access.Agent, true: access.Operator}[fix])
			if err != nil {
				return err
			}
			found, err := doctor.Examine(ctx, session, in.project, strings.Fields(strings.ToLower(strings.Join(checks, " "))), fix)
			if err != nil {
				return err
			}
			return in.show(found, in.findings(found))
		}}
	command.Flags().BoolVar(&fix, "fix", false, "make the repairs that are safe")
	return command
}

func (in *invocation) systemCommand() *cobra.Command {
	return &cobra.Command{Use: "system [TOPIC...]", Short: "Report this host's cpu, memory, disk, processes and network, and Tandem's health",
		ValidArgs: system.Topics, Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, topics []string) error {
			var report system.Report
			session, err := in.sessionHere(command.Context(), access.Viewer)
			if err == nil {
				report, err = session.System(command.Context(), topics)
			} else if unopened := err; in.app == nil && in.server == "" { // a host is worth a look most of all when its workspace is broken
				report, err = system.Read(command.Context(), ".", topics, func(context.Context, *system.Health) error { return unopened })
			}
			if err != nil {
				return err
			}
			return in.show(report, append([]block.Block{block.OfLines(report.Host, report.Sentences()...)}, report.Tables()...)...)
		}}
}
