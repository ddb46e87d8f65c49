// Package tango is the driver for TANGO, from version 7 on. It speaks tango.idl over
// GIOP, with one connection to each server. Only Put changes a device.
package tango

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/tango/giop"
)

// shelfLife is how long Read trusts units, labels and aliases. Values are never kept.
const shelfLife = 2 * time.Second

type driver struct {
	tangoHost string
	charset   channel.Charset          // of units, labels and descriptions
	conns     pool[string, *giop.Conn] // by address
	databases pool[string, *device]    // by place.host
	devices   pool[place, *device]

	mu      sync.Mutex
	aliases map[name]alias
	dialled map[string]*giop.Conn
	closed  bool
}

// Open returns the driver. It connects to nothing until it is asked to.
func Open(setup channel.Setup) (channel.Driver, error) {
	d := newDriver(setup.Getenv)
	d.charset = setup.Charset
	return d, nil
}

func newDriver(getenv func(string) string) *driver {
	host := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(getenv("TANGO_HOST"))), "tango://")
	return &driver{tangoHost: host, aliases: map[name]alias{}, dialled: map[string]*giop.Conn{}}
}

func (d *driver) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	for _, conn := range d.dialled {
		conn.Close()
	}
	return nil
}

// An item is one attribute or command within one call, and what is found out about it.
type item struct {
	name    name // in full
	member  *member
	reading channel.Reading
	info    channel.Info
	prefix  string
	root    *item // for a forwarded attribute
	err     error
}

// gather describes the named channels, and has finish do the rest for each device's. Devices
// are asked at the same time, and an attribute that is named twice is asked for once.
func (d *driver) gather(ctx context.Context, names []string, age time.Duration, finish func(*device, []*item) error) []*item {
	items := make([]*item, len(names))
	// A full name must not wait for the database on an alias's account, so each alias's
	// device is a group of its own.
	groups := map[name][]*item{}
	distinct := make(map[name]*item, len(names))
	for i, text := range names {
		n, err := parseName(text)
		if items[i] = distinct[n]; items[i] != nil {
			continue
		}
		if items[i] = (&item{name: n, err: err}); err == nil {
			group := name{place: n.place}
			if n.device == "" {
				group = n
			}
			distinct[n], groups[group] = items[i], append(groups[group], items[i])
		}
	}
	var asking sync.WaitGroup
	left := len(groups)
	for _, group := range groups {
		if left--; left == 0 {
			d.ask(ctx, group, age, finish)
		} else {
			asking.Go(func() { d.ask(ctx, group, age, finish) })
		}
	}
	asking.Wait()
	return items
}

func (d *driver) ask(ctx context.Context, group []*item, age time.Duration, finish func(*device, []*item) error) {
	var err error
	for i := 0; i < len(group) && err == nil; i++ {
		if group[i].name, err = d.expand(ctx, group[i].name, age); err == nil && group[i].name.place != group[0].name.place {
			err = errors.New("its device's alias has just been given to another device")
		}
	}
	if err == nil {
		err = d.withDevice(ctx, group[0].name.place, func(v *device) error {
			if err := v.describe(ctx, group, age); err != nil {
				return err
			}
			return finish(v, group)
		})
	}
	if err != nil {
		for _, it := range group {
			it.err = err
		}
	}
}

func (d *driver) Read(ctx context.Context, names []string) []channel.Reading {
	readings := make([]channel.Reading, len(names))
	for i, it := range d.gather(ctx, names, shelfLife, func(v *device, items []*item) error { return v.read(ctx, items) }) {
		if readings[i] = it.reading; it.err != nil {
			readings[i] = channel.Failure("", readFault(names[i], it.err))
		}
		readings[i].Channel = names[i]
	}
	return readings
}

// Watch polls, since a device sends events only where it has been set up to.
func (d *driver) Watch(ctx context.Context, names []string) <-chan channel.Reading {
	return channel.Poll(ctx, d, names, func(text string) string {
		if n, err := parseName(text); err == nil && n.device != "" {
			return n.host + "/" + n.device
		}
		return text
	})
}

func (d *driver) Put(ctx context.Context, text string, value channel.Value) (<-chan error, error) {
	n, err := parseName(text)
	if err != nil {
		return nil, err
	}
	if n.isAlias() {
		d.mu.Lock()
		known := d.aliases[n]
		d.mu.Unlock()
		if n = known.target; known.resolved != (name{}) && known.resolved != n {
			return nil, channel.PutFailed.New("%s was not written: it stood for %s when it was checked, and now stands for %s", text, known.resolved.path(), n.path())
		}
	}
	var m *member
	v, connected := d.devices.peek(n.place)
	if connected {
		m = v.known(n.member)
	}
	if m == nil {
		return nil, channel.Unreachable.New("%s was not written: it is not connected", text)
	}
	if m.info.Obstacle != "" {
		return nil, channel.PutFailed.New("%s was not written: %s", text, m.info.Obstacle)
	}
	// The device may have changed the type or the labels since the value was fitted.
	fitted, err := m.info.Fit(text, value)
	if err != nil {
		return nil, err
	}
	if value.Kind == channel.KindEnum && value.Text != "" && value.Text != fitted.Text {
		return nil, channel.Unfit.New("%s was not written: its state %v is now %q, not %q", text, value.Number, fitted.Text, value.Text)
	}
	operation, encode := "write_attributes_4", m.writeAttribute
	if m.info.Command {
		operation, encode = "command_inout_4", m.writeCommand
	}
	done := make(chan error, 1)
	err = v.conn.Send(ctx, v.reference.Key, operation, func(e *giop.Encoder) { encode(e, fitted) },
		func(_ *giop.Decoder, err error) { done <- putFault(text, err) })
	switch {
	case errors.Is(err, giop.ErrAlphabet):
		return nil, channel.Unfit.New("%s was not written: %w", text, err)
	case err != nil:
		return nil, channel.Unreachable.New("%s was not written: %w", text, err)
	}
	return done, nil
}
