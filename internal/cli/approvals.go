package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/block"
	"tandem/internal/chat"
	"tandem/internal/coding"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/ops"
	"tandem/internal/run"
)

func approvalsTable(title string, approvals []gate.Approval) block.Block {
	if len(approvals) == 0 {
		return block.OfLines(title, "None.")
	}
	var rows [][]string
	for _, ap := range approvals {
		rows = append(rows, []string{ap.ID, ap.Run, ap.Kind, ap.Verdict(), ap.Authors[0], ap.Deadline("15:04"), ap.Summary})
	}
	return block.OfTable(title, []string{"approval", "run", "kind", "state", "asked by", "expires", "summary"}, rows)
}

func (in *invocation) approvalsCommand() *cobra.Command {
	var filter gate.ApprovalFilter
	list := in.command("list", "List the pending approvals, newest first", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		approvals, err := service.Approvals(ctx, filter)
		if err != nil {
			return err
		}
		return in.show(approvals, approvalsTable("", approvals))
	})
	list.Flags().BoolVar(&filter.All, "all", false, "the decided ones too")
	list.Flags().StringVar(&filter.Run, "run", "", "only this run's")
	list.Flags().IntVar(&filter.Limit, "limit", 200, "the most to list")

	show := in.command("show ID", "Show all that an approval covers", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		ap, err := service.Approval(ctx, args[0])
		if err != nil {
			return err
		}
		state := fmt.Sprintf("Asked for by %s. It is %s, and expires %s.", ap.Authors[0], ap.State, ap.Deadline("at "+time.DateTime))
		if ap.State != gate.Pending {
			state = fmt.Sprintf("Asked for by %s. It is %s; decided by: %s.", ap.Authors[0], ap.Verdict(), cmp.Or(ap.DecidedBy, "nobody"))
		}
		return in.show(ap, append(chat.ApprovalBlocks(ap), lines(state, "Hash: "+ap.Hash))...)
	})

	var decision gate.Decision
	var only, changes []string
	decide := func(approve bool) action {
		return func(ctx context.Context, service ops.Service, args []string) (err error) {
			if decision.Edit, err = chat.ParseEdit(only, changes); err != nil {
				return err
			}
			decision.Approve = approve
			ap, err := service.Decide(ctx, args[0], decision)
			if err != nil {
				return err
			}
			if ap.State == gate.Pending {
				return in.show(ap, lines("Edited, and still pending until someone else approves: "+ap.Summary))
			}
			if approve && in.serverURL() == "" && pushes(ctx, service, ap.Run) {
				ended, err := chat.Watch(ctx, in.console, service, ap.Run)
				if in.exit = ended.ExitStatus(); err != nil {
					return err
				}
			} else if approve && in.serverURL() == "" && stranded(ctx, service, ap.Run) {
				in.console.Note("Nothing has started it, so the command that asked may have gone. `tandem runs watch %s` executes it.", ap.Run)
			}
			return in.show(ap, lines(fmt.Sprintf("Approval %s of run %s is %s: %s", ap.ID, ap.Run, ap.Verdict(), ap.Summary)))
		}
	}
	approve := in.command("approve ID", "Approve all of it, part of it, or an edit", cobra.ExactArgs(1), decide(true))
	approve.Flags().StringArrayVar(&only, "only", nil, "run only these `actions`, as in 1,3")
	approve.Flags().StringArrayVar(&changes, "set", nil, "`change` an amount, as in 4.steps=11")
	reject := in.command("reject ID", "Reject it", cobra.ExactArgs(1), decide(false))
	reject.Flags().BoolVar(&decision.Revise, "revise", false, "send a task's response back with the comment, instead of ending the task")
	for _, command := range []*cobra.Command{approve, reject} {
		command.Flags().StringVar(&decision.Comment, "comment", "", "why")
		command.Flags().StringVar(&decision.Hash, "hash", "", "decide only if it still has this hash, as shown")
		command.PreRunE = func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("hash") && decision.Hash == "" {
				return fault.Usage.New("--hash is empty, so nothing was decided")
			}
			return nil
		}
	}
	return group("approvals", "See and decide what waits for a person", list, show, approve, reject)
}

// stranded reports whether an approved run, which no worker will take, stays queued for two seconds.
func stranded(ctx context.Context, service ops.Service, id string) bool {
	for end := time.Now().Add(2 * time.Second); time.Now().Before(end); time.Sleep(25 * time.Millisecond) {
		if r, err := service.Run(ctx, id); err != nil || r.Detached || r.State != run.Queued {
			return false
		}
	}
	return true
}

// pushes reports whether a run is a branch's push, for which no command waits: whoever approves it executes it.
func pushes(ctx context.Context, service ops.Service, id string) bool {
	r, err := service.Run(ctx, id)
	return err == nil && r.Kind == coding.KindPush && !r.Detached
}
