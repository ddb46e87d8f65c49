package server

import (
	"bufio"
	"net"
	"net/http"
	"sync"
)

// corkBytes is how much a corked socket holds back before it writes anyway.
const corkBytes = 32 << 10

// A cork lets a socket send several messages in one system call. The WebSocket library
// makes one for each, and with many clients those calls are most of a server's work.
type cork struct {
	http.ResponseWriter

	mu     sync.Mutex
	conn   net.Conn
	buffer *bufio.Writer
	held   bool
}

// Hijack implements http.Hijacker, and puts the cork between the library and the connection.
func (c *cork) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, both, err := http.NewResponseController(c.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	c.conn, c.buffer = conn, bufio.NewWriterSize(conn, corkBytes)
	return conn, bufio.NewReadWriter(both.Reader, bufio.NewWriter(corked{c})), nil
}

type corked struct{ *cork }

func (c corked) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := c.buffer.Write(p)
	if err == nil && !c.held {
		err = c.buffer.Flush()
	}
	return n, err
}

// hold starts holding writes back or, with false, sends them.
func (c *cork) hold(held bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = held
	return c.buffer.Flush()
}
