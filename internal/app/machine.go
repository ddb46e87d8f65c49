package app

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/history"
	"tandem/internal/machine/twin"
	"tandem/internal/sandbox"
	"tandem/internal/scenario"
	"tandem/internal/userfile"
)

// Bounds on one request.
const (
	mostRead     = 500_000
	mostArchived = 500
)

// NoArchiver is the fault of asking for history where no archiver is configured.
var NoArchiver = fault.Define("history.no_archiver", fault.Invalid, "Set archiver.url in tandem.toml: see docs/history.md.")

func (a *App) router(system string, setup channel.Setup) *channel.Router {
	r := &channel.Router{System: system, Timeout: a.Config.Control.Timeout.Duration, ReadOnly: a.Config.Control.ReadOnly, Openers: map[string]channel.Opener{}}
	setup.Charset = userfile.Charset(a.Config.Control.Charset)
	for scheme, open := range a.kit.Drivers {
		r.Openers[scheme] = func() (channel.Driver, error) { return open(setup) }
	}
	return r
}

// host starts configured programs, once the audit log has them.
func (a *App) host() sandbox.Host {
	return sandbox.Host{Audit: func(ctx context.Context, argv []string) error {
		shown := make([]string, len(argv))
		for i, argument := range argv {
			if shown[i] = argument; strings.Contains(argument, "\n") { // a whole script
				shown[i] = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(argument)))
			}
		}
		return a.itself().Record(ctx, "program.started", argv[0], map[string]any{"argv": shown})
	}}
}

// startProgram runs a driver's helper on the host.
func (a *App) startProgram(ctx context.Context, argv []string) (channel.Program, error) {
	process, err := a.host().Start(ctx, sandbox.Command{Argv: argv, Dir: a.Config.Dir})
	if err != nil {
		return nil, err
	}
	return process, nil
}

func (a *App) expand(ctx context.Context, names []string) ([]string, error) {
	names, err := a.Machine.Expand(ctx, names)
	if err == nil && (len(names) == 0 || len(names) > mostRead) {
		err = fault.Usage.New("name from 1 to %d channels", mostRead)
	}
	return names, err
}

// Get reads channels and patterns afresh.
func (a *App) Get(ctx context.Context, names []string) ([]channel.Reading, error) {
	names, err := a.expand(ctx, names)
	if err != nil {
		return nil, err
	}
	readings := a.Machine.Router.Read(ctx, names)
	a.addUnits(ctx, readings)
	for i, suggested := 0, 0; i < len(readings) && suggested < 10; i++ {
		if r := &readings[i]; r.Err != nil {
			r.Err, suggested = a.suggest(ctx, r.Channel, r.Err), suggested+1
		}
	}
	return readings, nil
}

// Watch sends the present reading of each channel, and then its changes, with the units that Get gives them.
func (a *App) Watch(ctx context.Context, names []string) <-chan channel.Reading {
	readings, units, noteReconnection := a.Machine.Router.Watch(ctx, names), a.unitsOf(ctx, names), a.reconnections(ctx)
	out := make(chan channel.Reading, cap(readings))
	go func() {
		defer close(out)
		for r := range readings {
			noteReconnection(r)
			r.Units = units(r)
			select {
			case out <- r:
			case <-ctx.Done():
			}
		}
	}()
	return out
}

// Describe gives each channel's type and whether it can be written.
func (a *App) Describe(ctx context.Context, names []string) ([]channel.Info, error) {
	if len(names) > mostRead {
		return nil, fault.Usage.New("name at most %d channels", mostRead)
	}
	return a.Machine.Router.Resolve(ctx, names), nil
}

// twin is where plans are rehearsed. It has no way to the live machine: the simulator's is a copy
// in memory, and any other has only the drivers of its own system, with only its own addresses.
func (a *App) twin() *twin.Twin {
	c := a.Config.Twin
	if c.System == "" {
		return nil
	}
	stand := &twin.Twin{Name: "the simulator", Settle: c.Settle.Duration}
	if c.System == "sim" {
		c.Beam = cmp.Or(c.Beam, sim.BeamCurrent)
		stand.Open = func(context.Context) (*channel.Router, error) {
			return &channel.Router{System: "sim", Timeout: a.Config.Control.Timeout.Duration,
				Openers: map[string]channel.Opener{"sim": func() (channel.Driver, error) { return sim.Copy(a.Runs.State) }}}, nil
		}
	} else {
		stand.Name, stand.Reserve = "the virtual accelerator", a.reserveTwin
		env := map[string]string{"EPICS_CA_AUTO_ADDR_LIST": "NO", "EPICS_PVA_AUTO_ADDR_LIST": "NO"}
		maps.Copy(env, c.Env)
		stand.Open = func(ctx context.Context) (*channel.Router, error) {
			r := a.router(c.System, channel.Setup{Getenv: func(name string) string { return env[name] }})
			maps.DeleteFunc(r.Openers, func(scheme string, _ channel.Opener) bool {
				return channel.Address{Scheme: scheme}.System() != c.System
			})
			if err := r.Read(ctx, []string{c.Marker})[0].Err; err != nil {
				_ = r.Close()
				return nil, fmt.Errorf("twin.marker cannot be read, so those addresses may not be the twin's: %w", err)
			}
			return r, nil
		}
	}
	if c.Beam != "" {
		stand.Beam = &channel.Condition{Channel: c.Beam, Above: &c.BeamAbove}
	}
	return stand
}

// reserveTwin has rehearsals take turns: those of this workspace by a file, and those of other hosts through the store.
func (a *App) reserveTwin(ctx context.Context) (release func(), err error) {
	if err := os.MkdirAll(a.Runs.State, 0o770); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(a.Runs.State, "twin.lock"), flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	releaseShared, err := a.DB.Hold(ctx, "twin")
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return func() {
		releaseShared()
		_ = lock.Close()
	}, nil
}

func (a *App) openLogs() (*history.Logs, error) {
	tables := map[string]config.Log{}
	if a.Config.Control.System == "sim" {
		tables["ring"] = config.Log{Type: "jsonl", Path: sim.LogPath(config.StateDir(a.Config.Dir))}
	}
	if url := a.Config.Logbook.URL; url != "" {
		tables["logbook"] = config.Log{Type: "olog", URL: url}
	}
	maps.Copy(tables, a.Config.Logs)
	return history.NewLogs(a.Config.Dir, tables)
}

func (a *App) readLog(ctx context.Context, query history.Query) ([]history.Entry, bool, error) {
	if a.Config.Control.System == "sim" {
		a.Machine.Router.Read(ctx, []string{sim.BeamCurrent}) // the ring starts its log, and notes a trip, when it is read
	}
	return a.logs.Read(ctx, query)
}

// archived expands names, and also gives them as the archiver knows them: without their schemes.
func (a *App) archived(ctx context.Context, names []string) (archiver archive, full, bare []string, err error) {
	switch {
	case a.Config.Archiver.URL != "":
		archiver = history.Archiver{URL: a.Config.Archiver.URL}
	case a.hasStagedRing():
		archiver = scenario.Archive{StateDir: a.Runs.State}
	default:
		return nil, nil, nil, NoArchiver.New("this workspace has no archiver")
	}
	full, err = a.expand(ctx, names)
	for i := 0; i < len(full) && err == nil; i++ {
		var address channel.Address
		address, err = channel.Parse(full[i], a.Config.Control.System)
		bare = append(bare, address.Name)
	}
	return archiver, full, bare, err
}

// History reads archived samples.
func (a *App) History(ctx context.Context, span history.Span) ([]history.Series, error) {
	archiver, _, names, err := a.archived(ctx, span.Channels)
	if err != nil {
		return nil, err
	}
	if len(names) > mostArchived {
		return nil, fault.Usage.New("that is %d channels; history takes at most %d at a time", len(names), mostArchived)
	}
	span.Channels = names
	return archiver.ReadAll(ctx, span)
}

// Archived gives the values that channels and patterns had at a past time.
func (a *App) Archived(ctx context.Context, names []string, at time.Time) ([]channel.Reading, error) {
	archiver, full, bare, err := a.archived(ctx, names)
	if err != nil {
		return nil, err
	}
	readings, err := archiver.At(ctx, bare, at)
	for i := range readings {
		readings[i].Channel = full[i]
	}
	return readings, err
}
