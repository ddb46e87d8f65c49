//go:build linux

package campaign

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// A proxy carries the connections between Tandem and the server, and counts the writes that enter it.
type proxy struct {
	address netip.AddrPort
	frame   framer
	port    atomic.Value // the server's, as text

	mu     sync.Mutex
	links  map[*link]bool // true while its client may send
	delay  time.Duration
	writes int
	wrote  chan struct{}
}

type link struct {
	client, server net.Conn
	raw            syscall.RawConn
	unparsed       []byte
	queue          chan parcel
	ended          bool
	carried        chan struct{} // closed once none of its bytes can still reach the server
}

type parcel struct {
	due   time.Time
	bytes []byte
}

func newProxy(t testing.TB, frame framer) *proxy {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &proxy{address: listener.Addr().(*net.TCPAddr).AddrPort(), frame: frame, links: map[*link]bool{}, wrote: make(chan struct{}, 1)}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp4", fmt.Sprint("127.0.0.1:", p.port.Load()))
			if err != nil {
				_ = client.Close()
				continue
			}
			l := &link{client: client, server: server, queue: make(chan parcel, 1<<14), carried: make(chan struct{})}
			l.raw, _ = client.(*net.TCPConn).SyscallConn()
			p.mu.Lock()
			p.links[l] = true
			p.mu.Unlock()
			go p.carry(l)
		}
	}()
	return p
}

func (p *proxy) aim(port string) { p.port.Store(port) }

// carry returns once the server has hung up, and so has dealt with all that it was sent.
func (p *proxy) carry(l *link) {
	silent := make(chan struct{})
	go func() {
		_ = l.raw.Read(func(fd uintptr) bool {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.take(l, fd)
			return l.ended
		})
		p.mu.Lock()
		defer p.mu.Unlock()
		p.links[l] = false
		close(l.queue)
		close(silent)
	}()
	go func() {
		for next := range l.queue {
			time.Sleep(time.Until(next.due)) // the fault itself
			_, _ = l.server.Write(next.bytes)
		}
		_ = l.server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(l.client, l.server)
	_, _ = io.Copy(io.Discard, l.server)
	_, _ = l.client.Close(), l.server.Close()
	<-silent
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.links, l)
	close(l.carried)
}

// take reads all that the kernel holds of a client's bytes.
func (p *proxy) take(l *link, fd uintptr) {
	for buffer := make([]byte, 4096); !l.ended; {
		n, err := syscall.Read(int(fd), buffer)
		if errors.Is(err, syscall.EAGAIN) {
			return
		} else if l.ended = n <= 0 && !errors.Is(err, syscall.EINTR); n <= 0 {
			continue
		}
		l.queue <- parcel{time.Now().Add(p.delay), append([]byte{}, buffer[:n]...)}
		l.unparsed = append(l.unparsed, buffer[:n]...)
		for size, isWrite := p.frame(l.unparsed); size > 0; size, isWrite = p.frame(l.unparsed) {
			if l.unparsed = l.unparsed[size:]; isWrite {
				p.writes++
				select {
				case p.wrote <- struct{}{}:
				default:
				}
			}
		}
	}
}

// entered counts the writes that have been sent by now, even those that the proxy had yet to read.
func (p *proxy) entered() int {
	p.mu.Lock()
	var links []*link
	for l := range p.links {
		links = append(links, l)
	}
	p.mu.Unlock()
	for _, l := range links {
		_ = l.raw.Control(func(fd uintptr) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.links[l] {
				p.take(l, fd)
			}
		})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.writes
}

func (p *proxy) slow(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay = delay
}

// drop cuts every client off. What they have sent still reaches the server.
func (p *proxy) drop() (cut []*link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		_, _ = l.client.(*net.TCPConn).CloseWrite(), l.client.(*net.TCPConn).CloseRead()
		cut = append(cut, l)
	}
	return cut
}

// drain cuts every client off, and waits until the server has dealt with all that they had sent.
func (p *proxy) drain() {
	for _, l := range p.drop() {
		<-l.carried
	}
}
