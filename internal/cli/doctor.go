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
	"tandem/internal/ops"
	"tandem/internal/system"
)

func (in *invocation) doctorCommand() *cobra.Command {
	var fix bool
	command := &cobra.Command{Use: "doctor [CHECK...]", Short: "Find what is wrong with the workspace, and say how to mend it",
		Long:      "Find what is wrong with the workspace, and say how to mend it.\nThe checks are " + strings.Join(doctor.Checks, ", ") + ".",
		ValidArgs: doctor.Checks, Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, checks []string) error {
			ctx := command.Context()
			service, err := in.connectNear(ctx)
			if in.unopened(err) && !errors.Is(err, config.NoWorkspace) {
				found := []doctor.Finding{doctor.Unopened(err)}
				return in.show(found, in.findings(found))
			} else if err != nil {
				return err
			}
			checks = strings.Fields(strings.ToLower(strings.Join(checks, " ")))
			found, err := ops.Doctor.Call(ctx, service, ops.Examination{Checks: checks, Fix: fix, Project: in.project})
			if err != nil {
				return err
			}
			return in.show(found, in.findings(found))
		}}
	command.Flags().BoolVar(&fix, "fix", false, "make the repairs that are safe")
	return command
}

func (in *invocation) systemCommand() *cobra.Command {
	return &cobra.Command{Use: "system [TOPIC...]", Short: "Report this host's cpu, memory, disk, processes, network and uptime, and Tandem's health",
		ValidArgs: system.Topics, Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, topics []string) error {
			var report system.Report
			service, err := in.connectNear(command.Context())
			if err == nil {
				report, err = ops.System.Call(command.Context(), service, ops.Topics{Topics: topics})
			} else if unopened := err; in.unopened(err) { // a host is worth a look most of all when its workspace is broken
				report, err = system.Read(command.Context(), ".", topics, func(context.Context, *system.Health) error { return unopened })
			}
			if err != nil {
				return err
			}
			return in.show(report, append([]block.Block{block.OfLines(report.Host, report.Sentences()...)}, report.Tables()...)...)
		}}
}

// unopened reports whether connecting failed because a workspace of this host could not be opened.
func (in *invocation) unopened(err error) bool {
	return err != nil && in.app == nil && !errors.Is(err, fault.Usage) && !errors.Is(err, access.Unknown)
}
