package plan

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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
	active  atomic.Pointer[run.Active] // the latest to execute

	mu     sync.Mutex
	limits string
	puts   []sent
	hooks  map[int]func()
	onGet  func(names []string)
}

type sent struct {
	name  string
	value channel.Value
	at    time.Time
}

func (s sent) String() string { return s.name + "=" + s.value.String() }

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

func (s spy) Read(ctx context.Context, names []string) []channel.Reading {
	s.rig.mu.Lock()
	hook := s.rig.onGet
	s.rig.mu.Unlock()
	if hook != nil {
		hook(names)
	}
	return s.Driver.Read(ctx, names)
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
	parsed := map[string]*limits.Set{}
	load := func(context.Context) (_ *limits.Set, err error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if parsed[r.limits] == nil {
			parsed[r.limits], err = limits.Parse(r.limits, system)
		}
		return parsed[r.limits], err
	}
	r.machine = &Machine{
		Router:    router,
		Limits:    load,
		LimitsNow: load,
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
	r.db = storetest.Open(t, address)
	r.runs = &run.Runs{DB: r.db, Dir: r.config.Dir, State: filepath.Join(r.config.Dir, ".tandem"), Lease: time.Minute, Kinds: map[string]run.Kind{}}
	r.gate = gate.New(r.runs, r.config)
	r.runner = Register(r.runs, r.gate, r.machine)
	r.runs.Kinds[Kind] = run.Kind{Run: func(ctx context.Context, a *run.Active) error {
		r.active.Store(a)
		return r.runner.run(ctx, a)
	}}
	t.Cleanup(func() {
		cancel()
		r.runs.Close()
		_ = errors.Join(router.Close(), r.others.Close())
	})
	return r
}

// elsewhere is the gate of another workspace on the same store.
func (r *rig) elsewhere() *gate.Gate {
	return gate.New(&run.Runs{DB: storetest.Open(r, r.address), State: r.TempDir()}, r.config)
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

func cells[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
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

// onRead runs do just before the nth read of a channel from now.
func (r *rig) onRead(name string, n int32, do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var reads atomic.Int32
	r.onGet = func(names []string) {
		if slices.Contains(names, name) && reads.Add(1) == n {
			do()
		}
	}
}

func (r *rig) sent() []sent {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.puts)
}

// wrote checks every put so far, given as NAME=VALUE.
func (r *rig) wrote(want ...string) {
	r.Helper()
	got := cells(r.sent(), sent.String)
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

// eventually waits until a channel shows a value.
func (r *rig) eventually(name, want string) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	for reading := range r.others.Watch(ctx, []string{name}) {
		if reading.Value.String() == want {
			return
		}
	}
	r.Errorf("%s never read %s", name, want)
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
