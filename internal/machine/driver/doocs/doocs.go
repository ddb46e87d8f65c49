// Package doocs is the driver for DOOCS, whose protocol is not public. It runs the site's
// own Python module in two child processes, so that ending a stuck read never loses a write.
package doocs

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// NoBridge is the fault of a DOOCS module that cannot be run.
var NoBridge = fault.Define("doocs.no_bridge", fault.Failed, "Set control.doocs_python in tandem.toml to a Python that can import pydoocs or doocs4py.")

type driver struct {
	reader, writer *keeper
	end            context.CancelCauseFunc
	known          sync.Map // channel.Info by name, from the latest reading
}

// Open returns the driver. It starts nothing until it is asked to read.
func Open(setup channel.Setup) (channel.Driver, error) { return open(setup, usualTiming) }

func open(setup channel.Setup, t timing) (channel.Driver, error) {
	if setup.Start == nil {
		return nil, channel.Unreachable.New("DOOCS needs a Python process, and none can be started from here")
	}
	setup.Python = cmp.Or(setup.Python, "python3")
	life, end := context.WithCancelCause(context.Background())
	return &driver{reader: &keeper{life: life, setup: setup, timing: t}, writer: &keeper{life: life, setup: setup, timing: t}, end: end}, nil
}

func (d *driver) Close() error {
	d.end(errors.New("the driver was closed"))
	for _, k := range []*keeper{d.reader, d.writer} {
		if b := k.peek(); b != nil {
			<-b.gone
		}
	}
	return nil
}

// checkName admits only what names one property: with a wildcard, a write reaches every match.
func checkName(name string) error {
	parts := strings.Split(name, "/")
	if len(parts) != 4 || slices.Contains(parts, "") {
		return channel.BadName.New("%s is not of the form FACILITY/DEVICE/LOCATION/PROPERTY", name)
	}
	if rest := strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.+-/"); rest != "" {
		return channel.BadName.New("%s has %.1q, but a DOOCS name may hold only letters, digits and _ . + -", name, rest)
	}
	return nil
}

func (d *driver) Read(ctx context.Context, names []string) []channel.Reading {
	readings, _ := d.read(ctx, names)
	return readings
}

func (d *driver) Resolve(ctx context.Context, names []string) []channel.Info {
	_, infos := d.read(ctx, names)
	return infos
}

func (d *driver) read(ctx context.Context, names []string) ([]channel.Reading, []channel.Info) {
	var wanted []string
	for _, name := range names {
		if checkName(name) == nil {
			wanted = append(wanted, name)
		}
	}
	answers, unstarted := d.ask(ctx, wanted)
	readings, infos := make([]channel.Reading, len(names)), make([]channel.Info, len(names))
	for i, name := range names {
		err := checkName(name)
		switch a, answered := answers[name]; {
		case err != nil:
		case unstarted != nil && ctx.Err() != nil:
			err = channel.Unreachable.New("%s cannot be reached: %w", name, unstarted).WithHint("Try again, or raise control.timeout.")
		case unstarted != nil:
			err = NoBridge.New("%s cannot be reached: %w", name, unstarted)
		case !answered || a.Late:
			err = channel.Unreachable.New("%s did not answer in time", name)
		case a.lost != nil:
			err = channel.Unreachable.New("%s could not be read: %v", name, a.lost)
		case a.Error != "":
			err = channel.Unreachable.New("%s could not be read: %s", name, oneLine(a.Error))
		default:
			readings[i] = channel.Reading{Channel: name, Value: a.value(a.Type), Severity: channel.NoAlarm}
			if a.Microseconds > 0 {
				readings[i].Time = time.UnixMicro(a.Microseconds)
			}
			infos[i] = describe(a.Type, readings[i].Value)
			// If some server ignores letter case, another spelling must not slip past limits and locks.
			infos[i].Canonical = strings.ToUpper(name)
			d.known.Store(name, infos[i])
		}
		if err != nil {
			readings[i] = channel.Failure(name, err)
			infos[i].Err = readings[i].Err
		}
	}
	return readings, infos
}

// ask returns the answers that came in time. Its error is that of a bridge that is not running.
func (d *driver) ask(ctx context.Context, names []string) (map[string]answer, error) {
	if len(names) == 0 {
		return nil, nil
	}
	// A read connects a channel, so the bridge for writes must be up by its end too.
	reader, writer := d.reader.get(), d.writer.get()
	if err := cmp.Or(reader.await(ctx), writer.await(ctx)); err != nil {
		return nil, err
	}
	type named struct {
		name string
		answer
	}
	patience := d.reader.timing.read + time.Duration(len(names))*time.Millisecond
	by := time.Now().Add(patience)
	if sooner, ok := ctx.Deadline(); ok && sooner.Before(by) {
		by = sooner
	}
	arrivals, unsent := make(chan named, len(names)), make(chan error, 1)
	go func() {
		if err := reader.send(request{Names: names, By: epoch(by)}, patience, func(i int, a answer) { arrivals <- named{names[i], a} }); err != nil {
			unsent <- err
		}
	}()
	answers := make(map[string]answer, len(names))
	for range names {
		select {
		case a := <-arrivals:
			answers[a.name] = a.answer
		case err := <-unsent:
			for _, name := range names {
				answers[name] = answer{lost: err}
			}
			return answers, nil
		case <-ctx.Done():
			return answers, nil
		}
	}
	return answers, nil
}

func (d *driver) Put(ctx context.Context, name string, value channel.Value) (<-chan error, error) {
	found, known := d.known.Load(name)
	b := d.writer.peek()
	if !known || b == nil || !b.isReady() {
		return nil, channel.Unreachable.New("%s was not written: it is not connected", name)
	}
	info := found.(channel.Info)
	if info.Obstacle != "" {
		return nil, channel.PutFailed.New("%s was not written: %s", name, info.Obstacle)
	}
	fitted, err := info.Fit(name, value) // the type may have changed since the value was fitted
	if err != nil {
		return nil, err
	}
	done, t := make(chan error, 1), d.writer.timing
	defer b.limit(t.begin, "handing over a write")()
	if err = ctx.Err(); err == nil {
		r := request{Names: []string{name}, By: epoch(time.Now().Add(t.begin)), Value: python(info, fitted)}
		err = b.send(r, t.put, func(_ int, a answer) { done <- putFault(name, a) })
	}
	if err != nil {
		return nil, channel.Unreachable.New("%s was not written: %v", name, err)
	}
	return done, nil
}

func putFault(name string, a answer) error {
	switch {
	case a.lost != nil:
		return channel.Unanswered.New("the write to %s was not answered: %v", name, a.lost)
	case a.Late:
		return channel.PutFailed.New("%s was not written: the bridge could not begin the write in time", name).
			WithHint("Check whether an earlier write hangs, or this computer is overloaded.")
	case a.Error == "":
		return nil
	case isRefusal(a.Error):
		return channel.PutFailed.New("the write to %s was refused: %s", name, oneLine(a.Error))
	}
	return channel.Unanswered.New("the write to %s got no clear answer: %s", name, oneLine(a.Error))
}

func (d *driver) Watch(ctx context.Context, names []string) <-chan channel.Reading {
	return channel.Poll(ctx, d, names, path.Dir)
}
