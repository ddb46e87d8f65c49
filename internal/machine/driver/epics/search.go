package epics

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"
)

const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 5 * time.Second // beacons are not listened to, so this bounds how late a restart is noticed
	// A full burst that goes unanswered is followed by this long a pause, and one of retries by retryPause.
	burstPause = 30 * time.Millisecond
	retryPause = 100 * time.Millisecond
	// A second server that ignores a search for this long has gone.
	rivalPatience = time.Second
)

// The searcher asks for a name only while a request waits for it.
type searcher struct {
	socket   *net.UDPConn
	urgent   []*pv // to ask for now
	later    []*pv // to ask for again when due
	inFlight int   // asked for lately and not yet found
	work     chan struct{}
	answered chan struct{}
}

type searchState struct {
	isUrgent, isLater bool
	tries             uint8
	asked             time.Time
	guid              [12]byte // of the server that it is attached to
	rival             *rival
}

// A rival is a second server that claims a name.
type rival struct {
	address netip.AddrPort
	asked   time.Time // the first search that it has not answered; zero if there is none
}

func (p *pv) wanted() bool { return p.circuit == nil && len(p.requests) > 0 }

func (p *pv) due() time.Time { return p.asked.Add(min(firstRetry<<max(p.tries, 1)/2, lastRetry)) }

func (c *Client) startSearching() (err error) {
	c.work, c.answered = make(chan struct{}, 1), make(chan struct{}, 1)
	local := &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}
	if slices.ContainsFunc(c.env.destinations, func(d destination) bool { return !d.address.Addr().IsLoopback() }) {
		local = nil
	}
	if c.socket, err = net.ListenUDP("udp4", local); err != nil {
		return err
	}
	_ = c.socket.SetReadBuffer(4 << 20) // with less, more answers are lost and asked for again
	c.running.Go(c.keepSearching)
	c.running.Go(c.keepListening)
	return nil
}

// searchNow restarts a name's back-off, but never asks more often than firstRetry.
// For a connected name it asks once, which shows up a second server.
func (c *Client) searchNow(p *pv) {
	p.tries = 0
	switch {
	case p.isUrgent:
	case !p.asked.IsZero() && time.Since(p.asked) < firstRetry:
		c.searchLater(p)
	default:
		p.isUrgent, c.urgent = true, append(c.urgent, p)
		signal(c.work)
	}
}

func (c *Client) searchLater(p *pv) {
	if !p.isLater {
		p.isLater, c.later = true, append(c.later, p)
	}
	signal(c.work)
}

// searchAgain repeats the searches that a name server was not yet there to hear.
func (c *Client) searchAgain() {
	for _, p := range c.later {
		if p.wanted() && !p.isUrgent && p.tries <= 1 {
			p.isUrgent, c.urgent = true, append(c.urgent, p)
		}
	}
	signal(c.work)
}

func (c *Client) keepSearching() {
	defer c.socket.Close()
	var retryAfter time.Time
	for c.life.Err() == nil {
		c.mu.Lock()
		now := time.Now()
		burst, next := c.takeUrgent(), retryAfter
		if len(burst) == 0 && !now.Before(retryAfter) {
			burst, next = c.takeDue(now)
			retryAfter = now.Add(retryPause * time.Duration(len(burst)) / time.Duration(c.protocol.Burst))
		}
		queries := c.ask(burst, now)
		crowded := len(c.urgent) > 0 && c.inFlight > c.protocol.Burst/2
		select {
		case <-c.answered:
		default:
		}
		c.unlock()
		c.broadcast(queries)

		switch {
		case crowded:
			if !c.await(c.answered, time.Now().Add(burstPause)) {
				c.mu.Lock()
				c.inFlight = 0
				c.unlock()
			}
		case len(burst) == 0:
			c.await(c.work, next)
		}
	}
}

// await reports whether wake came before the time, which if zero never comes.
func (c *Client) await(wake chan struct{}, until time.Time) bool {
	var timeout <-chan time.Time
	if !until.IsZero() {
		timeout = time.After(time.Until(until))
	}
	select {
	case <-wake:
		return true
	case <-timeout:
	case <-c.life.Done():
	}
	return false
}

func (c *Client) takeUrgent() []*pv {
	burst := make([]*pv, 0, min(len(c.urgent), c.protocol.Burst))
	for ; len(c.urgent) > 0 && len(burst) < c.protocol.Burst; c.urgent = c.urgent[1:] {
		p := c.urgent[0]
		if p.isUrgent = false; p.wanted() || p.created {
			burst = append(burst, p)
		}
	}
	return burst
}

// takeDue also says when the first of the others is due.
func (c *Client) takeDue(now time.Time) (burst []*pv, next time.Time) {
	c.later = slices.DeleteFunc(c.later, func(p *pv) bool {
		if p.wanted() {
			if due := p.due(); due.After(now) || len(burst) == c.protocol.Burst {
				if next.IsZero() || due.Before(next) {
					next = due
				}
				return false
			}
			burst = append(burst, p)
		}
		p.isLater = false
		return true
	})
	return burst, next
}

// ask notes a search for each name and puts it to the name servers.
func (c *Client) ask(burst []*pv, now time.Time) []Query {
	if len(burst) == 0 || c.life.Err() != nil {
		return nil
	}
	queries := make([]Query, len(burst))
	for i, p := range burst {
		queries[i] = Query{ID: p.id, Name: p.name}
		p.asked, p.tries = now, min(p.tries+1, 16)
		if p.rival != nil && p.rival.asked.IsZero() {
			p.rival.asked = now
		}
		if !p.isLater {
			p.isLater, c.later = true, append(c.later, p)
		}
	}
	c.inFlight = min(c.inFlight, c.protocol.Burst/2) + len(burst)
	for _, address := range c.env.nameServers {
		if k := c.circuitTo(address); k.ready {
			k.use().Search(queries)
		}
	}
	return queries
}

func (c *Client) broadcast(queries []Query) {
	replyPort := c.socket.LocalAddr().(*net.UDPAddr).AddrPort().Port()
	for _, to := range c.env.destinations {
		for rest := queries; len(rest) > 0; {
			datagram, packed := c.protocol.Datagram(rest, replyPort, to.unicast)
			_, _ = c.socket.WriteToUDPAddrPort(datagram, to.address) // one that is lost is sent again
			rest = rest[packed:]
		}
	}
}

func (c *Client) keepListening() {
	buffer, found := make([]byte, 1<<16), c.found
	for {
		n, from, err := c.socket.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			c.mu.Lock()
			c.protocol.Answers(buffer[:n], from.Addr().Unmap(), found)
			c.unlock()
		}
	}
}

func (c *Client) found(id uint32, server Server) {
	switch p := c.byID[id]; {
	case p == nil || p.probe || c.life.Err() != nil:
		return
	case p.circuit == nil:
		if p.guid = server.GUID; p.rival != nil && p.rival.address == server.Address {
			p.rival = nil
		}
		c.circuitTo(server.Address).attach(p)
	case server.Address != p.circuit.address && (server.GUID != p.guid || p.guid == [12]byte{}):
		p.rival = &rival{address: server.Address}
	}
	if c.inFlight--; c.inFlight == c.protocol.Burst/2 {
		signal(c.answered)
	}
	c.inFlight = max(c.inFlight, 0)
}

// contested returns a second server that claims the name, if there still is one.
func (p *pv) contested() (netip.AddrPort, bool) {
	if p.rival == nil || !p.rival.asked.IsZero() && time.Since(p.rival.asked) > rivalPatience {
		return netip.AddrPort{}, false
	}
	return p.rival.address, true
}
