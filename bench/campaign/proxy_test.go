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

// A proxy carries the connections between Tandem and the IOC, and counts the writes that enter it.
type proxy struct {
	address netip.AddrPort
	frame   framer
	port    atomic.Value   // the IOC's, as text
	busy    sync.WaitGroup // connections whose bytes may still reach the IOC

	mu     sync.Mutex
	links  map[*link]bool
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
			l := &link{client: client, server: server, queue: make(chan parcel, 1<<14)}
			l.raw, _ = client.(*net.TCPConn).SyscallConn()
			p.mu.Lock()
			p.links[l] = true
			p.busy.Go(func() { p.carry(l) })
			p.mu.Unlock()
		}
	}()
	return p
}

func (p *proxy) aim(port string) { p.port.Store(port) }

// carry returns once the IOC has hung up, and so has dealt with all that it was sent.
func (p *proxy) carry(l *link) {
	go func() {
		_ = l.raw.Read(func(fd uintptr) bool {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.take(l, fd)
			return l.ended
		})
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.links, l)
		close(l.queue)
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

// drop cuts every client off. What they have sent still reaches the IOC.
func (p *proxy) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		_, _ = l.client.(*net.TCPConn).CloseWrite(), l.client.(*net.TCPConn).CloseRead()
	}
}
