package epics

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"tandem/internal/machine/channel"
)

const (
	receiveSize = 64 << 10
	dialTimeout = 5 * time.Second
	// pvAccess servers hang up on a client that has been quiet for 40 s.
	longestQuiet = 15 * time.Second
)

// A circuit is the one TCP connection to a server. It is never reopened: the next search makes another.
type circuit struct {
	client  *Client
	address netip.AddrPort
	server  string // the address, as readings carry it
	hangUp  context.CancelFunc
	wake    chan struct{} // out has something
	turn    chan struct{} // held while writing; guards spare
	spare   []byte
	heard   atomic.Bool
	conn    *net.TCPConn // set before the circuit is ready

	// Guarded by the client's lock.
	session Session
	out     []byte
	dirty   bool
	ready   bool
	early   []*pv // attached before it was ready
	dead    error

	refusals refusals
}

func (c *Client) circuitTo(address netip.AddrPort) *circuit {
	k := c.circuits[address]
	if k == nil {
		ctx, cancel := context.WithCancel(c.life)
		k = &circuit{client: c, address: address, server: address.String(), hangUp: cancel, wake: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
		c.circuits[address] = k
		c.running.Go(func() { k.fail(k.serve(ctx)) })
	}
	return k
}

// use returns the session, and has whatever it says sent when the lock is released.
func (k *circuit) use() Session {
	if !k.dirty {
		k.dirty, k.client.dirty = true, append(k.client.dirty, k)
	}
	return k.session
}

// largestKeptBuffer holds a camera's usual frame, so that the next one needs no new buffer.
const largestKeptBuffer = 16 << 20

func (k *circuit) serve(ctx context.Context) error {
	c := k.client
	conn, err := (&net.Dialer{Timeout: dialTimeout}).DialTCP(ctx, "tcp4", netip.AddrPort{}, k.address)
	if err != nil {
		return err
	}
	k.conn = conn
	// What is unsent when a circuit ends must not trickle out later. At worst the default stays.
	_ = conn.SetLinger(0)
	c.running.Go(func() { k.keepAlive(ctx) })
	c.running.Go(func() { k.transmit(ctx) })
	c.mu.Lock()
	k.session = c.protocol.Connect(&k.out, k)
	k.use()
	c.unlock()

	buffer := make([]byte, 0, receiveSize)
	for {
		if len(buffer) == cap(buffer) {
			buffer = slices.Grow(buffer, len(buffer))
		}
		n, err := conn.Read(buffer[len(buffer):cap(buffer)])
		if err != nil {
			return err
		}
		k.heard.Store(true)
		buffer = buffer[:len(buffer)+n]
		used := 0
		c.mu.Lock()
		if err = k.dead; err == nil {
			used, err = k.use().Receive(buffer)
		}
		c.unlock()
		switch {
		case err != nil:
			return err
		case used == len(buffer) && cap(buffer) > largestKeptBuffer:
			buffer = make([]byte, 0, receiveSize)
		case used > 0:
			buffer = append(buffer[:0], buffer[used:]...)
		}
	}
}

// keepAlive ends a circuit whose server has left an echo unanswered for half of the silence allowed.
func (k *circuit) keepAlive(ctx context.Context) {
	defer k.conn.Close()
	patience := k.client.env.silence / 2
	period := min(patience, longestQuiet)
	for silent := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			if k.client.life.Err() != nil {
				_ = k.conn.SetLinger(-1) // an IOC logs a reset, and a write that Put has reported as sent should arrive
			}
			return
		case <-time.After(period):
		}
		if silent += period; k.heard.Swap(false) {
			silent = 0
		}
		if silent >= patience {
			k.fail(fmt.Errorf("it has not answered for %v", silent))
			continue
		}
		k.client.mu.Lock()
		if k.ready {
			k.use().Echo()
		}
		k.client.unlock()
	}
}

// transmit writes in the background, so that no caller waits on a server that is not reading.
func (k *circuit) transmit(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-k.wake:
		}
		k.turn <- struct{}{}
		k.client.mu.Lock()
		batch := k.takeOut()
		k.client.unlock()
		_ = k.write(batch, time.Time{}) // a failure ends the circuit, which tells everyone
		k.endTurn()
	}
}

// sendAtOnce spares a small batch the hand-over to transmit, if the socket takes it within a moment. It needs the lock.
func (k *circuit) sendAtOnce() {
	if len(k.out) == 0 || len(k.out) > 4<<10 || k.dead != nil {
		return
	}
	select {
	case k.turn <- struct{}{}:
		defer k.endTurn()
	default:
		return
	}
	if k.conn.SetWriteDeadline(time.Now().Add(time.Millisecond)) == nil {
		n, _ := k.conn.Write(k.out) // transmit gets the rest, and meets the same failure
		k.out = append(k.out[:0], k.out[n:]...)
	}
}

// takeOut needs both the turn and the lock.
func (k *circuit) takeOut() []byte {
	batch := k.out
	k.out, k.spare = k.spare[:0], nil
	return batch
}

func (k *circuit) write(batch []byte, deadline time.Time) error {
	if cap(batch) <= 16*receiveSize {
		k.spare = batch
	}
	if len(batch) == 0 {
		return nil
	}
	err := k.conn.SetWriteDeadline(deadline)
	if err == nil {
		_, err = k.conn.Write(batch)
	}
	if err != nil {
		_ = k.conn.Close() // at once, so that no later bytes can complete a message that was cut
		k.fail(err)
	}
	return err
}

func (k *circuit) fail(err error) {
	k.client.mu.Lock()
	defer k.client.unlock()
	k.drop(fmt.Errorf("the connection to %s failed: %w", k.address, err))
}

func (k *circuit) drop(why error) {
	if k.dead != nil {
		return
	}
	k.dead, k.ready = why, false
	k.hangUp()
	delete(k.client.circuits, k.address)
	var lost []*pv
	for _, p := range k.client.byID {
		if p.circuit == k {
			lost = append(lost, p)
		}
	}
	k.client.detach(why, lost...)
}

// detach takes channels off their circuit. All are off before anyone is told, since that starts new requests.
func (c *Client) detach(why error, lost ...*pv) {
	var over []*request
	for _, p := range lost {
		p.circuit, p.created, p.trouble, p.units = nil, false, why, nil
		p.answerPut(why, true)
		for _, r := range p.requests {
			delete(c.sent, r.id)
			if r.id = 0; r.update != nil || p.probe {
				over = append(over, r)
			}
		}
		if !p.probe {
			c.searchLater(p)
		}
	}
	for _, r := range over {
		c.finish(r, c.unanswered(r.pv))
	}
}

func (k *circuit) attach(p *pv) {
	if p.circuit = k; k.ready {
		k.use().Create(p.id, p.name, p.probe)
	} else {
		k.early = append(k.early, p)
	}
}

// own returns a channel only if it is on this circuit: one server cannot speak for another's.
func (k *circuit) own(id uint32) *pv {
	if p := k.client.byID[id]; p != nil && p.circuit == k {
		return p
	}
	return nil
}

func (k *circuit) awaited(id uint32) *request {
	if r := k.client.sent[id]; r != nil && r.pv.circuit == k {
		return r
	}
	return nil
}

// Ready implements Events.
func (k *circuit) Ready() {
	k.ready = true
	for _, p := range k.early {
		k.attach(p)
	}
	k.early = nil
	if slices.Contains(k.client.env.nameServers, k.address) {
		k.client.searchAgain()
	}
}

// Found implements Events.
func (k *circuit) Found(id uint32, server Server) {
	if !server.Address.IsValid() {
		server.Address = k.address
	}
	k.client.found(id, server)
}

// Created implements Events.
func (k *circuit) Created(id uint32) {
	if p := k.own(id); p != nil && !p.created {
		p.created = true
		var few [4]*request
		for _, r := range append(few[:0], p.requests...) {
			k.client.send(r)
		}
	}
}

// Refused implements Events.
func (k *circuit) Refused(id uint32) {
	switch p := k.own(id); {
	case p == nil:
	case p.probe:
		k.client.finish(p.requests[0], channel.Reading{})
	default:
		k.client.detach(fmt.Errorf("%s claimed it but would not open it", k.address), p)
	}
}

// Lost implements Events.
func (k *circuit) Lost(id uint32) {
	if p := k.own(id); p != nil {
		k.client.detach(fmt.Errorf("%s has withdrawn it", k.address), p)
	}
}

// Got implements Events.
func (k *circuit) Got(id uint32, reading channel.Reading, err error) {
	r := k.awaited(id)
	if r == nil {
		return
	}
	if reading.Channel, reading.Server = r.pv.name, k.server; err != nil {
		reading = r.failure(err)
	}
	if r.pv.tries = 0; r.update != nil {
		r.update(reading)
	} else {
		k.client.finish(r, reading)
	}
}

// Ended implements Events.
func (k *circuit) Ended(id uint32, err error) {
	if r := k.awaited(id); r != nil {
		k.client.finish(r, r.failure(err))
	}
}
