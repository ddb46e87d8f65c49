package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"tandem/internal/coding"
	"tandem/internal/coding/backlog"
	"tandem/internal/fault"
	"tandem/internal/incident"
	"tandem/internal/run"
	"tandem/internal/store"
)

func (in *invocation) errorsEvolve() *cobra.Command {
	var since *moment
	var least int
	var answer string
	var request coding.Improvement
	command := in.coding("evolve [PATTERN]", "Turn recurring errors into backlog tasks, or hand one to improve", cobra.MaximumNArgs(1), func(ctx context.Context, c coder, args []string) error {
		if least < 1 {
			return fault.Usage.New("--min must be 1 or more")
		}
		if len(args) == 1 {
			return c.mend(ctx, args[0], request, answer)
		}
		if answer != "" {
			return fault.Usage.New("--answer needs the pattern whose question it answers")
		}
		patterns, err := incident.Patterns(c.DB.Read(ctx), since.Time, time.Now())
		if err != nil {
			return err
		}
		remedies, err := c.fileTasks(ctx, slices.DeleteFunc(patterns, func(p incident.Pattern) bool { return !p.Mendable() || p.Count-p.Recovered < least }))
		if err != nil {
			return err
		}
		next := "`tandem errors evolve PATTERN` hands a task to improve, which asks before it changes anything."
		if len(remedies) == 0 {
			next = fmt.Sprintf("No failure has recurred %d times.", least)
		}
		return in.show(remedies, incident.RemedyTable(remedies), lines(next))
	})
	since = timeFlag(command, "since", "7d", "the start")
	command.Flags().IntVar(&least, "min", 3, "how often a failure must recur")
	command.Flags().StringVar(&request.Model, "model", "", "the model, by its name in tandem.toml")
	command.Flags().StringVar(&answer, "answer", "", answerUsage)
	command.Flags().IntVar(&request.Attempts, "attempts", 0, "attempts in each round (default: code.attempts)")
	command.Flags().BoolVar(&request.NoPR, "no-pr", false, "push the winner, but open no pull request")
	return command
}

func taskFor(p incident.Pattern, evidence string) backlog.Task {
	return backlog.Task{ID: "error-" + p.ID, Title: fmt.Sprintf("Stop the recurring error %s (pattern %s)", p.Code, p.ID), Description: evidence,
		DoneWhen: "A test reproduces the cause, and passes with the fix. The error is not merely hidden."}
}

// fileTasks gives each pattern a task unless it has had one, notes the tasks that others have finished, and judges them all.
func (c coder) fileTasks(ctx context.Context, patterns []incident.Pattern) ([]incident.Remedy, error) {
	from := c.DB.Read(ctx)
	known, err := incident.Remedies(from, time.Now())
	if err != nil {
		return nil, err
	}
	list, err := backlog.Load(c.Coding.Backlog())
	if err != nil {
		return nil, err
	}
	var changed []incident.Remedy
	for _, r := range known {
		if task, _ := list.Get(r.Task); r.Fixed.IsZero() && task.Status == backlog.Done {
			r.Fixed = time.Now()
			changed = append(changed, r)
		}
	}
	var tasks []backlog.Task
	for _, p := range patterns {
		if slices.ContainsFunc(known, func(r incident.Remedy) bool { return r.Pattern == p.ID }) {
			continue
		}
		evidence, err := incident.Evidence(from, p)
		if err != nil {
			return nil, err
		}
		task := taskFor(p, evidence)
		if _, missing := list.Get(task.ID); missing != nil {
			tasks = append(tasks, task)
		}
		changed = append(changed, incident.Remedy{Pattern: p.ID, Task: task.ID})
	}
	if len(tasks) > 0 {
		if err := backlog.Edit(list.Path, func(l *backlog.List) error { return l.Add(tasks, false) }); err != nil {
			return nil, err
		}
		c.in.console.Note("Tasks added to %s: %d.", list.Path, len(tasks))
	}
	for _, r := range changed {
		if err := c.DB.Write(ctx, func(tx *store.Tx) error { return r.Save(tx) }); err != nil {
			return nil, err
		}
	}
	return incident.Remedies(from, time.Now())
}

// mend hands a pattern's task to improve. Its evidence goes as material, not as the goal.
func (c coder) mend(ctx context.Context, id string, request coding.Improvement, answer string) error {
	pattern, err := incident.Find(c.DB.Read(ctx), id)
	if err != nil {
		return err
	}
	if !pattern.Mendable() {
		return fault.Usage.New("%s is %s, which is not a failure that code could mend", pattern.ID, pattern.Code).WithHint("%s", pattern.Latest.Hint)
	}
	if _, err := c.fileTasks(ctx, []incident.Pattern{pattern}); err != nil {
		return err
	}
	if request.Material, err = incident.Evidence(c.DB.Read(ctx), pattern); err != nil {
		return err
	}
	task := taskFor(pattern, "")
	if list, err := backlog.Load(c.Coding.Backlog()); err == nil {
		filed, _ := list.Get(task.ID) // a task that was deleted has no scope
		request.Scope = filed.Scope
	}
	request.Goal, request.IsFix = task.Title+" by mending and testing its cause", true
	r, err := c.improve(ctx, request, answer)
	var report coding.Report
	if err != nil || r.State != run.Done || json.Unmarshal(r.Result, &report) != nil {
		return c.conclude(r, err)
	}
	err = c.DB.Write(ctx, func(tx *store.Tx) error {
		return incident.Remedy{Pattern: pattern.ID, Task: task.ID, Run: r.ID, Fixed: tx.Now}.Save(tx)
	})
	if failed := backlog.Edit(c.Coding.Backlog(), func(l *backlog.List) error { return l.Set(task.ID, backlog.Done, "") }); failed != nil {
		c.in.console.Note("The task is not marked as done: %s", failed)
	}
	c.in.console.Note("Once %s is merged and in use, `tandem errors evolve` says whether the pattern has stopped.", report.Branch)
	return c.conclude(r, err)
}
