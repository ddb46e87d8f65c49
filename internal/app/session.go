package app

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"strconv"

	"tandem/internal/agent"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// A Session is an open workspace, and the person who is using it.
type Session struct {
	*App
	By run.Person
}

// Login is the account that this process runs under.
func Login() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return "uid " + strconv.Itoa(os.Getuid())
}

// Console is the session of whoever is at this process's terminal.
func (a *App) Console() Session {
	login := Login()
	return Session{a, run.Person{Name: cmp.Or(a.Config.Operator, login), Login: login}}
}

// itself is the session of what the runtime does unasked.
func (a *App) itself() Session { return Session{a, run.Person{Name: run.Tandem.Name, Login: Login()}} }

// Record audits something that this person does outside any run. If a commit gets no answer, it may be audited twice.
func (s Session) Record(ctx context.Context, action, summary string, detail any) error {
	return store.Retry(ctx, func() error {
		return s.DB.Write(ctx, func(tx *store.Tx) error { return gate.Audit(tx, s.By, action, "", summary, detail) })
	})
}

// Start says how work is started.
type Start struct {
	Approve bool   // the person approves in advance; it applies only where the operation takes that
	Detach  bool   // a worker executes it, not Follow
	Project string // "" for the default
	Key     string // the same person gets the same run for the same key
}

// Aside puts one question to a model, within the budgets, and waits for the answer. The end of ctx cancels it.
func (s Session) Aside(ctx context.Context, question agent.Aside, how Start) (string, error) {
	spec := question.Spec()
	spec.By, spec.Project = s.By, how.Project
	r, err := s.Runs.Submit(ctx, spec)
	if err == nil {
		id, lasting := r.ID, context.WithoutCancel(ctx)
		defer context.AfterFunc(ctx, func() { _, _ = s.Gate.Control(lasting, id, run.Cancel, s.By) })() // it may have just ended
		r, err = s.Runs.Attend(lasting, id, func(run.Event) error { return nil })
	}
	if err == nil && r.Error != nil {
		return "", r.Error
	}
	return r.Reply, err
}
