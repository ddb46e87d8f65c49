package cli

import (
	"context"
	"os/signal"

	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/chat"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/ops"
	"tandem/internal/watch"
)

func (in *invocation) watchesCommand() *cobra.Command {
	list := in.command("list", "List the watches", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		all, err := ops.ListWatches.Call(ctx, service, ops.Nothing{})
		if err != nil {
			return err
		}
		foot := lines()
		if len(all) == 0 {
			foot = lines("There are no watches.")
		} else if all[0].Carrier == "" {
			foot = lines(watch.NotCarried)
		}
		return in.show(all, watch.WatchesTable(all), foot)
	})
	show := in.command("show NAME", "Show a watch and its firings", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		v, err := ops.GetWatch.Call(ctx, service, ops.ByID{ID: args[0]})
		if err != nil {
			return err
		}
		return in.show(v, v.Blocks()...)
	})
	remove := in.command("remove NAME", "Remove a watch, with its firings", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		w, err := ops.RemoveWatch.Call(ctx, service, ops.ByID{ID: args[0]})
		if err != nil {
			return err
		}
		return in.show(w, lines("Watch "+w.Name+" is removed."))
	})
	return group("watches", "Be told when a condition holds, or on a schedule", in.addWatchCommand(), list, show, remove, in.firingsCommand(),
		in.reviewCommand("accept FIRING", "Accept the findings of a firing's diagnosis", true),
		in.reviewCommand("dismiss FIRING", "Dismiss the findings of a firing's diagnosis", false))
}

// optional adds a flag, and returns a function that gives its value, or nil if the command line has none.
func optional[T any](command *cobra.Command, define func(string, T, string) *T, name string, usual T, usage string) func() *T {
	value := define(name, usual, usage)
	return func() *T {
		if !command.Flags().Changed(name) {
			return nil
		}
		return value
	}
}

func (in *invocation) addWatchCommand() *cobra.Command {
	var input ops.NewWatch
	var complete func()
	command := in.command("add NAME", "Add a watch", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		complete()
		input.Body.Name, input.Project = args[0], in.project
		v, err := ops.AddWatch.Call(ctx, service, input)
		if err == nil && v.Pending != "" {
			v, err = in.approveDiagnoses(ctx, service, v)
		}
		if err != nil {
			return err
		}
		if in.json && v.Warning != "" {
			in.console.Note("%s", v.Warning)
		}
		return in.show(v, v.Blocks()...)
	})
	flags, r := command.Flags(), &input.Body
	flags.StringVar(&r.Channel, "channel", "", "the channel, or a pattern whose channels are each watched")
	above := optional(command, flags.Float64, "above", 0, "fire when it is above this")
	below := optional(command, flags.Float64, "below", 0, "fire when it is below this")
	equals := optional(command, flags.String, "equals", "", "fire when it has this number, state or text")
	flags.StringVar(&r.For, "for", "", "only once that has held for this long, such as 5s")
	hysteresis := optional(command, flags.Float64, "hysteresis", 0, "how far back past the bound ends the event (default: 1% of the bound)")
	flags.StringVar(&r.Every, "every", "", "fire on a schedule, such as 1h")
	flags.StringVar(&r.Ask, "ask", "", "start a diagnosis with this question at each firing")
	flags.StringVar(&r.Model, "model", "", "the model of the diagnoses, by its name in tandem.toml")
	firings := optional(command, flags.Int, "firings", watch.DefaultFirings, "how many firings are diagnosed")
	tokens := optional(command, flags.Int64, "tokens", watch.DefaultTokens, "the budget of all the diagnoses together")
	usd := optional(command, flags.Float64, "usd", 0, "a further budget for them, in dollars")
	flags.StringVar(&r.Expires, "expires", "", "how long their approval lasts (default: "+watch.DefaultExpires+")")
	flags.BoolVar(&input.Approve, "approve", false, "I approve the diagnoses")
	complete = func() {
		r.Above, r.Below, r.Hysteresis, r.Firings, r.Tokens, r.USD = above(), below(), hysteresis(), firings(), tokens(), usd()
		if text := equals(); text != nil {
			r.Equals = channel.Text(*text)
		}
	}
	return command
}

// approveDiagnoses puts a new watch's standing approval to the person at the terminal, if there is one. Anything but a yes leaves it pending.
func (in *invocation) approveDiagnoses(ctx context.Context, service ops.Service, v watch.View) (watch.View, error) {
	ap, err := service.Approval(ctx, v.Pending)
	if err != nil {
		return v, err
	}
	in.console.Explain(chat.ApprovalBlocks(ap)...)
	if in.console.Confirm(ctx, service, "Approve?") {
		if _, err = service.Decide(ctx, ap.ID, gate.Decision{Approve: true, Hash: ap.Hash}); err == nil {
			return ops.GetWatch.Call(ctx, service, ops.ByID{ID: v.Name})
		}
		in.console.Note("%s.", err)
	}
	in.console.Note("Decide with `tandem approvals approve %s` or `tandem approvals reject %s`.", ap.ID, ap.ID)
	return v, nil
}

func (in *invocation) firingsCommand() *cobra.Command {
	var filter watch.Filter
	command := in.command("firings [FIRING]", "List the latest firings, or show one with the minute before it and its diagnosis", cobra.MaximumNArgs(1),
		func(ctx context.Context, service ops.Service, args []string) error {
			if len(args) == 1 {
				f, err := ops.GetFiring.Call(ctx, service, ops.ByID{ID: args[0]})
				if err != nil {
					return err
				}
				return in.show(f, f.Blocks()...)
			}
			all, err := ops.ListFirings.Call(ctx, service, filter)
			if err != nil {
				return err
			}
			return in.show(all, watch.FiringsTable("", all))
		})
	command.Flags().BoolVar(&filter.Unreviewed, "unreviewed", false, "only those whose findings wait for a person")
	command.Flags().IntVar(&filter.Limit, "limit", 50, "the most to list")
	return command
}

func (in *invocation) reviewCommand(use, short string, accept bool) *cobra.Command {
	review := ops.FindingsReview{Accept: accept}
	command := in.command(use, short, cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		f, err := ops.ReviewFindings.Call(ctx, service, ops.ReviewOf{ID: args[0], Body: review})
		if err != nil {
			return err
		}
		return in.show(f, f.Findings()...)
	})
	command.Flags().StringVar(&review.Comment, "comment", "", "for the record")
	return command
}

// carry offers a service as the carrier of the watches, until stop is called.
func (in *invocation) carry(ctx context.Context, workspace *app.App, command string) (stop func()) {
	complain := func(err error) { in.logger().Warn("the watches are in trouble", "error", err) }
	return workspace.Watches.Carry(ctx, watch.Bearer{Command: command, Complain: complain})
}

// carryInChat has a chat carry the watches while no service does. A signal that comes while it executes
// a watch's run takes that run back first, and then ends the chat through the context that is returned.
func carryInChat(ctx context.Context, workspace *app.App, console *chat.Console) (_ context.Context, stop func()) {
	ctx, leave := context.WithCancel(ctx)
	complain := func(err error) { console.Tell(lines("The watches are in trouble: " + err.Error())) }
	stopCarrying := workspace.Watches.Carry(ctx, watch.Bearer{Command: "chat", Complain: complain, Execute: func(ctx context.Context, id string) {
		ctx, stopListening := signal.NotifyContext(ctx, chat.EndSignals()...)
		defer stopListening()
		if err := workspace.Runs.Execute(ctx, id); err != nil {
			complain(err)
		}
		if ctx.Err() != nil {
			leave()
		}
	}})
	return ctx, func() {
		stopCarrying()
		leave()
	}
}
