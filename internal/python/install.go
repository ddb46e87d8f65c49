package python

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/python/env"
	"tandem/internal/run"
	"tandem/internal/store"
)

// KindInstall is the kind of a run that changes the environment and of its approval, and its key in the policy.
const KindInstall = "install"

// kindBuild is the kind of approval that lets source packages run on the host, so that their versions can be found.
const kindBuild = "build"

const checkNames = "Check each name: a model can invent one, and anyone can publish under it."

// Faults about packages.
var (
	Lacking     = fault.Define("env.missing_package", fault.Failed, "Use what is available, or install it with `tandem env add`.")
	LockChanged = fault.Define("env.changed", fault.Conflict, "See what is installed with `tandem env check`, and ask again.")
)

// An Install asks for a change to the environment. With no change, it builds the environment afresh from its locks.
type Install struct {
	Add     []string `json:"add,omitempty"`
	Remove  []string `json:"remove,omitempty"`
	Undo    string   `json:"undo,omitempty"`    // an earlier install's run
	Guessed bool     `json:"guessed,omitempty"` // from imports, so nobody can have approved the names in advance

	ApprovedBy *run.Person `json:"approved_by,omitempty"`
}

// Spec describes its run.
func (i Install) Spec() run.Spec {
	summary := "build the Python environment from its lock"
	switch {
	case i.Undo != "":
		summary = "undo the install " + i.Undo
	case len(i.Add) > 0:
		summary = "install " + strings.Join(i.Add, ", ")
	case len(i.Remove) > 0:
		summary = "remove " + strings.Join(i.Remove, ", ")
	}
	return run.Spec{Kind: KindInstall, Input: i, Summary: summary, Subject: i.Undo}
}

func undoInstall(subject run.Run, by run.Undoer) run.Spec {
	return Install{Undo: subject.ID, ApprovedBy: by.ApprovedBy}.Spec()
}

// A change is the payload of an install's approval.
type change struct {
	Before env.State     `json:"before"`
	After  env.State     `json:"after"`
	Edit   *env.Edit     `json:"edit,omitempty"` // of a Poetry project's files
	Blocks []block.Block `json:"ui_blocks"`

	Vulnerabilities []Vulnerability `json:"vulnerabilities,omitempty"`
}

// installed is an install's result.
type installed struct {
	Packages map[string]string `json:"packages"`
	Where    string            `json:"where"`
}

func (r *Runner) here() string {
	host, _ := os.Hostname() // the folder alone then tells workspaces apart
	return host + ":" + r.config.Dir
}

func changeOf(from store.Reader, id string) (c change, ap gate.Approval, err error) {
	if ap, err = gate.Latest(from, id, KindInstall); err == nil && ap.ID != "" {
		err = json.Unmarshal(ap.Payload, &c)
	}
	return c, ap, err
}

// alone waits until no other install is changing this workspace, and returns the environment that they have left.
func (r *Runner) alone(ctx context.Context) (e environment, release func(), err error) {
	lock := flock.New(filepath.Join(r.runs.State, "install.lock"), flock.SetPermissions(0o666))
	if _, err = lock.TryLockContext(ctx, 50*time.Millisecond); err == nil {
		e, err = r.environment(ctx)
	}
	return e, func() { _ = lock.Close() }, cmp.Or(context.Cause(ctx), err)
}

func (r *Runner) install(ctx context.Context, a *run.Active) error {
	e, release, err := r.alone(ctx)
	defer release()
	if err != nil {
		return err
	}
	c, ap, err := changeOf(r.runs.DB.Read(ctx), a.ID)
	// A try that was cut off has made this change already, or another run has.
	if err == nil && ap.State == gate.Approved && c.Before.Key() != e.Key() && c.After.Key() == e.Key() && !e.unbuilt {
		return r.ready(a, c)
	}
	if err == nil && (!ap.Usable() || c.Before.Key() != e.Key()) { // then another install came first
		c, ap, err = r.propose(ctx, a, e)
	}
	if err == nil {
		err = r.gate.Grant(a, ap).Begin("install.started", map[string]any{"packages": c.After.Versions()})
	}
	if err == nil {
		err = apply(ctx, e, c)
	}
	if err != nil {
		return err
	}
	return r.ready(a, c)
}

func (r *Runner) ready(a *run.Active, c change) (err error) {
	a.Blocks = []block.Block{block.OfLines("", fmt.Sprintf("The environment is ready. `tandem undo %s` takes that back.", a.ID))}
	if len(c.Vulnerabilities) > 0 { // an install that was approved in advance has not shown them
		a.Blocks = append(a.Blocks, VulnerabilityTable("It has known vulnerabilities", c.Vulnerabilities))
	}
	a.Result, err = json.Marshal(installed{c.After.Versions(), r.here()})
	return err
}

// apply builds what was approved, provided that the project's own lock is still the one that was shown.
func apply(ctx context.Context, e environment, c change) error {
	approved, builder := c.After, e.builder.Editing(c.Edit)
	if !builder.EditFits() {
		return LockChanged.New("%s or poetry.lock has been edited in the meantime, and is left as it is", env.ProjectFile)
	}
	if now, err := builder.Manage(approved.Lock); approved.Managed && (err != nil || now.Key() != approved.Key()) {
		return cmp.Or(err, error(LockChanged.New("%s is not what it was when the install was approved", cmp.Or(now.Project, approved.Project))))
	}
	return builder.Apply(ctx, approved)
}

func (r *Runner) propose(ctx context.Context, a *run.Active, e environment) (c change, ap gate.Approval, err error) {
	var request Install
	from := r.runs.DB.Read(ctx)
	if err := cmp.Or(a.Decode(&request), r.gate.Allows(from, KindInstall)); err != nil { // before any index is asked
		return c, ap, err
	}
	if request.Guessed {
		request.ApprovedBy = nil
	}
	var resolved env.Resolution
	if request.Undo != "" {
		resolved, err = wayBack(from, request.Undo, e.State)
	} else {
		resolved, err = r.resolve(ctx, a, e, request)
	}
	if err != nil {
		return c, ap, err
	}
	c = change{Before: e.State, After: resolved.State, Edit: resolved.Edit}
	question := gate.Question{Kind: KindInstall, Action: KindInstall, Summary: a.Summary, ApprovedBy: request.ApprovedBy}
	if resolved.Conflict != "" { // nobody asked for what resolves it, so a person must see it
		question.Action, question.ApprovedBy, question.Summary = "", nil, a.Summary+", which moves other packages"
		c.Blocks = append(c.Blocks, block.OfLines("A conflict, and a way to resolve it", resolved.Conflict, "With the changes below, everything fits."))
	}
	if r.describe(ctx, &c, e.unbuilt); len(c.Vulnerabilities) > 0 {
		question.Summary += fmt.Sprintf(" (known vulnerabilities: %d)", len(c.Vulnerabilities))
	}
	question.Payload = c
	ap, err = r.gate.Ask(a, question)
	return c, ap, err
}

// resolve makes do with wheels if it can. If not, and the settings allow source packages, it asks before any of their code runs.
func (r *Runner) resolve(ctx context.Context, a *run.Active, e environment, request Install) (env.Resolution, error) {
	solve := e.builder.Resolve
	if a.Parent == "" && !request.Guessed { // only the names that a person gave go into a project's own files
		solve = e.builder.ResolveInProject
	}
	resolved, err := solve(ctx, e.State, request.Add, request.Remove, false)
	wheelsWillDo := (resolved.Conflict == "" || resolved.Edit != nil) && !errors.Is(err, env.Unresolved) && !errors.Is(err, env.NeedsBuild)
	if r.config.Env.WheelsOnly || wheelsWillDo {
		return resolved, err
	}
	grant, err := r.gate.Obtain(ctx, a, kindBuild, nil, func() (gate.Question, error) {
		warning := block.OfLines("", "Wheels alone cannot do this. To find the versions, source packages must run their own code, outside the sandbox.", checkNames)
		return gate.Question{Summary: "run source packages' code, to " + a.Summary, ApprovedBy: request.ApprovedBy,
			Payload: map[string]any{"add": request.Add, "remove": request.Remove, "ui_blocks": []block.Block{warning}}}, nil
	})
	if err == nil {
		err = grant.Begin("install.building", nil)
	}
	if err != nil {
		return resolved, err
	}
	return solve(ctx, e.State, request.Add, request.Remove, true)
}

func wayBack(from store.Reader, id string, now env.State) (env.Resolution, error) {
	earlier, err := run.Brief(from, id)
	if err != nil {
		return env.Resolution{}, err
	}
	c, _, err := changeOf(from, earlier.ID)
	switch {
	case err != nil:
	case earlier.State != run.Done:
		err = run.WrongState.New("install %s is %s, so it has changed nothing", id, earlier.State)
	case c.After.Key() != now.Key() && c.Before.Key() == now.Key():
		err = LockChanged.New("the environment is already as it was before %s", id).WithHint("There is nothing to undo.")
	case c.After.Key() != now.Key():
		err = LockChanged.New("the environment has changed since %s", id).WithHint("Undo the later installs first, or use `tandem env remove`.")
	}
	return env.Resolution{State: c.Before, Edit: c.Edit.Reversed()}, err
}

// obtain has a child run install requirements, and returns run.ErrWaiting until that has ended.
func (r *Runner) obtain(ctx context.Context, a *run.Active, key string, requirements []string) error {
	spec := Install{Add: requirements}.Spec()
	spec.Key = key
	child, err := a.Await(spec)
	if err != nil {
		return err
	}
	if child.Error != nil {
		found, _ := r.Inspect(ctx, Inspection{}) // the refusal matters more than the list
		return Lacking.New("the request to %s ended %s: %s. These packages are available: %s", child.Summary, child.State,
			strings.TrimSuffix(child.Error.Message, "."), cmp.Or(strings.Join(slices.Sorted(maps.Keys(found.Packages)), ", "), "only the standard library"))
	}
	var done installed
	if err := json.Unmarshal(child.Result, &done); err != nil || done.Where == r.here() {
		return err
	}
	// Another worker did it. The approval covers the same files here.
	c, ap, err := changeOf(r.runs.DB.Read(ctx), child.ID)
	if err != nil {
		return err
	}
	e, release, err := r.alone(ctx)
	defer release()
	if err != nil || e.Key() == c.After.Key() && !e.unbuilt {
		return err
	}
	err = a.Write(func(tx *store.Tx) error {
		return gate.Audit(tx, a.Requester(), "install.started", a.ID, child.Summary, map[string]any{"approval": ap.ID, "hash": ap.Hash, "where": r.here()})
	})
	if err != nil {
		return err
	}
	return apply(ctx, e, c)
}

// Need returns a Python that can import a module. If there is none, it proposes to install a
// requirement, and returns run.ErrWaiting until that is decided and done.
func (r *Runner) Need(ctx context.Context, a *run.Active, module, requirement string) (Interpreter, error) {
	for obtained := false; ; obtained = true {
		e, err := r.environment(ctx)
		if err != nil {
			return Interpreter{}, err
		}
		switch found, err := r.Inspect(ctx, Inspection{Sources: map[string]string{module: "import " + module}}); {
		case err != nil || len(found.Missing) == 0:
			return e.Interpreter, err
		case obtained:
			return Interpreter{}, Lacking.New("%s is installed, but %s still cannot be imported", requirement, module)
		}
		if err := r.obtain(ctx, a, "need "+module, []string{requirement}); err != nil {
			return Interpreter{}, err
		}
	}
}
