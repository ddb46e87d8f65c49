package giop

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	longestWrite = 5 * time.Second
	// Heartbeat is well within the three minutes after which omniORB hangs up on a silent client.
	Heartbeat = 30 * time.Second
)

// A Conn carries any number of requests at once to one server.
type Conn struct {
	socket net.Conn
	turn   chan struct{} // held while writing
	ended  chan struct{}
	lastID atomic.Uint32

	mu      sync.Mutex
	waiting map[uint32]func(*Decoder, error)
	err     error
}

// Dial connects, and keeps the connection in use with a harmless request at every heartbeat.
func Dial(ctx context.Context, address string, heartbeat time.Duration) (*Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, turn: make(chan struct{}, 1), ended: make(chan struct{}), waiting: map[uint32]func(*Decoder, error){}}
	go c.receive()
	go c.beat(heartbeat)
	return c, nil
}

// Peer is the server's ip:port.
func (c *Conn) Peer() string { return c.socket.RemoteAddr().String() }

// Alive reports whether the connection has not yet ended.
func (c *Conn) Alive() bool {
	select {
	case <-c.ended:
		return false
	default:
		return true
	}
}

// Close ends the connection, and answers every waiting request with an error.
func (c *Conn) Close() { c.end(net.ErrClosed) }

func (c *Conn) end(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return
	}
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		cause = errors.New("the server hung up")
	}
	c.err = fmt.Errorf("the connection to %s ended: %w", c.Peer(), cause)
	close(c.ended)
	_ = c.socket.Close() // nothing more is wanted of it
	for _, answer := range c.waiting {
		answer(nil, c.err)
	}
	c.waiting = nil
}

func (c *Conn) forget(id uint32) func(*Decoder, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.waiting[id]
	delete(c.waiting, id)
	return answer
}

func (c *Conn) receive() {
	in := replies{from: bufio.NewReaderSize(c.socket, 32<<10)}
	for {
		id, reply, err := in.next()
		if err != nil {
			c.end(err)
			return
		}
		if answer := c.forget(id); answer != nil {
			answer(reply, outcome(reply))
		}
	}
}

func (c *Conn) beat(period time.Duration) {
	for ticks := time.Tick(period); ; {
		select {
		case <-ticks:
			// The ORB answers this itself, so no device is disturbed. A failure shows in the next call.
			_, _ = c.Call(context.Background(), "heartbeat", "_non_existent", nil)
		case <-c.ended:
			return
		}
	}
}

// Send writes one request. With an error, the server has not got it and never will.
// Otherwise answer is called once, whatever becomes of ctx; it must not block or use c.
func (c *Conn) Send(ctx context.Context, key, operation string, arguments func(*Encoder), answer func(*Decoder, error)) error {
	return c.send(ctx, c.lastID.Add(1), key, operation, arguments, answer)
}

func (c *Conn) send(ctx context.Context, id uint32, key, operation string, arguments func(*Encoder), answer func(*Decoder, error)) error {
	message, err := request(id, key, operation, arguments)
	if err != nil {
		return err
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	c.mu.Lock()
	if err = c.err; err == nil {
		c.waiting[id] = answer
	}
	c.mu.Unlock()
	if err != nil {
		return err
	}
	deadline := time.Now().Add(longestWrite)
	if sooner, ok := ctx.Deadline(); ok && sooner.Before(deadline) {
		deadline = sooner
	}
	_ = c.socket.SetWriteDeadline(deadline) // if this fails, so does the write
	n, err := c.socket.Write(message)
	if err != nil {
		c.forget(id)
		if n > 0 {
			c.end(err) // so that nothing ever completes the message
		}
	}
	return err
}

// Call sends one request and waits for its result.
func (c *Conn) Call(ctx context.Context, key, operation string, arguments func(*Encoder)) (*Decoder, error) {
	var result *Decoder
	id, done := c.lastID.Add(1), make(chan error, 1)
	if err := c.send(ctx, id, key, operation, arguments, func(d *Decoder, err error) { result = d; done <- err }); err != nil {
		return nil, err
	}
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		c.forget(id)
		return nil, ctx.Err()
	}
}
