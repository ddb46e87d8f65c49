package pva

import (
	"errors"
	"fmt"
	"net/netip"

	"tandem/internal/machine/driver/epics"
)

// A session implements epics.Session. This file has its framing, greeting and channels.
type session struct {
	writer
	events   epics.Events
	cache    typeCache
	ready    bool
	partial  *message // the segments so far
	channels map[uint32]*link
	ops      map[uint32]*operation
	monitors map[uint32]*operation // by the client's request number
	lastOp   uint32

	cacheSize uint16  // how many of this side's types the server will remember
	defined   [3]bool // which of them it has been told
}

// A link is a channel as this circuit knows it.
type link struct {
	id, sid  uint32
	created  bool
	brief    bool
	long     bool
	get, put *operation
	asked    []uint32 // the requests that the get now under way will answer
	queued   []uint32 // those that came too late for it
	writing  bool
	readOnly error // why the server would not prepare a write
}

func connect(out *[]byte, events epics.Events) epics.Session {
	return &session{
		writer: writer{out: out}, events: events, cache: typeCache{},
		channels: map[uint32]*link{}, ops: map[uint32]*operation{}, monitors: map[uint32]*operation{},
	}
}

func (s *session) Echo() { s.end(s.begin(cmdEcho)) }

func (s *session) Search(queries []epics.Query) {
	for len(queries) > 0 {
		queries = queries[s.search(queries, 0, true):]
	}
}

func (s *session) Create(id uint32, name string, brief bool) {
	s.channels[id] = &link{id: id, brief: brief, long: epics.IsLongText(name)}
	defer s.end(s.begin(cmdCreateChannel))
	s.uint16(1)
	s.uint32(id)
	s.text(name)
}

func (s *session) Clear(id uint32) {
	if l := s.channels[id]; l != nil {
		if s.forget(l); l.created {
			s.pair(cmdDestroyChannel, l.sid, id)
		}
	}
}

// pair adds a message of two numbers.
func (s *session) pair(command byte, first, second uint32) {
	defer s.end(s.begin(command))
	s.uint32(first)
	s.uint32(second)
}

func (s *session) forget(l *link) {
	delete(s.channels, l.id)
	for _, op := range []*operation{l.get, l.put} {
		if op != nil {
			delete(s.ops, op.id)
		}
	}
	if l.brief {
		return
	}
	for request, op := range s.monitors {
		if op.link == l {
			delete(s.monitors, request)
			delete(s.ops, op.id)
		}
	}
}

func (s *session) Receive(data []byte) (used int, err error) {
	for {
		m, size, err := split(data[used:])
		if size == 0 {
			return used, err
		}
		used += size
		if m.flags&flagControl != 0 {
			s.control(m)
		} else if err := s.assemble(m); err != nil {
			return used, err
		}
	}
}

func (s *session) control(m message) {
	switch m.command {
	case controlByteOrder:
		s.big = m.flags&flagBigEndian != 0
	case controlEchoRequest:
		s.bytes(magic, version, s.flags()|flagControl, controlEchoResponse)
		s.uint32(m.reader().uint32())
	}
}

// assemble joins segments as pvxs and pvAccessCPP send them, with no padding between.
func (s *session) assemble(m message) error {
	segment := m.flags & (flagFirst | flagLast)
	switch continues := segment&flagLast != 0; {
	case continues != (s.partial != nil) || continues && m.command != s.partial.command:
		return errors.New("it sent segments out of order")
	case segment == 0:
		return s.handle(m)
	case !continues:
		s.partial = &message{flags: m.flags, command: m.command}
	}
	if len(s.partial.payload)+len(m.payload) > epics.LargestMessage {
		return fmt.Errorf("it sent a message of over %d MiB", epics.LargestMessage>>20)
	}
	if s.partial.payload = append(s.partial.payload, m.payload...); segment != flagLast {
		return nil
	}
	m, s.partial = *s.partial, nil
	return s.handle(m)
}

func (s *session) handle(m message) error {
	r := m.reader()
	switch m.command {
	case cmdValidation:
		s.introduce(r)
	case cmdValidated:
		if err := r.status(); err != nil {
			return err
		}
		if r.err == nil && !s.ready {
			s.ready = true
			s.events.Ready()
		}
	case cmdSearchResponse:
		r.searchResponse(netip.Addr{}, s.events.Found)
	case cmdCreateChannel:
		s.created(r)
	case cmdDestroyChannel:
		sid, id := r.uint32(), r.uint32()
		if l := s.channels[id]; r.err == nil && l != nil && l.created && l.sid == sid {
			s.forget(l)
			s.events.Lost(id)
		}
	case cmdGet, cmdPut, cmdMonitor:
		s.operate(m.command, r)
	}
	return r.err
}

// introduce answers the server's greeting, with the user and host if it will take them.
func (s *session) introduce(r *reader) {
	r.take(4) // the size of its buffer
	s.cacheSize = r.uint16()
	method := "anonymous"
	for range r.count(1) {
		if r.text() == "ca" {
			method = "ca"
		}
	}
	defer s.end(s.begin(cmdValidation))
	s.uint32(0x10000) // this side's buffer,
	s.uint16(0x7FFF)  // type cache
	s.uint16(0)       // and priority
	if s.text(method); method != "ca" {
		s.bytes(typeNull)
		return
	}
	s.structure(2)
	for _, name := range []string{"user", "host"} {
		s.text(name)
		s.bytes(byte(codeString))
	}
	user, host := epics.Identity()
	s.text(user)
	s.text(host)
}

func (s *session) created(r *reader) {
	id, sid, refusal := r.uint32(), r.uint32(), r.status()
	switch l := s.channels[id]; {
	case r.err != nil || l != nil && l.created:
	case refusal != nil:
		delete(s.channels, id)
		s.events.Refused(id)
	case l == nil:
		s.pair(cmdDestroyChannel, sid, id)
	default:
		l.created, l.sid = true, sid
		s.events.Created(id)
	}
}
