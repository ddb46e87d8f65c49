package run

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"tandem/internal/store"
)

// Runs is one process's hold on the runs of a store. Set its fields before use.
type Runs struct {
	DB    *store.DB
	Dir   string // the workspace
	State string // its state folder
	Lease time.Duration
	Kinds map[string]Kind

	// UndoBelow is the Undo of the kinds that have none.
	UndoBelow func(subject Run, by Undoer) Spec
	// Halt reports a stop that the store may not know of. It must be quick.
	Halt func() error
	// OnMove runs in the transaction of every change of state.
	OnMove []func(tx *store.Tx, r Run) error
	// Sweeps tidy up after the passing of time. They run with every Sweep.
	Sweeps []func(ctx context.Context) error

	presence presence
	keeper   keeper
	inserter inserter
	working  sync.WaitGroup
}

// DefaultProject is the project of a run that names none.
const DefaultProject = "default"

// A Spec describes a run to create.
type Spec struct {
	Kind      string
	Summary   string
	Input     any
	By        Person
	Parent    *Run // it inherits the parent's requester, project, thread, agent type and queue
	Subject   string
	Project   string
	Thread    string
	AgentType string
	Detached  bool
	Key       string // the same requester, or parent, gets the same run for the same key
}

// Create stores a queued run. With a key that was used before it returns that run, and false.
func (rs *Runs) Create(tx *store.Tx, spec Spec) (r Run, created bool, err error) {
	input, err := json.Marshal(spec.Input)
	if err = cmp.Or(err, CheckProject(spec.Project)); err != nil {
		return r, false, err
	}
	r = Run{ID: store.NewID("r"), Kind: spec.Kind, Summary: Headline(spec.Summary), Operator: spec.By.Name, Login: spec.By.Login,
		Subject: spec.Subject, Project: cmp.Or(spec.Project, DefaultProject), Thread: spec.Thread, AgentType: spec.AgentType,
		Detached: spec.Detached, Created: tx.Now, Input: input, Artifacts: []string{}}
	r.Root = r.ID
	if p := spec.Parent; p != nil {
		r.Parent, r.Root, r.Operator, r.Login, r.Project, r.Detached = p.ID, p.Root, p.Operator, p.Login, p.Project, p.Detached
		now, err := Brief(tx, p.ID)
		if err != nil {
			return r, false, err
		}
		r.Request, r.RequestedBy = now.Request, now.RequestedBy // a paused task starts paused plans
		r.Thread, r.AgentType = cmp.Or(spec.Thread, p.Thread), cmp.Or(spec.AgentType, p.AgentType)
	}
	var key any
	if spec.Key != "" {
		key = onceKey(cmp.Or(r.Parent, r.Operator), spec.Key)
		earlier, err := selectRuns(tx, ` WHERE once_key = $1`, key)
		if err != nil {
			return r, false, err
		}
		if len(earlier) > 0 {
			was := earlier[0]
			if r.Parent == "" && (was.Kind != r.Kind || was.Project != r.Project || was.Subject != r.Subject || !bytes.Equal(was.Input, input)) {
				return r, false, KeyReused.New("this idempotency key already made run %s, from a different request", was.ID)
			}
			return was, false, nil
		}
	}
	if full := rs.DB.KeepRoom(); full != nil && !r.goesBack() {
		return r, false, full
	}
	r.Seq, err = store.Scalar[int64](tx, `
		INSERT INTO runs (id, seq, kind, state, summary, operator, login, parent, root, subject, project, thread, agent_type,
			once_key, detached, created_at, moved_at)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM runs), $2, 'queued', $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $14)
		RETURNING seq`,
		r.ID, r.Kind, r.Summary, r.Operator, r.Login, r.Parent, r.Root, r.Subject, r.Project, r.Thread, r.AgentType, key, r.Detached, tx.Now)
	if err == nil {
		err = tx.Exec(`INSERT INTO run_inputs (run, input) VALUES ($1, $2)`, r.ID, string(input))
	}
	if err == nil {
		err = rs.move(tx, &r, Queued)
	}
	return r, err == nil, err
}

// onceKey makes a Spec's key that of one parent or requester.
func onceKey(owner, key string) string { return owner + "\n" + key }

// Submit is Create in a transaction of its own.
func (rs *Runs) Submit(ctx context.Context, spec Spec) (r Run, err error) {
	err = rs.DB.Write(ctx, func(tx *store.Tx) error {
		r, _, err = rs.Create(tx, spec)
		return err
	})
	return r, err
}

// Headline cuts text down to one line for a list.
func Headline(text string) string {
	const most = 160
	line := []rune(strings.Join(strings.Fields(text[:min(len(text), 8*most)]), " "))
	if len(line) > most {
		return string(line[:most-1]) + "…"
	}
	return string(line)
}

const briefColumns = `id, seq, kind, state, summary, operator, login, parent, root, subject, project, thread, agent_type, request,
	asked_by, effects, detached, lapses, owner, claim, lease_until, created_at, started_at, ended_at, error`

func (r *Run) briefFields() []any {
	return []any{&r.ID, &r.Seq, &r.Kind, &r.State, &r.Summary, &r.Operator, &r.Login, &r.Parent, &r.Root, &r.Subject, &r.Project,
		&r.Thread, &r.AgentType, &r.Request, &r.RequestedBy, &r.Effects, &r.Detached, &r.lapses, &r.owner, &r.claim,
		store.Time(&r.leaseUntil), store.Time(&r.Created), store.Time(&r.Started), store.Time(&r.Ended), store.JSON(&r.Error)}
}

// selectBrief leaves out each run's input, outcome and artifacts.
func selectBrief(from store.Reader, where string, args ...any) ([]Run, error) {
	return store.All(from, (*Run).briefFields, `SELECT `+briefColumns+` FROM runs`+where, args...)
}

func selectRuns(from store.Reader, where string, args ...any) ([]Run, error) {
	runs, err := store.All(from, func(r *Run) []any {
		return append(r.briefFields(), (*[]byte)(&r.Input), store.JSON(&r.Outcome), tagsColumn{&r.Tags})
	},
		`SELECT `+briefColumns+`, (SELECT input FROM run_inputs WHERE run = runs.id), outcome, `+sqlTags+` FROM runs`+where, args...)
	for i := 0; i < len(runs) && err == nil; i++ {
		r := &runs[i]
		r.Artifacts, err = store.Column[string](from, `SELECT name FROM artifacts WHERE run = $1 ORDER BY name = $2, name = $3, name`,
			r.ID, MetricsFile, AccountFile)
		if err == nil && r.State == Waiting {
			r.WaitsFor, err = heldFor(from, r.ID)
		}
		for j, name := range r.Artifacts {
			r.Artifacts[j] = path.Join("runs", r.ID, name)
		}
	}
	return runs, err
}

// Get returns one run, whole.
func Get(from store.Reader, id string) (Run, error) {
	runs, err := selectRuns(from, ` WHERE id = $1`, strings.ToLower(id))
	return only(runs, err, id)
}

// Brief returns one run without its input, outcome and artifacts.
func Brief(from store.Reader, id string) (Run, error) {
	runs, err := selectBrief(from, ` WHERE id = $1`, strings.ToLower(id))
	return only(runs, err, id)
}

func only(runs []Run, err error, id string) (Run, error) {
	if err != nil {
		return Run{}, err
	}
	if len(runs) == 0 {
		return Run{}, NotFound.New("there is no run %.60q", id)
	}
	return runs[0], nil
}

// A Filter picks runs. Its zero fields pick all.
type Filter struct {
	Kind     string    `query:"kind"`
	State    State     `query:"state" enum:"queued,waiting,running,paused,done,failed,refused,rejected,expired,cancelled,stopped,interrupted"`
	Open     bool      `query:"open" doc:"Only those that have not ended."`
	Effects  bool      `query:"effects" doc:"Only those that have changed something."`
	Project  string    `query:"project"`
	Thread   string    `query:"thread_id"`
	Parent   string    `query:"parent"`
	Root     string    `query:"root"`
	Subject  string    `query:"subject"`
	Since    time.Time `query:"since" doc:"Only those still open at this time or later."`
	Until    time.Time `query:"until" doc:"Only those created by this time."`
	Tag      string    `query:"tag"`
	Operator string    `query:"operator" doc:"Who asked for it."`
	Seqs     []int64   `json:"-"` // only these, if there are any
	Before   int64     `query:"before" minimum:"0" doc:"Only items whose seq is lower."`
	Limit    int       `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

// List returns the runs that match, newest first.
func List(from store.Reader, f Filter) ([]Run, error) {
	var where store.Where
	where.If(f.Kind != "", `kind = ?`, f.Kind)
	where.If(f.State != "", `state = ?`, string(f.State))
	where.If(f.Open, sqlOpen, nil)
	where.If(f.Effects, `effects`, nil)
	if f.Project != "" {
		spellings, err := spellingsOf(from, "project", f.Project)
		if err != nil {
			return nil, err
		}
		where.In(`project`, spellings)
	}
	if f.Operator != "" {
		spellings, err := spellingsOf(from, "operator", f.Operator)
		if err != nil {
			return nil, err
		}
		where.In(`operator`, spellings)
	}
	if len(f.Seqs) > 0 {
		seqs := make([]string, len(f.Seqs))
		for i, seq := range f.Seqs {
			seqs[i] = strconv.FormatInt(seq, 10)
		}
		where.If(true, `seq IN (`+strings.Join(seqs, ", ")+`)`, nil)
	}
	where.If(f.Tag != "", `id IN (SELECT run FROM run_tags WHERE tag = ?)`, TagOf(f.Tag))
	where.If(!f.Until.IsZero(), `created_at <= ?`, f.Until)
	where.If(f.Thread != "", `thread = ?`, f.Thread)
	where.If(f.Parent != "", `parent = ?`, f.Parent)
	where.If(f.Root != "", `root = ?`, f.Root)
	where.If(f.Subject != "", `subject = ?`, f.Subject)
	where.If(!f.Since.IsZero(), `ended_at = 0 OR ended_at >= ?`, f.Since)
	where.If(f.Before > 0, `seq < ?`, f.Before)
	query := where.String() + ` ORDER BY seq DESC` + where.Limit(f.Limit)
	return selectRuns(from, query, where.Args...)
}

// Executing returns, in brief, the runs that hold a lease.
func Executing(from store.Reader) ([]Run, error) { return selectBrief(from, ` WHERE `+sqlExecuting) }

// CountOpen counts the runs in each open state.
func CountOpen(from store.Reader) (map[State]int, error) {
	states, err := store.Column[State](from, `SELECT state FROM runs WHERE `+sqlOpen)
	counts := map[State]int{}
	for _, state := range states {
		counts[state]++
	}
	return counts, err
}
