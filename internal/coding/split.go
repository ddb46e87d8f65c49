package coding

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"tandem/internal/block"
	"tandem/internal/coding/backlog"
	"tandem/internal/coding/changeset"
	"tandem/internal/gate"
	"tandem/internal/git"
	"tandem/internal/run"
)

// A Split asks for a large goal to be turned into tasks.
type Split struct {
	Goal  string `json:"goal"`
	Model string `json:"model,omitempty"`
}

// Spec describes its run.
func (s Split) Spec() run.Spec {
	return run.Spec{Kind: KindSplit, Input: s, AgentType: Kind, Summary: "split into tasks: " + s.Goal}
}

type splitOrder struct {
	Tasks  []backlog.Task `json:"tasks"`
	Blocks []block.Block  `json:"ui_blocks,omitempty"`
}

func (e *Engine) split(ctx context.Context, a *run.Active) error {
	var o splitOrder
	ap, err := e.approved(ctx, a, &o, func() (gate.Question, error) { return e.proposeTasks(ctx, a) })
	if err == nil {
		err = e.begin(a, ap)
	}
	if err == nil {
		err = backlog.Edit(e.Backlog(), func(list *backlog.List) error { return list.Add(o.Tasks, false) })
	}
	if err == nil {
		keep(a, splitOrder{Tasks: o.Tasks})
		a.Blocks = []block.Block{block.OfLines("", fmt.Sprintf("Tasks added to %s: %d. `tandem code loop` works through them.", filepath.Base(e.Backlog()), len(o.Tasks)))}
	}
	return err
}

func (e *Engine) proposeTasks(ctx context.Context, a *run.Active) (q gate.Question, err error) {
	var request Split
	s, err := e.site(ctx)
	list, failed := backlog.Load(e.Backlog())
	if err = cmp.Or(err, failed, a.Decode(&request)); err != nil {
		return q, err
	}
	j, err := e.newJob(s.Repo, wantTasks, request.Model)
	if err != nil {
		return q, err
	}
	j.Name, j.Title, j.Base, j.Message = "split", request.Goal, s.base.Commit, "Goal: "+request.Goal+"\n"
	for _, t := range list.Tasks {
		j.Message += fmt.Sprintf("\nThe backlog already has %s (%s): %s", t.ID, t.Status, t.Title)
	}
	child, err := await(a, j, "split")
	if err != nil {
		return q, err
	}
	o := splitOrder{Tasks: recall[outcome](child).Tasks}
	if len(o.Tasks) == 0 {
		return q, NoChange.New("the model proposed no task: %s", run.Headline(child.Reply)).WithHint("Say more about the goal.")
	}
	file := changeset.File{Old: list.Text(), Existed: exists(list.Path)}
	err = list.Add(o.Tasks, false)
	file.Path, file.Mode, file.Content = filepath.Base(list.Path), git.Plain, list.Text()
	o.Blocks = changeset.Blocks([]changeset.File{file})
	return gate.Question{Summary: fmt.Sprintf("add %d tasks to %s: %s", len(o.Tasks), file.Path, run.Headline(strings.TrimSpace(request.Goal))), Payload: o}, err
}
