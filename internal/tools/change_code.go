package tools

import (
	"cmp"
	"context"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/coding"
	"tandem/internal/config"
	"tandem/internal/git"
)

// ChangeCode hands a task to the coding agent.
func ChangeCode(c *config.Config) agent.Tool {
	inRepository := func() bool {
		_, _, found := git.Locate(c.Path(c.Code.Repo))
		return found
	}
	return agent.Define("change_code", "Have the coding agent change the workspace's git repository. It edits and tests, and a person approves the diff.",
		func(_ context.Context, call agent.Call, a struct {
			Task string `json:"task" jsonschema:"What to change, with all that is known. The agent sees nothing of this conversation."`
		}) (agent.Output, error) {
			if strings.TrimSpace(a.Task) == "" {
				return agent.Output{}, agent.BadArguments.New("change_code needs a task")
			}
			task := coding.Assignment{Goal: a.Task, Model: cmp.Or(c.Code.Model, call.Model)}
			if err := task.Check(); err != nil {
				return agent.Output{}, err
			}
			return handOver(call, coding.Request{Assignment: task}.Spec())
		}).OnDemand("fix or change code in the git repository").OnlyIf(inRepository)
}
