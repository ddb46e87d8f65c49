package cli

import (
	"context"

	"github.com/spf13/cobra"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/chat"
	"tandem/internal/run"
)

// A localAction is the body of a command that works on a workspace of this host.
type localAction func(ctx context.Context, session app.Session, args []string) error

// local makes such a command. Whoever gives a token acts as its holder, and needs a role:
// with --approve, that of someone who could approve afterwards.
func (in *invocation) local(use, short string, args cobra.PositionalArgs, role access.Role, do localAction) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(command *cobra.Command, args []string) error {
		needed := role
		if approve, _ := command.Flags().GetBool("approve"); approve { // false where there is no such flag
			needed = access.Operator
		}
		session, err := in.sessionHere(command.Context(), needed)
		if err != nil {
			return err
		}
		return do(command.Context(), session, args)
	}}
}

func (in *invocation) sessionHere(ctx context.Context, role access.Role) (app.Session, error) {
	service, err := in.connectHere(ctx)
	if err != nil {
		return app.Session{}, err
	}
	return service.Here.Session, service.Here.Need(role, "do this")
}

// runHere carries out a run in this process.
func (in *invocation) runHere(ctx context.Context, session app.Session, spec run.Spec) (chat.Watched, error) {
	spec.By, spec.Project = session.By, in.project
	r, err := session.Runs.Submit(ctx, spec)
	if err != nil {
		return chat.Watched{}, err
	}
	return in.followHere(ctx, r.ID)
}

// followHere sees a run to its end. Whoever holds the token answers its questions, within their role.
func (in *invocation) followHere(ctx context.Context, id string) (chat.Watched, error) {
	service, err := in.connect(ctx)
	if err != nil {
		return chat.Watched{}, err
	}
	return chat.Watch(ctx, in.console, service, id)
}
