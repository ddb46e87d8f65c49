package cli

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/coding"
	"tandem/internal/coding/material"
)

func (in *invocation) improveCommand() *cobra.Command {
	var request coding.Improvement
	var input, answer string
	command := in.coding("improve GOAL", "Reach a goal by competing attempts, verified before and after", cobra.MinimumNArgs(1), func(ctx context.Context, c coder, args []string) (err error) {
		if request.Goal = strings.Join(args, " "); input != "" {
			if request.Material, err = material.Read(ctx, input); err != nil {
				return err
			}
		}
		if answer != "" {
			request.Goal += "\n\nTo be clear: " + answer
		}
		for {
			r, err := c.start(ctx, request.Spec())
			var report coding.Report
			if err != nil || r.Error == nil || !r.Error.Is(coding.Unclear) || !in.console.Interactive() || json.Unmarshal(r.Result, &report) != nil {
				return c.conclude(r, err)
			}
			service, err := in.connectHere(ctx)
			if err != nil {
				return err
			}
			if answer, _ = in.console.Question(ctx, service, "Your answer, or nothing to give up: "); strings.TrimSpace(answer) == "" {
				return c.conclude(r, nil)
			}
			request.Goal += "\n\nAsked: " + report.Question + "\nTo be clear: " + answer
		}
	})
	flags := command.Flags()
	flags.StringVar(&input, "input", "", "a `file or URL` to learn from")
	flags.StringVar(&answer, "answer", "", "your answer to the question that the last try asked")
	flags.StringVar(&request.Measure, "measure", "", "a `command` whose last line is a number; lower is better")
	flags.BoolVar(&request.Maximise, "maximise", false, "higher is better")
	flags.StringSliceVar(&request.Scope, "scope", nil, "the `paths` that attempts may change (default: code.allow)")
	flags.IntVar(&request.Attempts, "attempts", 0, "attempts in each round (default: code.attempts)")
	flags.IntVar(&request.Rounds, "rounds", 0, "the most rounds (default: code.rounds)")
	flags.StringToIntVar(&request.Mix, "mix", nil, "each model's `share`, as in claude=1,codex=4 (default: code.mix)")
	flags.StringVar(&request.Model, "model", "", "the model that writes the prompt and, without --mix, makes the attempts")
	flags.Int64Var(&request.Tokens, "tokens", 0, "the budget (default: code.tokens)")
	flags.BoolVar(&request.NoPR, "no-pr", false, "push the winner, but open no pull request")
	return command
}
