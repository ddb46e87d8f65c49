package tango

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tandem/internal/machine/driver/tango/giop"
)

// A pool keeps what is costly to open for as long as it lives.
type pool[K comparable, T interface{ Alive() bool }] struct{ slots sync.Map }

type slot[T any] struct {
	opening chan struct{}
	held    atomic.Pointer[T]
}

// peek never waits.
func (p *pool[K, T]) peek(key K) (item T, ok bool) {
	if s, ok := p.slots.Load(key); ok {
		if held := s.(*slot[T]).held.Load(); held != nil && (*held).Alive() {
			return *held, true
		}
	}
	return item, false
}

// get opens the item if need be, for one caller at a time.
func (p *pool[K, T]) get(ctx context.Context, key K, open func() (T, error)) (item T, err error) {
	if item, ok := p.peek(key); ok {
		return item, nil
	}
	found, _ := p.slots.LoadOrStore(key, &slot[T]{opening: make(chan struct{}, 1)})
	s := found.(*slot[T])
	select {
	case s.opening <- struct{}{}:
		defer func() { <-s.opening }()
	case <-ctx.Done():
		return item, ctx.Err()
	}
	if item, ok := p.peek(key); ok {
		return item, nil
	}
	opened, err := open()
	if err == nil {
		s.held.Store(&opened)
	}
	return opened, err
}

// with runs ask, which must have no effect on the machine, and runs it once more if it
// shows that the device has been restarted.
func with(open func() (*device, error), ask func(*device) error) error {
	for again := true; ; again = false {
		v, err := open()
		if err != nil {
			return err
		}
		if err = ask(v); err == nil || v.Alive() || !again {
			return err
		}
	}
}

func (d *driver) withDevice(ctx context.Context, p place, ask func(*device) error) error {
	return with(func() (*device, error) {
		return d.devices.get(ctx, p, func() (*device, error) { return d.openDevice(ctx, p) })
	}, ask)
}

func (d *driver) openDevice(ctx context.Context, p place) (v *device, err error) {
	reference := giop.Reference{Addresses: []string{p.host}, Key: p.device}
	if !p.direct {
		if reference, err = d.locate(ctx, p); err != nil {
			return nil, err
		}
	}
	v, called, err := d.bind(ctx, reference)
	switch {
	case isException(err, "OBJECT_NOT_EXIST"):
		return nil, fmt.Errorf("the server at %s has no device %s", reference.Addresses[0], p.device)
	case err == nil && !strings.EqualFold(called, p.device):
		return nil, fmt.Errorf("the address of %s leads to another device, %q", p.device, called)
	}
	return v, err
}

// bind reaches an object by the first of its addresses that answers, and asks its name.
func (d *driver) bind(ctx context.Context, reference giop.Reference) (v *device, called string, err error) {
	const mostForwards = 3
	for i, forwards := 0, 0; i < len(reference.Addresses); {
		v, called, err = d.greet(ctx, reference, i)
		if moved, ok := errors.AsType[*giop.Moved](err); ok && forwards < mostForwards {
			reference, i, forwards = moved.To, 0, forwards+1
		} else if i++; err == nil {
			break
		}
	}
	return v, called, err
}

// greet tries one address, leaving the later ones their shares of the time.
func (d *driver) greet(ctx context.Context, reference giop.Reference, i int) (*device, string, error) {
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/time.Duration(len(reference.Addresses)-i))
		defer cancel()
	}
	address := reference.Addresses[i]
	conn, err := d.conns.get(ctx, address, func() (*giop.Conn, error) { return d.dial(ctx, address) })
	if err != nil {
		return nil, "", err
	}
	v := &device{conn: conn, reference: reference, charset: d.charset}
	result, err := v.call(ctx, "_get_name", nil)
	if err != nil {
		return nil, "", err
	}
	return v, result.Text(), result.Err()
}

func (d *driver) dial(ctx context.Context, address string) (*giop.Conn, error) {
	conn, err := giop.Dial(ctx, address, giop.Heartbeat)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		conn.Close()
		return nil, net.ErrClosed
	}
	d.dialled[address] = conn
	return conn, nil
}
