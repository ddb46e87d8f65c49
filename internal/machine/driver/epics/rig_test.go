package epics_test

import (
	"context"
	"errors"
	"flag"
	"strings"
	"testing"
	"time"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/ca"
	"tandem/internal/machine/driver/pva"
	"tandem/internal/testenv/ioc"
)

type protocol struct {
	name    string
	prefix  string
	open    func(channel.Setup) (channel.Driver, error)
	options []ioc.Option
}

var protocols = []protocol{
	{"ca", "EPICS_CA_", ca.Open, nil},
	{"pva", "EPICS_PVA_", pva.Open, []ioc.Option{ioc.PVA()}},
}

func eachProtocol(t *testing.T, test func(*testing.T, protocol)) {
	t.Parallel()
	for _, p := range protocols {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

// A rig is a real IOC and a driver for it.
type rig struct {
	*testing.T
	protocol
	ioc    *ioc.IOC
	driver channel.Driver
}

func (p protocol) start(t *testing.T, db string, options ...ioc.Option) *rig {
	server := ioc.Start(t, db, append(options, p.options...)...)
	return (&rig{T: t, protocol: p, ioc: server}).with(nil)
}

// with opens another driver, with some variables changed. Their names lack the prefix.
func (r rig) with(changes map[string]string) *rig {
	driver, err := r.open(channel.Setup{Getenv: func(name string) string {
		if value, ok := changes[strings.TrimPrefix(name, r.prefix)]; ok {
			return value
		}
		return r.ioc.Getenv(name)
	}})
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { driver.Close() })
	r.driver = driver
	return &r
}

func (r rig) run(name string, test func(*rig)) {
	r.Run(name, func(t *testing.T) {
		r.T = t
		test(&r)
	})
}

func (r *rig) tcpAddress() string { return "127.0.0.1:" + r.ioc.Getenv(r.prefix+"SERVER_PORT") }

func (r *rig) udpAddress() string {
	if r.name == "pva" {
		return "127.0.0.1:" + r.ioc.Getenv("EPICS_PVA_BROADCAST_PORT")
	}
	return r.tcpAddress()
}

func (r *rig) within(limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), limit)
	r.Cleanup(cancel)
	return ctx
}

func (r *rig) patiently() context.Context { return r.within(30 * time.Second) }

func (r *rig) read(name string) channel.Reading {
	r.Helper()
	reading := r.driver.Read(r.patiently(), []string{name})[0]
	if reading.Err != nil {
		r.Fatal(reading.Err)
	}
	return reading
}

func (r *rig) resolve(name string) channel.Info {
	r.Helper()
	info := r.driver.Resolve(r.patiently(), []string{name})[0]
	if info.Err != nil {
		r.Fatal(info.Err)
	}
	return info
}

func (r *rig) send(name string, value channel.Value) <-chan error {
	r.Helper()
	done, err := r.driver.Put(r.patiently(), name, value)
	if err != nil {
		r.Fatal(err)
	}
	return done
}

func receive[T any](r *rig, from <-chan T) T {
	r.Helper()
	select {
	case value := <-from:
		return value
	case <-r.patiently().Done():
		r.Fatal("nothing came")
		panic("unreachable")
	}
}

// write takes the steps that a plan does, and returns what stopped it.
func (r *rig) write(name string, value channel.Value) error {
	r.Helper()
	info := r.resolve(name)
	if info.Obstacle != "" {
		return errors.New(info.Obstacle)
	}
	fitted, err := info.Fit(name, value)
	if err != nil {
		return err
	}
	return receive(r, r.send(name, fitted))
}

// writes checks a write with caget and with the driver.
func (r *rig) writes(name string, value channel.Value, caget string) {
	r.Helper()
	if err := r.write(name, value); err != nil {
		r.Fatalf("%s = %s: %v", name, value, err)
	}
	r.holds(name, caget)
	if got := r.read(name).Value; !got.Equal(value) {
		r.Errorf("%s reads %s after %s was written", name, got, value)
	}
}

func (r *rig) refuses(name string, value channel.Value, why string) {
	r.Helper()
	before := r.read(name).Value
	if err := r.write(name, value); err == nil || !strings.Contains(err.Error(), why) {
		r.Errorf("%s = %s: got %v, want a refusal with %q", name, value, err, why)
	}
	if after := r.read(name).Value; !after.Equal(before) {
		r.Errorf("%s went from %s to %s", name, before, after)
	}
}

func (r *rig) holds(name, want string) {
	r.Helper()
	if got := r.ioc.Get(name); got != want {
		r.Errorf("caget %s = %q, want %q", name, got, want)
	}
}

// These tests mostly wait on servers, so more may run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}
