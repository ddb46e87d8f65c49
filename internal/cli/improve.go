package cli

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/chat"
	"tandem/internal/coding"
	"tandem/internal/coding/material"
)

const answerUsage = "your answer to the question that the last try asked"

func (in *invocation) improveCommand() *cobra.Command {
	var request coding.Improvement
	var input, answer string
	command := in.coding("improve GOAL", "Reach a goal by competing attempts, verified before and after", cobra.MinimumNArgs(1), func(ctx context.Context, c coder, args []string) (err error) {
		if request.Goal = strings.Join(args, " "); input != "" {
			if request.Material, err = material.Read(ctx, input); err != nil {
				return err
			}
		}
		return c.conclude(c.improve(ctx, request, answer))
	})
	flags := command.Flags()
	flags.StringVar(&input, "input", "", "a `file or URL` to learn from")
	flags.StringVar(&answer, "answer", "", answerUsage)
	flags.StringVar(&request.Measure, "measure", "", "a `command` whose last line is a number; lower is better")
	flags.BoolVar(&request.Maximise, "maximise", false, "higher is better")
	flags.StringSliceVar(&request.Scope, "scope", nil, "the `paths` that attempts may change (default: code.allow)")
	flags.IntVar(&request.Attempts, "attempts", 0, "attempts in each round (default: code.attempts)")
	flags.IntVar(&request.Rounds, "rounds", 0, "the most rounds (default: code.rounds)")
	flags.StringToIntVar(&request.Mix, "mix", nil, "each model's `share`, as in claude=1,codex=4 (default: code.mix)")
	modelFlags(command, &request.Model)
	flags.Int64Var(&request.Tokens, "tokens", 0, "the budget (default: code.tokens)")
	flags.BoolVar(&request.NoPR, "no-pr", false, "push the winner, but open no pull request")
	return command
}

// improve carries an improvement out. At a terminal, it puts the model's questions about the goal to the person and starts again.
func (c coder) improve(ctx context.Context, request coding.Improvement, answer string) (chat.Watched, error) {
	if answer != "" {
		request.Goal += "\n\nTo be clear: " + answer
	}
	for {
		r, err := c.start(ctx, request.Spec())
		var report coding.Report
		if err != nil || r.Error == nil || !r.Error.Is(coding.Unclear) || !c.in.console.Interactive() || json.Unmarshal(r.Result, &report) != nil {
			return r, err
		}
		service, err := c.in.connectHere(ctx)
		if err != nil {
			return r, err
		}
		if answer, _ = c.in.console.Question(ctx, service, "Your answer, or nothing to give up: "); strings.TrimSpace(answer) == "" {
			return r, nil
		}
		request.Goal += "\n\nAsked: " + report.Question + "\nTo be clear: " + answer
	}
}
