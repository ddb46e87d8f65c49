package ca

import (
	"errors"
	"fmt"
	"net/netip"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/epics"
)

// A session implements epics.Session. A write's request number is its channel's id.
type session struct {
	out      *[]byte
	events   epics.Events
	ready    bool
	minor    uint32 // the server's version
	channels map[uint32]*link
	requests map[uint32]*link // reads and subscriptions
}

// A link is a channel as this circuit knows it.
type link struct {
	shape
	id, sid   uint32
	created   bool
	brief     bool
	described bool
	rights    uint32
}

const mayRead, mayWrite = 1, 2

func connect(out *[]byte, events epics.Events) epics.Session {
	s := &session{out: out, events: events, channels: map[uint32]*link{}, requests: map[uint32]*link{}}
	user, host := epics.Identity()
	s.say(header{command: cmdVersion, count: minorVersion})
	*out = header{command: cmdClientName}.appendText(*out, user)
	*out = header{command: cmdHostName}.appendText(*out, host)
	s.Echo() // older IOCs keep their version to themselves until they have something else to send
	return s
}

func (s *session) say(h header) { *s.out = h.append(*s.out, 0) }

func (s *session) Echo() { s.say(header{command: cmdEcho}) }

func (s *session) Search(queries []epics.Query) {
	if s.minor >= 12 {
		for _, query := range queries {
			*s.out = appendSearch(*s.out, query)
		}
	}
}

func (s *session) Create(id uint32, name string, brief bool) {
	s.channels[id] = &link{id: id, brief: brief, rights: mayRead | mayWrite, shape: shape{long: epics.IsLongText(name)}}
	*s.out = header{command: cmdCreateChan, p1: id, p2: minorVersion}.appendText(*s.out, name)
}

func (s *session) Clear(id uint32) {
	if l := s.channels[id]; l != nil && l.created {
		s.say(header{command: cmdClearChannel, p1: l.sid, p2: id})
	}
	delete(s.channels, id)
}

func (s *session) Get(id, request uint32, describe bool) error {
	l := s.channels[id]
	if l.rights&mayRead == 0 {
		return statusError(statusNoReadAccess)
	}
	if err := l.checkSize(); err != nil {
		return err
	}
	s.requests[request] = l
	// An enum's label is part of its value, so it is never remembered.
	kind := l.kind()
	numeric := kind == channel.KindNumber || kind == channel.KindNumbers
	if kind == channel.KindEnum || numeric && !l.brief && (describe || !l.described) {
		s.say(header{command: cmdReadNotify, dataType: uint16(l.native + withControl), count: 1, p1: l.sid, p2: request})
	} else {
		s.say(s.valueRequest(cmdReadNotify, l, request))
	}
	return nil
}

func (l *link) checkSize() error {
	if l.native > dbrDouble {
		return fmt.Errorf("it has the unknown type %d", l.native)
	}
	if size := uint64(l.capacity) * uint64(l.native.size()); size > epics.LargestMessage-64 {
		return fmt.Errorf("it can hold %d bytes, and the limit is %d MiB", size, epics.LargestMessage>>20)
	}
	return nil
}

func (s *session) valueRequest(command uint16, l *link, request uint32) header {
	h := header{command: command, dataType: uint16(l.native + withTime), count: l.capacity, p1: l.sid, p2: request}
	if s.minor >= 13 && l.capacity > 1 {
		h.count = 0 // as many as it now holds
	}
	return h
}

func (s *session) Describe(id uint32) epics.Description {
	l := s.channels[id]
	if err := l.checkSize(); err != nil {
		return epics.Description{Info: channel.Info{Obstacle: err.Error()}}
	}
	described := l.describe()
	if l.rights&mayWrite == 0 {
		described.Obstacle = statusError(statusNoWriteAccess).Error()
	}
	return described
}

func (s *session) Put(id uint32, value channel.Value) error {
	l := s.channels[id]
	*s.out = l.appendWrite(*s.out, header{command: cmdWriteNotify, p1: l.sid, p2: id}, value)
	return nil
}

// Interrupt follows the write with a read, since a server answers a plain write only to refuse it.
func (s *session) Interrupt(id, request uint32, value channel.Value) error {
	l := s.channels[id]
	*s.out = l.appendWrite(*s.out, header{command: cmdWrite, p1: l.sid, p2: request}, value)
	return s.Get(id, request, false)
}

func (s *session) Subscribe(id, request uint32) error {
	const valueOrAlarm = 1 | 4
	l := s.channels[id]
	if err := l.checkSize(); err != nil {
		return err
	}
	s.requests[request] = l
	*s.out = s.valueRequest(cmdEventAdd, l, request).append(*s.out, 16)
	wire.PutUint16((*s.out)[len(*s.out)-4:], valueOrAlarm)
	return nil
}

func (s *session) Unsubscribe(id, request uint32) {
	delete(s.requests, request)
	s.say(s.valueRequest(cmdEventCancel, s.channels[id], request))
}

func (s *session) Receive(data []byte) (used int, err error) {
	for {
		h, payload, size, err := split(data[used:])
		if size == 0 {
			return used, err
		}
		used += size
		s.handle(h, payload)
		if !s.ready {
			s.ready = true
			s.events.Ready()
		}
	}
}

func (s *session) handle(h header, payload []byte) {
	switch h.command {
	case cmdVersion:
		s.minor = h.count
	case cmdSearch:
		s.events.Found(h.p2, serverIn(h, netip.Addr{}))
	case cmdAccessRights:
		if l := s.channels[h.p1]; l != nil {
			l.rights = h.p2
		}
	case cmdCreateChan:
		if l := s.channels[h.p1]; l == nil {
			s.say(header{command: cmdClearChannel, p1: h.p2, p2: h.p1})
		} else if !l.created {
			l.created, l.sid, l.native, l.capacity = true, h.p2, dbr(h.dataType), h.count
			s.events.Created(l.id)
		}
	case cmdCreateFailed, cmdServerDisc:
		s.withdraw(h.p1, h.command == cmdCreateFailed)
	case cmdReadNotify, cmdEventAdd:
		s.reply(h, payload)
	case cmdWriteNotify:
		s.events.Wrote(h.p2, statusError(h.p1), leavesUnsure(h.p1))
	case cmdError:
		if len(payload) >= headerSize {
			s.exception(h.p2, payload)
		}
	}
}

func (s *session) withdraw(id uint32, refused bool) {
	l := s.channels[id]
	if l == nil {
		return
	}
	if delete(s.channels, id); refused && !l.created {
		s.events.Refused(id)
		return
	}
	for request, owner := range s.requests {
		if owner == l {
			delete(s.requests, request)
		}
	}
	s.events.Lost(id)
}

func (s *session) reply(h header, payload []byte) {
	l := s.requests[h.p2]
	if l == nil || h.command == cmdEventAdd && len(payload) == 0 {
		return
	}
	var reading channel.Reading
	err := statusError(h.p1)
	switch {
	case s.channels[l.id] != l:
		err = errors.New("it was closed")
	case err != nil:
	case dbr(h.dataType) == l.native+withTime:
		reading, err = l.reading(h.count, payload)
	case dbr(h.dataType) == l.native+withControl && h.command == cmdReadNotify:
		if err = l.learn(payload); err == nil {
			l.described = true
			s.say(s.valueRequest(cmdReadNotify, l, h.p2))
			return
		}
	default:
		err = fmt.Errorf("the server answered with type %d, which was not asked for", h.dataType)
	}
	if h.command == cmdReadNotify {
		delete(s.requests, h.p2)
	}
	s.events.Got(h.p2, reading, err)
}

// exception handles the failure of a request, whose header and an explanation are the payload.
func (s *session) exception(status uint32, payload []byte) {
	request, explanation := plainHeader(payload), payload[headerSize:]
	if wire.Uint16(payload[2:]) == 0xFFFF {
		explanation = explanation[min(8, len(explanation)):]
	}
	cause := statusError(status)
	if cause == nil {
		cause = errors.New("the server reported an error")
	}
	err := fmt.Errorf("%w (%.200q)", cause, cString(explanation))
	switch request.command {
	case cmdReadNotify, cmdWrite:
		delete(s.requests, request.p2)
		s.events.Got(request.p2, channel.Reading{}, err)
	case cmdEventAdd:
		s.events.Got(request.p2, channel.Reading{}, err)
	case cmdWriteNotify:
		s.events.Wrote(request.p2, err, leavesUnsure(status))
	case cmdCreateChan:
		s.withdraw(request.p1, false)
	}
}
