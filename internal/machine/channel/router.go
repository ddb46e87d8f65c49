package channel

import (
	"context"
	"errors"
	"sync"
	"time"

	"tandem/internal/fault"
)

// ReadOnly is the fault of a write through a read-only Router.
var ReadOnly = fault.Define("control.read_only", fault.Refused, "Set control.read_only = false in tandem.toml to allow writes.")

// An Opener starts the driver for one scheme.
type Opener func() (Driver, error)

// A Router is the Driver for full names: it sends each to the driver of its scheme,
// which it opens on first use, and bounds every request by Timeout.
type Router struct {
	System   string // of names without a scheme
	Timeout  time.Duration
	ReadOnly bool
	Openers  map[string]Opener // by scheme

	mu      sync.Mutex
	drivers map[string]Driver
}

func (r *Router) route(name string) (Driver, Address, error) {
	address, err := Parse(name, r.System)
	if err == nil && address.Scheme != "doocs" { // whose servers answer to a * themselves
		err = NeedOne(name)
	}
	if err != nil {
		return nil, address, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if driver := r.drivers[address.Scheme]; driver != nil {
		return driver, address, nil
	}
	open := r.Openers[address.Scheme]
	if open == nil {
		return nil, address, BadName.New("%s: %s:// channels cannot be reached from here", name, address.Scheme)
	}
	driver, err := open()
	if err != nil {
		return nil, address, err
	}
	if r.drivers == nil {
		r.drivers = map[string]Driver{}
	}
	r.drivers[address.Scheme] = driver
	return driver, address, nil
}

// A share is one driver's part of a request.
type share struct {
	names  []string // without their schemes
	places []int    // in the whole request
}

func (r *Router) split(names []string, fail func(place int, err error)) map[Driver]*share {
	shares := map[Driver]*share{}
	for i, name := range names {
		driver, address, err := r.route(name)
		if err != nil {
			fail(i, err)
			continue
		}
		s := shares[driver]
		if s == nil {
			s = &share{names: make([]string, 0, len(names)-i), places: make([]int, 0, len(names)-i)}
			shares[driver] = s
		}
		s.names, s.places = append(s.names, address.Name), append(s.places, i)
	}
	return shares
}

// bound allows a large request a little longer than Timeout: 0.2 ms a name.
func (r *Router) bound(ctx context.Context, names int) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, r.Timeout+time.Duration(names)*200*time.Microsecond)
}

func gather[T any](ctx context.Context, r *Router, names []string, ask func(Driver, context.Context, []string) []T, failed func(error) T) []T {
	failures := map[int]error{}
	shares := r.split(names, func(i int, err error) { failures[i] = err })
	ctx, cancel := r.bound(ctx, len(names))
	defer cancel()
	for driver, s := range shares {
		if len(s.names) == len(names) {
			return ask(driver, ctx, s.names)
		}
	}
	answers := make([]T, len(names))
	for i, err := range failures {
		answers[i] = failed(err)
	}
	var asked sync.WaitGroup
	for driver, s := range shares {
		asked.Go(func() {
			for i, answer := range ask(driver, ctx, s.names) {
				answers[s.places[i]] = answer
			}
		})
	}
	asked.Wait()
	return answers
}

// Read implements Driver.
func (r *Router) Read(ctx context.Context, names []string) []Reading {
	readings := gather(ctx, r, names, Driver.Read, func(err error) Reading { return Failure("", err) })
	for i := range readings {
		readings[i].Channel = names[i]
	}
	return readings
}

// Resolve implements Driver.
func (r *Router) Resolve(ctx context.Context, names []string) []Info {
	return gather(ctx, r, names, Driver.Resolve, func(err error) Info { return Info{Err: fault.From(err)} })
}

// Put implements Driver.
func (r *Router) Put(ctx context.Context, name string, value Value) (<-chan error, error) {
	if r.ReadOnly {
		return nil, ReadOnly.New("%s cannot be written: this workspace is read-only", name)
	}
	driver, address, err := r.route(name)
	if err != nil {
		return nil, err
	}
	return driver.Put(ctx, address.Name, value)
}

// Interrupt implements Interrupter.
func (r *Router) Interrupt(ctx context.Context, name string, value Value) error {
	if r.ReadOnly {
		return ReadOnly.New("%s cannot be written: this workspace is read-only", name)
	}
	driver, address, err := r.route(name)
	if err != nil {
		return err
	}
	return Interrupt(ctx, driver, address.Name, value)
}

// Aliases is Aliaser.Aliases for resolved names of one system. Candidates have no scheme.
func (r *Router) Aliases(ctx context.Context, names, candidates []string) (map[string][]string, error) {
	ctx, cancel := r.bound(ctx, len(names)+len(candidates))
	defer cancel()
	all := map[string][]string{}
	var failed error
	for driver, s := range r.split(names, func(_ int, err error) { failed = err }) {
		if aliaser, ok := driver.(Aliaser); ok {
			found, err := aliaser.Aliases(ctx, s.names, candidates)
			failed = errors.Join(failed, err)
			for canonical, aliases := range found {
				all[canonical] = append(all[canonical], aliases...)
			}
		}
	}
	return all, failed
}

// Watch implements Driver.
func (r *Router) Watch(ctx context.Context, names []string) <-chan Reading {
	out := make(chan Reading, len(names))
	var watching sync.WaitGroup
	for driver, s := range r.split(names, func(i int, err error) { out <- Failure(names[i], err) }) {
		spellings := map[string][]string{}
		var distinct []string
		for i, name := range s.names {
			if spellings[name] == nil {
				distinct = append(distinct, name)
			}
			spellings[name] = append(spellings[name], names[s.places[i]])
		}
		watching.Go(func() {
			for reading := range driver.Watch(ctx, distinct) {
				for _, reading.Channel = range spellings[reading.Channel] {
					select {
					case out <- reading:
					case <-ctx.Done():
					}
				}
			}
		})
	}
	go func() {
		<-ctx.Done()
		watching.Wait()
		close(out)
	}()
	return out
}

// Close closes every driver that was opened.
func (r *Router) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var err error
	for _, driver := range r.drivers {
		err = errors.Join(err, driver.Close())
	}
	r.drivers = nil
	return err
}
