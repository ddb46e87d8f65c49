package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/access"
	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/ops"
)

func (in *invocation) tokensCommand() *cobra.Command {
	var role, expires string
	create := in.command("create NAME --role ROLE", "Make a person's token, and print it this once", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		wanted := access.NewToken{Name: args[0], Role: access.Role(strings.ToLower(role))}
		if role == "" {
			return fault.Usage.New("a token needs --role viewer, agent, operator or admin")
		}
		if expires != "" {
			life, err := config.ParseDuration(expires)
			if wanted.Seconds = life.Seconds(); err != nil || life == 0 {
				return fault.Usage.New("--expires is %q, but must be a time such as 8h or 720h", expires)
			}
		}
		issued, err := service.CreateToken(ctx, wanted)
		if err != nil {
			return err
		}
		if in.json {
			return in.show(issued)
		}
		_, err = fmt.Fprintln(in.stdout, issued.Secret)
		return err
	})
	create.Flags().StringVar(&role, "role", "", "viewer reads and stops; agent also proposes; operator also decides and releases; admin also sets budgets and tokens")
	create.Flags().StringVar(&expires, "expires", "", "how long it lasts, such as 720h (default: until it is revoked)")

	var filter access.TokenFilter
	list := in.command("list", "List the tokens in force", cobra.NoArgs, func(ctx context.Context, service ops.Service, _ []string) error {
		tokens, err := service.Tokens(ctx, filter)
		if err != nil {
			return err
		}
		return in.show(tokens, tokenTable("", tokens))
	})
	list.Flags().BoolVar(&filter.All, "all", false, "revoked and expired ones too")

	revoke := in.command("revoke ID|NAME", "Revoke one token, or all of a person's", cobra.ExactArgs(1), func(ctx context.Context, service ops.Service, args []string) error {
		revoked, err := service.Revoke(ctx, args[0])
		if err != nil {
			return err
		}
		return in.show(revoked, tokenTable("Revoked", revoked))
	})
	return group("tokens", "Give people access, and take it away", create, list, revoke)
}

func tokenTable(title string, tokens []access.Token) block.Block {
	when := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.Local().Format(time.DateTime)
	}
	var rows [][]string
	for _, t := range tokens {
		rows = append(rows, []string{t.ID, t.Name, string(t.Role), t.Kind, t.CreatedBy, when(t.Created), when(t.Expires), when(t.Revoked)})
	}
	return block.OfTable(title, []string{"token", "name", "role", "kind", "created by", "created", "expires", "revoked"}, rows)
}
