package cli

import (
	"cmp"
	"context"
	"maps"
	"runtime"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tandem/internal/app"
	"tandem/internal/compute"
	"tandem/internal/compute/batch"
	"tandem/internal/compute/job"
	"tandem/internal/compute/molecule"
	"tandem/internal/fault"
	"tandem/internal/ops"
	"tandem/internal/run"
	"tandem/internal/userfile"
)

func (in *invocation) jobsCommand() *cobra.Command {
	var here, queued []*cobra.Command
	for _, kind := range compute.Kinds() {
		here, queued = append(here, in.startJob(kind, false)), append(queued, in.startJob(kind, true))
	}
	return group("jobs", "Run chemistry calculations", group("run", "Run a job or a batch, and wait for it", here...),
		group("submit", "Queue a job or a batch for the server or a worker", queued...),
		in.listRuns("List jobs, newest first", compute.Kind), in.showRun(), in.controlRun("cancel RUN", "End a job, in whatever state", run.Cancel))
}

// optionFlags adds a flag for each option, and returns the payload of those that were then given.
func optionFlags(flags *pflag.FlagSet, kind job.Kind) func() map[string]any {
	values, aliases := map[string]any{}, map[string]string{}
	for _, o := range kind.Options() {
		switch aliases[o.Alias] = o.Name; {
		case kind.Molecular && (o.Name == "xyz" || o.Name == "name"):
		case o.Type == "boolean":
			values[o.Name] = flags.Bool(o.Name, false, o.Doc)
		case o.Type == "integer":
			values[o.Name] = flags.Int(o.Name, 0, o.Doc)
		case o.Type == "number":
			values[o.Name] = flags.Float64(o.Name, 0, o.Doc)
		default:
			values[o.Name] = flags.String(o.Name, "", o.Doc)
		}
	}
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if proper, isAlias := aliases[name]; isAlias && name != "" {
			name = proper
		}
		return pflag.NormalizedName(name)
	})
	return func() map[string]any {
		maps.DeleteFunc(values, func(name string, _ any) bool { return !flags.Changed(name) })
		return values
	}
}

func (in *invocation) startJob(kind job.Kind, detach bool) *cobra.Command {
	use, arguments := kind.Name, cobra.NoArgs
	if kind.Molecular {
		use, arguments = use+" FILE...", cobra.MinimumNArgs(1)
	}
	var given func() map[string]any
	var summary string
	b := &batch.Batch{Kind: kind, Slots: 1, Detach: detach}
	command := in.command(use, kind.About, arguments, func(ctx context.Context, service ops.Service, files []string) error {
		how := app.Start{Detach: detach, Project: in.project}
		b.Options = given()
		request := compute.JobRequest{Kind: kind.Name, Payload: b.Options}
		if kind.Molecular {
			entries, err := in.molecules(files)
			switch {
			case err != nil:
				return err
			case b.Slots < 1:
				return fault.Usage.New("--jobs must be 1 or more")
			case len(entries) > 1 || molecule.IsManifest(files[0]) || summary != "":
				return in.runBatch(ctx, service, b, entries, cmp.Or(summary, defaultSummary))
			case entries[0].Err != nil:
				return entries[0].Err
			}
			request = b.Request(entries[0])
		}
		if _, err := request.Spec(); err != nil {
			return err
		}
		r, err := service.SubmitJob(ctx, request, how)
		return in.watch(ctx, service, how, r, err)
	})
	flags := command.Flags()
	if given = optionFlags(flags, kind); kind.Molecular {
		command.Long = kind.About + ".\nA FILE is XYZ, MOL, SDF, a CSV manifest, or - for standard input. Several molecules make a batch."
		flags.BoolVar(&b.Again, "again", false, "in a batch, also run the molecules that are already done")
		if !detach {
			flags.IntVarP(&b.Slots, "jobs", "j", runtime.NumCPU(), "how many molecules of a batch run at a time")
			flags.StringVar(&summary, "summary", "", "the CSV `file` for a batch's results (default: "+defaultSummary+")")
		}
	}
	return command
}

func (in *invocation) molecules(files []string) (all []molecule.Entry, err error) {
	for _, file := range files {
		var entries []molecule.Entry
		if file == "-" {
			var text string
			text, err = userfile.ReadFrom(in.stdin, "standard input", molecule.MaxFileMB)
			entries = molecule.Entries(molecule.Parse(text, "standard input"), "stdin")
		} else {
			entries, err = molecule.Load(file)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}
