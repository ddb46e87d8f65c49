package epics

import (
	"context"
	"errors"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// A Client is a channel.Driver, a channel.Aliaser and a channel.Interrupter.
type Client struct {
	protocol *Protocol
	env      *environment
	charset  channel.Charset
	life     context.Context // ends with Close
	end      context.CancelFunc
	running  sync.WaitGroup

	mu       sync.Mutex
	lastID   uint64
	byName   map[string]*pv
	byID     map[uint32]*pv
	sent     map[uint32]*request
	circuits map[netip.AddrPort]*circuit
	dirty    []*circuit // may have something to send
	searcher
}

// A pv is one name and, while it has one, its channel on a circuit.
type pv struct {
	id       uint32
	name     string
	probe    bool // tried once on a given circuit, never searched for
	circuit  *circuit
	created  bool
	requests []*request
	put      chan error     // of the write that awaits its answer
	trouble  error          // why the last connection failed or ended
	resolved netip.AddrPort // the server that the last Resolve described
	obstacle string         // that the last Resolve found
	units    *unitsInFull
	long     *pv // the same field with $, if the last Resolve found that it holds more
	searchState
}

// A call is one use of the Driver, which is over when its requests are.
type call struct {
	requests []*request
	left     int
	idle     chan struct{} // closed when left falls to 0; nil for a Watch
	allowed  time.Duration // from its start to its deadline; 0 if it has none
	ended    bool
}

// A request is a read, a subscription (with update) or an interruption (with write). A read outlasts reconnections.
type request struct {
	call     *call
	pv       *pv
	id       uint32 // 0 while it is not with a server
	describe bool
	write    channel.Value
	update   func(channel.Reading)
	then     func(channel.Reading) // called once, under the lock; nil afterwards
}

// Open starts a client. It sends nothing until a channel is asked for.
func Open(setup channel.Setup, protocol *Protocol) (channel.Driver, error) {
	env, err := readEnvironment(protocol, setup.Getenv, sync.OnceValue(localBroadcasts))
	if err != nil {
		return nil, err
	}
	c := &Client{protocol: protocol, env: env, charset: setup.Charset, circuits: map[netip.AddrPort]*circuit{}}
	c.life, c.end = context.WithCancel(context.Background())
	if err := c.startSearching(); err != nil {
		c.end()
		return nil, channel.Unreachable.New("cannot open a socket to search for EPICS channels: %w", err)
	}
	return c, nil
}

var errClosed = errors.New("the client was closed")

// Close implements channel.Driver.
func (c *Client) Close() error {
	c.mu.Lock()
	c.end()
	for _, k := range c.circuits {
		k.drop(errClosed)
	}
	c.unlock()
	c.running.Wait()
	return nil
}

// unlock releases the client, and has what was said meanwhile sent in one batch a circuit.
func (c *Client) unlock() {
	for _, k := range c.dirty {
		k.dirty = false
		if k.sendAtOnce(); len(k.out) > 0 {
			signal(k.wake)
		}
	}
	c.dirty = c.dirty[:0]
	c.mu.Unlock()
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// nextID looks for a clash only once the numbers have come round.
func (c *Client) nextID() uint32 {
	for {
		c.lastID++
		if id := uint32(c.lastID); c.lastID <= math.MaxUint32 || id != 0 && c.byID[id] == nil && c.sent[id] == nil {
			return id
		}
	}
}

// reserve makes the tables at the size of their first use, since growing them is slow.
func (c *Client) reserve(names int) {
	if c.byName == nil {
		c.byName, c.byID, c.sent = make(map[string]*pv, names), make(map[uint32]*pv, names), map[uint32]*request{}
	}
}

func (c *Client) lookUp(name string) (*pv, error) {
	if p := c.byName[name]; p != nil {
		return p, nil
	}
	if err := checkName(name); err != nil {
		return nil, err
	}
	p := &pv{id: c.nextID(), name: name}
	c.byName[name], c.byID[p.id] = p, p
	return p, nil
}

func checkName(name string) error {
	if name == "" || len(name) > 500 || strings.ContainsRune(name, 0) {
		return channel.BadName.New("%.60q is not an EPICS channel name", name)
	}
	return nil
}

// run starts the requests of a call, and returns when each has been answered or given up.
func (c *Client) run(ctx context.Context, names int, start func(*call)) {
	call := &call{idle: make(chan struct{}), requests: make([]*request, 0, names), left: 1}
	if deadline, ok := ctx.Deadline(); ok {
		call.allowed = time.Until(deadline)
	}
	c.mu.Lock()
	c.reserve(names)
	start(call)
	call.release()
	c.unlock()
	select {
	case <-call.idle:
		return
	case <-ctx.Done():
	case <-c.life.Done():
	}
	c.abandon(call)
}

func (call *call) release() {
	if call.left--; call.left == 0 && call.idle != nil {
		close(call.idle)
	}
}

func (c *Client) abandon(call *call) {
	c.mu.Lock()
	defer c.unlock()
	call.ended = true
	for _, r := range call.requests {
		if r.then == nil {
			continue
		}
		if r.update != nil && r.id != 0 {
			r.pv.circuit.use().Unsubscribe(r.pv.id, r.id)
		}
		c.finish(r, c.unanswered(r.pv))
	}
}

// unanswered says how far the attempt to reach a channel has got.
func (c *Client) unanswered(p *pv) channel.Reading {
	var err *fault.Error
	switch {
	case p.circuit != nil:
		err = channel.Unreachable.New("%s: its server %s did not answer in time", p.name, p.circuit.address)
	case p.trouble != nil:
		err = channel.Unreachable.New("%s is not connected: %v", p.name, p.trouble)
	default:
		err = channel.Unreachable.New("no server answered for %s%s", p.name, c.env.omissions())
	}
	return channel.Failure(p.name, err)
}

// submit sends a request now, or once its channel is connected.
func (c *Client) submit(r *request) {
	call, p := r.call, r.pv
	if call.ended {
		r.then(c.unanswered(p))
		return
	}
	if len(call.requests) > 2*call.left+64 {
		call.requests = slices.DeleteFunc(call.requests, func(old *request) bool { return old.then == nil })
	}
	call.left++
	call.requests, p.requests = append(call.requests, r), append(p.requests, r)
	if p.created {
		c.send(r)
	} else if p.circuit == nil {
		c.searchNow(p)
	}
}

func (c *Client) send(r *request) {
	r.id = c.nextID()
	c.sent[r.id] = r
	var err error
	switch session := r.pv.circuit.use(); {
	case r.update != nil:
		err = session.Subscribe(r.pv.id, r.id)
	case !r.write.IsZero():
		err = r.pv.circuit.interrupt(r)
	default:
		err = session.Get(r.pv.id, r.id, r.describe)
	}
	if err != nil {
		c.finish(r, r.failure(err))
	}
}

func (r *request) failure(err error) channel.Reading {
	name := r.pv.name
	if !r.write.IsZero() {
		return channel.Failure(name, channel.PutFailed.New("the write to %s failed: %v", name, err))
	}
	return channel.Failure(name, channel.ReadFailed.New("%s cannot be read: %v", name, err))
}

func (c *Client) finish(r *request, reading channel.Reading) {
	then := r.then
	if then == nil {
		return
	}
	delete(c.sent, r.id)
	r.then, r.id = nil, 0
	r.pv.requests = slices.DeleteFunc(r.pv.requests, func(other *request) bool { return other == r })
	then(reading)
	r.call.release()
}

// Read implements channel.Driver.
func (c *Client) Read(ctx context.Context, names []string) []channel.Reading {
	readings := make([]channel.Reading, len(names))
	c.run(ctx, len(names), func(call *call) {
		for i, name := range names {
			c.read(call, name, false, func(_ *pv, reading channel.Reading) { readings[i] = c.decoded(reading) })
		}
	})
	return readings
}

// read asks for one name. For a malformed one, then gets no pv.
func (c *Client) read(call *call, name string, describe bool, then func(*pv, channel.Reading)) {
	p, err := c.lookUp(name)
	if err != nil {
		then(nil, channel.Failure(name, err))
		return
	}
	c.submit(&request{call: call, pv: p, describe: describe, then: func(reading channel.Reading) {
		c.completeText(call, p, reading, func(reading channel.Reading) {
			longest := c.protocol.LongestUnits
			if longest > 0 && len(reading.Units) == longest && p.created && (describe || !p.units.completes(reading.Units)) {
				c.completeUnits(call, p, reading, then)
				return
			}
			then(p, p.units.apply(reading))
		})
	}})
}
