package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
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
		return in.show(ap, describeApproval(ap)...)
	})

	var decision gate.Decision
	var only, changes []string
	decide := func(approve bool) action {
		return func(ctx context.Context, service ops.Service, args []string) (err error) {
			if decision.Edit, err = chat.ParseEdit(only, changes); err != nil {
				return err
			}
			decision.Approve = approve
			ap, err := in.decide(ctx, service, args[0], decision)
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
			} else if ap.SentBack && service.Here != nil && pushes(ctx, service, ap.Run) {
				if err := in.revisePush(ctx, service, ap.Run); err != nil {
					return err
				}
			} else if (approve || ap.SentBack) && in.serverURL() == "" && stranded(ctx, service, ap.Run) {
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
		command.Flags().StringVar(&decision.Comment, "comment", "", "why; a rejected change to code goes back to its model with it")
		command.Flags().StringVar(&decision.Hash, "hash", "", "decide only if it still has this hash, as shown; one that has been edited needs it")
		command.PreRunE = func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("hash") && decision.Hash == "" {
				return fault.Usage.New("--hash is empty, so nothing was decided")
			}
			return nil
		}
	}
	return group("approvals", "See and decide what waits for a person", list, show, approve, reject)
}

func describeApproval(ap gate.Approval) []block.Block {
	about := lines(fmt.Sprintf("Asked for by %s. It %s.", ap.Authors[0], ap.Standing()))
	if ap.Edited {
		about.Lines = append(about.Lines, "It has been changed since it was asked for. Its authors: "+strings.Join(ap.Authors, ", ")+".")
	}
	about.Lines = append(about.Lines, "Hash: "+ap.Hash)
	return append(chat.ApprovalBlocks(ap), about)
}

// decide gives a decision. If it names no hash and the approval has been changed, the person is shown
// that and, at a terminal, asked. Only their yes to what was shown supplies the hash.
func (in *invocation) decide(ctx context.Context, service ops.Service, id string, decision gate.Decision) (gate.Approval, error) {
	ap, refusal := service.Decide(ctx, id, decision)
	if !errors.Is(refusal, gate.Unseen) {
		return ap, refusal
	}
	ap, err := service.Approval(ctx, id)
	if err != nil {
		return ap, err
	}
	in.console.Explain(describeApproval(ap)...)
	question := "Reject it as shown?"
	if decision.Approve && decision.IsZero() {
		question = "Approve it as shown?"
	} else if decision.Approve {
		question = "Approve it as shown, with your own --only and --set on top?"
	}
	if !in.console.Confirm(ctx, service, question) {
		return ap, refusal
	}
	decision.Hash = ap.Hash
	return service.Decide(ctx, id, decision)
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

// revisePush has a finished branch's model answer a comment, and shows the approval that follows.
func (in *invocation) revisePush(ctx context.Context, service ops.Service, id string) error {
	in.console.Note("The model is revising the branch.")
	if err := service.Here.Coding.Advance(ctx, id); err != nil {
		return err
	}
	r, err := service.Run(ctx, id)
	if err != nil {
		return err
	}
	if r.Error != nil {
		return r.Error
	}
	pending, err := service.Approvals(ctx, gate.ApprovalFilter{Run: id})
	if err != nil || len(pending) == 0 { // another process is executing it
		return err
	}
	ap, err := service.Approval(ctx, pending[0].ID)
	if err == nil {
		in.console.Explain(describeApproval(ap)...)
	}
	return err
}
