// Package app opens a workspace and connects the parts. It decides nothing itself.
package app

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"tandem/internal/agent"
	"tandem/internal/coding"
	"tandem/internal/coding/worktree"
	"tandem/internal/compute"
	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/llm"
	"tandem/internal/machine/action"
	"tandem/internal/machine/catalog"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/display"
	"tandem/internal/machine/history"
	"tandem/internal/machine/logbook"
	"tandem/internal/machine/plan"
	"tandem/internal/memory"
	"tandem/internal/metrics"
	"tandem/internal/modules"
	"tandem/internal/procedure"
	"tandem/internal/python"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/task"
	"tandem/internal/tools"
	"tandem/internal/upkeep"
	"tandem/internal/watch"
)

// A Kit is the model providers and the drivers that a binary is built with.
type Kit struct {
	Providers map[string]func(llm.Endpoint) llm.Provider
	Drivers   map[string]func(channel.Setup) (channel.Driver, error) // by scheme
	// Lists gives the channels of a catalog's source, by its scheme, as catalog.Options.Lists does.
	Lists map[string]func(ctx context.Context, setup channel.Setup, source string) ([]catalog.Entry, error)
}

// App is an open workspace. Opening it connects to nothing: the store, the drivers and
// the catalog each start when first used.
type App struct {
	Config     *config.Config
	DB         *store.DB
	Runs       *run.Runs
	Gate       *gate.Gate
	Machine    *plan.Machine
	Plans      *plan.Runner
	Loop       *agent.Loop
	Python     *python.Runner
	Modules    *modules.Shelf
	Procedures *procedure.Shelf
	Memory     *memory.Memory
	Tasks      *task.Tasks
	Coding     *coding.Engine
	Watches    *watch.Watches

	// Worker makes this process refuse plans while its limits differ from those in force,
	// instead of putting its own in force.
	Worker bool

	kit     Kit
	logs    *history.Logs
	limits  limitsFile
	catalog catalogIndex

	limitsSeen limitsSeen
}

// Open wires up the workspace that a config describes.
func Open(c *config.Config, kit Kit) (*App, error) {
	state := config.StateDir(c.Dir)
	address := cmp.Or(c.Store.URL, filepath.Join(state, "tandem.db"))
	if scheme, _, isURL := strings.Cut(address, "://"); !isURL {
		address = c.Path(address)
	} else if !store.IsPostgres(address) {
		return nil, store.BadURL.New("store.url cannot be a %s:// URL", scheme)
	}
	db, err := store.Open(address)
	if err != nil {
		return nil, err
	}
	a := &App{Config: c, DB: db, kit: kit}
	if a.logs, err = a.openLogs(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	a.Runs = &run.Runs{DB: db, Dir: c.Dir, State: state, Lease: c.Store.Lease.Duration, Kinds: map[string]run.Kind{}}
	a.Gate = gate.New(a.Runs, c)
	a.Machine = &plan.Machine{Limits: a.LimitsInForce, LimitsNow: a.limitsNow, Match: a.match, Suggest: a.suggest, AddUnits: a.addUnits, Twin: a.twin(),
		Router: a.router(c.Control.System, channel.Setup{StateDir: state, Getenv: os.Getenv, Start: a.startProgram, Python: c.Control.DOOCSPython})}
	a.Plans = plan.Register(a.Runs, a.Gate, a.Machine)
	logbook.Register(a.Runs, a.Gate, c.Logbook)
	display.Register(a.Runs, a.Gate, c, a)
	a.Python = python.Register(a.Runs, a.Gate, c, a.host())
	a.Python.Machine = python.Machine{Expand: a.expand, Read: a.Machine.Router.Read, Catalog: a.Catalog, Position: a.position, History: a.History}
	a.Python.Advisories = a.advisories
	a.Procedures = procedure.Register(a.Runs, a.Gate, c, a.Python)
	a.Machine.Procedures, a.Machine.Position = a.Procedures, a.position
	a.Machine.Knobs = func() (map[string]action.Combined, error) { return plan.ReadKnobs(c.Path(plan.KnobsFile)) }
	compute.Register(a.Runs, a.Gate, c, a.Python)
	a.Modules = modules.Register(a.Runs, a.Gate, c, a.Python)
	a.Memory = memory.Register(a.Runs, a.Gate, c, a.logs)
	a.Loop = &agent.Loop{Runs: a.Runs, Gate: a.Gate, Config: c, Model: a.model, Writable: a.writableInWords, Tools: sync.OnceValue(a.tools), More: a.shelvedTools}
	a.Watches = watch.Register(a.Loop, a)
	if err := a.Loop.CheckBudgets(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	a.Loop.Register()
	metrics.Register(a.Runs)
	upkeep.Register(a.Runs)
	a.rememberErrors()
	a.Tasks = task.Register(a.Loop)
	a.Coding = coding.Register(a.Loop, &worktree.Bench{Config: c, Host: a.host(), Confine: a.Python.Confine})
	return a, nil
}

func (a *App) tools() []agent.Tool {
	changed, snapshots := a.Changes(), a.Snapshots()
	all := []agent.Tool{tools.GetParameter(a.Get), tools.SearchDevice(a.Catalog), tools.ReadLog(a.logs.Sources(), a.readLog),
		tools.ProposePlan(), tools.SaveProcedure(), tools.UndoRun(a.Runs), tools.RestoreSnapshot(a, a.Config.Dir), tools.LaunchDisplay(a.Config.Displays),
		tools.FindChanges(changed), tools.ListAlarms(changed), tools.ReadSnapshots(snapshots), tools.SaveSnapshot(snapshots),
		tools.SearchMemory(a.Memory), tools.ProposeNote(), tools.SystemStatus(a.System), tools.ReadRecords(a.records())}
	if a.Config.Policy.Execute != config.Deny {
		all = append(all, tools.ExecuteCode(), tools.ListScripts(a.Python), tools.RunScript(a.Python), tools.ProposeModule())
	}
	if a.Config.Policy.Job != config.Deny {
		all = append(all, tools.RunJobs(a.Config.Dir)...)
	}
	if a.Config.Policy.Code != config.Deny {
		all = append(all, tools.ChangeCode(a.Config))
	}
	if a.HasHistory() {
		all = append(all, tools.ReadHistory(a.History))
	}
	if a.Config.Logbook.URL != "" {
		all = append(all, tools.PostLogbook(a.DB))
	}
	return append(all, tools.Watch(), tools.ReadWatches(a.Watches, a.DB),
		tools.LoadSkill(a.Config.Path("skills")), tools.SpawnSubagent(agent.Purposes(a.Config)))
}

// shelvedTools are those that depend on the workspace's files as they are now.
func (a *App) shelvedTools() []agent.Tool {
	if a.Config.Policy.Execute == config.Deny {
		return tools.Procedures(a.Procedures)
	}
	return append(tools.Procedures(a.Procedures), tools.Modules(a.Modules)...)
}

// Read settles what time has decided, such as expiry and lapsed leases, and returns a view of the store.
func (a *App) Read(ctx context.Context) store.Reader {
	_ = a.Runs.Sweep(ctx) // a store that is full or locked can still be read
	return a.DB.Read(ctx)
}

// Close waits for the runs that are executing here, and ends every connection.
func (a *App) Close() error {
	a.Runs.Close()
	return errors.Join(a.Machine.Router.Close(), a.catalog.close(), a.Memory.Close(), a.DB.Close())
}
