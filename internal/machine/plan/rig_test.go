package plan

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/ca"
	"tandem/internal/machine/driver/pva"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/limits"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv/ioc"
)

func TestMain(m *testing.M) { storetest.Main(m) }

const (
	h1   = "SR01A-PC-HSTR-01:SETI"
	h2   = "SR02A-PC-HSTR-01:SETI"
	h3   = "SR03A-PC-HSTR-01:SETI"
	quad = "SR01A-PC-Q1D-01:SETI"
	bpm  = "SR01C-DI-EBPM-01:SA:X"
	fofb = "SR-CS-FOFB-01:MODE"
)

var (
	ada = run.Person{Name: "ada"}
	bob = run.Person{Name: "bob"}

	// The ring's own limits, with rates that keep no test waiting.
	simLimits = strings.NewReplacer("max_rate = 10", "max_rate = 1e4", "max_rate = 20", "max_rate = 1e4").Replace(sim.Limits())
)

// A rig is a workspace with a real store, gate and drivers, whose puts it records.
type rig struct {
	*testing.T
	ctx     context.Context
	address string
	config  *config.Config
	db      *store.DB
	runs    *run.Runs
	gate    *gate.Gate
	machine *Machine
	runner  *Runner
	others  *channel.Router // the machine as anyone else reaches it
	ioc     *ioc.IOC

	mu     sync.Mutex
	limits string
	puts   []sent
	hooks  map[int]func()
}

type sent struct {
	name  string
	value channel.Value
	at    time.Time
}

type spy struct {
	channel.Driver
	rig *rig
}

func (s spy) Put(ctx context.Context, name string, value channel.Value) (<-chan error, error) {
	at := time.Now()
	answer, err := s.Driver.Put(ctx, name, value)
	if err != nil {
		return nil, err
	}
	s.rig.mu.Lock()
	s.rig.puts = append(s.rig.puts, sent{name, value, at})
	hook := s.rig.hooks[len(s.rig.puts)]
	s.rig.mu.Unlock()
	if hook == nil {
		return answer, nil
	}
	answered := make(chan error, 1)
	answered <- <-answer
	hook()
	return answered, nil
}

func (s spy) Aliases(ctx context.Context, names, candidates []string) (map[string][]string, error) {
	return s.Driver.(channel.Aliaser).Aliases(ctx, names, candidates)
}

func newRig(t *testing.T, address, system, limitsText string, open map[string]channel.Opener) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	r := &rig{T: t, ctx: ctx, address: address, config: new(config.Default()), limits: limitsText, hooks: map[int]func(){}}
	r.config.Dir = t.TempDir()
	r.others = &channel.Router{System: system, Timeout: 20 * time.Second, Openers: open}
	router := &channel.Router{System: system, Timeout: 20 * time.Second, Openers: map[string]channel.Opener{}}
	for scheme, opener := range open {
		router.Openers[scheme] = func() (channel.Driver, error) {
			driver, err := opener()
			return spy{driver, r}, err
		}
	}
	r.machine = &Machine{
		Router: router,
		Limits: func(context.Context) (*limits.Set, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return limits.Parse(r.limits, system)
		},
		Match: func(_ context.Context, pattern string) (names []string, _ error) {
			for line := range strings.Lines(sim.Catalog()) {
				name, _, _ := strings.Cut(line, ",")
				if matched, _ := filepath.Match(pattern, name); matched {
					names = append(names, name)
				}
			}
			return names, nil
		},
		Suggest: func(_ context.Context, _ string, err *fault.Error) *fault.Error { return err },
	}
	r.db, r.runs, r.gate, r.runner = r.process()
	t.Cleanup(func() {
		cancel()
		r.runs.Close()
		_ = errors.Join(router.Close(), r.others.Close())
	})
	return r
}

// process opens the workspace as one more Tandem process would.
func (r *rig) process() (*store.DB, *run.Runs, *gate.Gate, *Runner) {
	db := storetest.Open(r, r.address)
	runs := &run.Runs{DB: db, Dir: r.config.Dir, State: filepath.Join(r.config.Dir, ".tandem"), Lease: time.Minute, Kinds: map[string]run.Func{}}
	g := gate.New(runs, r.config)
	return db, runs, g, Register(runs, g, r.machine)
}

func simRigAt(t *testing.T, address string) *rig {
	ring, err := sim.Open(channel.Setup{})
	if err != nil {
		t.Fatal(err)
	}
	return newRig(t, address, "sim", simLimits, map[string]channel.Opener{"sim": func() (channel.Driver, error) { return ring, nil }})
}

func simRig(t *testing.T) *rig {
	t.Parallel()
	return simRigAt(t, storetest.SQLite(t))
}

func epicsOpeners(getenv func(string) string) map[string]channel.Opener {
	return map[string]channel.Opener{
		"ca":  func() (channel.Driver, error) { return ca.Open(channel.Setup{Getenv: getenv}) },
		"pva": func() (channel.Driver, error) { return pva.Open(channel.Setup{Getenv: getenv}) },
	}
}

func iocRig(t *testing.T, db, limitsText string, options ...ioc.Option) *rig {
	t.Parallel()
	server := ioc.Start(t, db, options...)
	r := newRig(t, storetest.SQLite(t), "epics", limitsText, epicsOpeners(server.Getenv))
	r.ioc = server
	return r
}

func (r *rig) ok(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) from() store.Reader { return r.db.Read(r.ctx) }

func (r *rig) setLimits(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.limits = text
}

// after runs do, in the executor's own time, once the nth put from now has been answered.
func (r *rig) after(n int, do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hooks[len(r.puts)+n] = do
}

func (r *rig) sent() []sent {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.puts)
}

// wrote checks every put so far, given as NAME=VALUE.
func (r *rig) wrote(want ...string) {
	r.Helper()
	got := cells(r.sent(), func(s sent) string { return s.name + "=" + s.value.String() })
	if !slices.Equal(got, want) {
		r.Fatalf("wrote %v\nwant  %v", got, want)
	}
}

// set writes a channel as someone else would. It may be called from any goroutine.
func (r *rig) set(name string, plain any) {
	if n, whole := plain.(int); whole {
		plain = float64(n)
	}
	value, _ := channel.ValueOf(plain)
	value, err := r.others.Resolve(r.ctx, []string{name})[0].Fit(name, value)
	if err == nil {
		var answer <-chan error
		if answer, err = r.others.Put(r.ctx, name, value); err == nil {
			err = <-answer
		}
	}
	if err != nil {
		r.Errorf("setting %s: %v", name, err)
	}
}

func (r *rig) read(name string) channel.Value {
	return r.others.Read(r.ctx, []string{name})[0].Value
}

func (r *rig) reads(name, want string) {
	r.Helper()
	got := r.read(name).String()
	if r.ioc != nil {
		got = r.ioc.Get(name)
	}
	if got != want {
		r.Fatalf("%s reads %s, want %s", name, got, want)
	}
}

// parse takes a whole plan, or just its list of actions.
func (r *rig) parse(text string) *Plan {
	r.Helper()
	if strings.HasPrefix(text, "[") {
		text = "actions: " + text
	}
	p, err := Parse(text)
	r.ok(err)
	return &p
}

// A job is a run that is being driven.
type job struct {
	*rig
	id     string
	driven chan error
}

func (r *rig) submit(subject string, request Request) *job {
	r.Helper()
	created, err := r.runs.Submit(r.ctx, run.Spec{Kind: Kind, By: ada, Subject: subject, Input: request})
	r.ok(err)
	j := &job{r, created.ID, make(chan error, 1)}
	go func() { j.driven <- r.runs.Drive(r.ctx, created.ID) }()
	return j
}

// propose starts a plan that a person has to approve.
func (r *rig) propose(text string) *job {
	r.Helper()
	return r.submit("", Request{Plan: r.parse(text)})
}

// start starts a plan as --approve does.
func (r *rig) start(text string) *job {
	r.Helper()
	return r.submit("", Request{Plan: r.parse(text), ApprovedBy: &ada})
}

func (j *job) await(what string, met func(run.Run) bool) (now run.Run) {
	j.Helper()
	j.ok(j.runs.Until(j.ctx, func(from store.Reader) (_ bool, err error) {
		now, err = run.Get(from, j.id)
		return met(now) || now.State.Ended(), err
	}))
	if !met(now) {
		j.Fatalf("the run ended %s (%v) before it was %s", now.State, now.Error, what)
	}
	return now
}

func (j *job) reaches(state run.State) {
	j.Helper()
	j.await(string(state), func(r run.Run) bool { return r.State == state })
}

// asks waits for the run's question.
func (j *job) asks() (gate.Approval, *Proposal) {
	j.Helper()
	j.reaches(run.Waiting)
	ap, err := gate.Latest(j.from(), j.id, Kind)
	j.ok(err)
	p, err := Shown(ap)
	j.ok(err)
	return ap, p
}

func (j *job) decide(edit gate.Edit) error {
	j.Helper()
	ap, _ := j.asks()
	_, err := j.gate.Decide(j.ctx, ap.ID, bob, gate.Decision{Approve: true, Hash: ap.Hash, Edit: edit})
	return err
}

func (j *job) approve() *job { j.Helper(); j.ok(j.decide(gate.Edit{})); return j }

func (j *job) control(request run.Request) {
	if _, err := j.gate.Control(j.ctx, j.id, request, bob); err != nil {
		j.Errorf("asking to %s: %v", request, err)
	}
}

// ends waits for the end, and checks its state and the words of its error.
func (j *job) ends(state run.State, words ...string) ended {
	j.Helper()
	j.ok(<-j.driven)
	now, err := run.Get(j.from(), j.id)
	j.ok(err)
	if now.State != state {
		j.Fatalf("the run ended %s (%v), want %s", now.State, now.Error, state)
	}
	if now.Error != nil {
		j.says(now.Error.Code+" "+now.Error.Message+" "+now.Error.Hint, words...)
	}
	e := ended{rig: j.rig, Run: now}
	if now.Result != nil {
		j.ok(json.Unmarshal(now.Result, &e.result))
	}
	return e
}

func (r *rig) says(text string, words ...string) {
	r.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			r.Fatalf("%q is missing from: %s", word, text)
		}
	}
}

type ended struct {
	rig *rig
	run.Run
	result Result
}

// left checks the rollback report, given as NAME=STATE.
func (e ended) left(want ...string) ended {
	e.rig.Helper()
	if got := cells(e.Rollback, func(r run.Restoration) string { return r.Channel + "=" + r.State }); !slices.Equal(got, want) {
		e.rig.Fatalf("the rollback is %+v, want %v", e.Rollback, want)
	}
	return e
}

func (e ended) table(name string) [][]string {
	e.rig.Helper()
	text, err := os.ReadFile(filepath.Join(e.rig.config.Dir, "runs", e.ID, name))
	e.rig.ok(err)
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	e.rig.ok(err)
	return rows
}

// column is one column of an artifact, without its header.
func (e ended) column(name string, i int) string {
	e.rig.Helper()
	return strings.Join(cells(e.table(name)[1:], func(row []string) string { return row[i] }), " ")
}

func (r *rig) locked(want int) {
	r.Helper()
	locks, err := Locks(r.from())
	r.ok(err)
	if len(locks) != want {
		r.Fatalf("the locks are %v, want %d", locks, want)
	}
}

func (r *rig) audited(id string) string {
	r.Helper()
	entries, err := gate.Entries(r.from(), gate.AuditFilter{Run: id, Oldest: true})
	r.ok(err)
	return strings.Join(cells(entries, func(e gate.Entry) string { return e.Operator + ":" + e.Action }), " ")
}

// shown is all that an approver reads.
func shown(p *Proposal) string {
	var text []string
	for _, b := range p.Blocks() {
		text = append(append(text, b.Title), b.Lines...)
		if b.Table != nil {
			text = append(text, cells(b.Table.Rows, func(row []string) string { return strings.Join(row, " | ") })...)
		}
	}
	return strings.Join(text, "\n")
}
