package pva

import (
	"cmp"
	"errors"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/epics"
)

// An operation is a get, a put or a monitor. The server must prepare it, and
// says its type in doing so. A channel keeps one get and one put for all uses.
type operation struct {
	id      uint32
	command byte
	link    *link
	request uint32        // of a monitor or an interruption
	write   channel.Value // of an interruption
	top     *node         // nil until it is prepared
	sample  *sample
}

// start begins a message about an operation.
func (s *session) start(op *operation, subcommand byte) int {
	start := s.begin(op.command)
	s.uint32(op.link.sid)
	s.uint32(op.id)
	s.bytes(subcommand)
	return start
}

// requestType numbers a type the first time, and refers to it afterwards: building
// one afresh is much of what an operation costs an IOC.
func (s *session) requestType(number uint16, define func()) {
	if s.defined[number] {
		s.bytes(typeByID)
		s.uint16(number)
		return
	}
	if number < s.cacheSize {
		s.defined[number] = true
		s.bytes(typeWithID)
		s.uint16(number)
	}
	define()
}

// askForAll adds the request field().
func (s *session) askForAll() {
	s.requestType(1, func() {
		s.structure(1)
		s.text("field")
		s.structure(0)
	})
}

// askToBlock adds the request record[block=true]field(value), without which an IOC
// answers a write before the record has processed.
func (s *session) askToBlock() {
	s.requestType(2, func() {
		s.structure(2)
		s.text("field")
		s.structure(1)
		s.text("value")
		s.structure(0)
		for _, name := range []string{"record", "_options"} {
			s.text(name)
			s.structure(1)
		}
		s.text("block")
		s.bytes(byte(codeString))
	})
	s.text("true")
}

func (s *session) prepare(command byte, l *link) *operation {
	if command == cmdPut {
		return s.prepareWith(command, l, s.askToBlock)
	}
	return s.prepareWith(command, l, s.askForAll)
}

func (s *session) prepareWith(command byte, l *link, ask func()) *operation {
	for s.lastOp++; s.lastOp == 0 || s.ops[s.lastOp] != nil; {
		s.lastOp++
	}
	op := &operation{id: s.lastOp, command: command, link: l}
	s.ops[op.id] = op
	defer s.end(s.start(op, subInit))
	ask()
	return op
}

// Get also prepares a write, which changes nothing on the server: Put may follow
// any read, and must not then wait for a round trip.
func (s *session) Get(id, request uint32, describe bool) error {
	l := s.channels[id]
	if l.put == nil && !l.brief && (describe || l.readOnly == nil) {
		l.put = s.prepare(cmdPut, l)
	}
	if l.get == nil {
		l.get = s.prepare(cmdGet, l)
	}
	l.queued = append(l.queued, request)
	s.advance(l)
	return nil
}

// advance sends the next get. A request never shares one that was sent before it came.
func (s *session) advance(l *link) {
	prepared := l.get != nil && l.get.top != nil && (l.put == nil || l.put.top != nil)
	if prepared && len(l.asked) == 0 && len(l.queued) > 0 {
		l.asked, l.queued = l.queued, nil
		s.end(s.start(l.get, 0))
	}
}

func (l *link) target() (target, error) {
	if l.put == nil || l.put.top == nil {
		return target{}, cmp.Or(l.readOnly, errors.New("it has not been read since it connected"))
	}
	return targetIn(l.put.top)
}

func (s *session) Describe(id uint32) (described epics.Description) {
	l := s.channels[id]
	if l.get == nil || l.get.sample == nil {
		described.Obstacle = "it has not been read since it connected"
		return described
	}
	last := l.get.sample
	described.Kind, described.Units = last.current(l.long).Kind, last.units
	described.Labels, _ = last.states()
	if value, _ := l.get.top.find("value"); value != nil && described.Kind == channel.KindNumbers {
		described.Chars = value.code.isArray() && value.code.item().isInteger() && value.code.item().width() == 1
	}
	described.Control, described.Display = last.control, last.display
	if t, err := l.target(); err != nil {
		described.Obstacle = err.Error()
	} else {
		t.narrow(&described.Info)
	}
	return described
}

func (s *session) Put(id uint32, value channel.Value) error {
	l := s.channels[id]
	if _, err := l.target(); err != nil {
		return err
	}
	err := s.sendValue(l.put, l.put.top, value)
	l.writing = err == nil
	return err
}

// Interrupt uses a put of its own, which does not block. It is filed with the monitors, so that it ends with its channel.
func (s *session) Interrupt(id, request uint32, value channel.Value) error {
	op := s.prepareWith(cmdPut, s.channels[id], s.askForAll)
	op.request, op.write, s.monitors[request] = request, value, op
	return nil
}

// continueInterruption writes once the put is prepared, and reports the answer to that.
func (s *session) continueInterruption(op *operation, top *node, err error) {
	if op.top == nil && err == nil {
		if op.top, err = top, s.sendValue(op, top, op.write); err == nil {
			return
		}
	}
	s.Unsubscribe(op.link.id, op.request)
	s.events.Got(op.request, channel.Reading{}, err)
}

func (s *session) sendValue(op *operation, top *node, value channel.Value) error {
	t, err := targetIn(top)
	if err == nil {
		value, err = t.carries(value)
	}
	if err != nil {
		return err
	}
	defer s.end(s.start(op, 0))
	s.value(t, value)
	return nil
}

func (s *session) Subscribe(id, request uint32) error {
	op := s.prepare(cmdMonitor, s.channels[id])
	op.request, s.monitors[request] = request, op
	return nil
}

func (s *session) Unsubscribe(_, request uint32) {
	if op := s.monitors[request]; op != nil {
		s.pair(cmdDestroyRequest, op.link.sid, op.id)
		delete(s.monitors, request)
		delete(s.ops, op.id)
	}
}

// operate handles a reply to a get, a put or a monitor.
func (s *session) operate(command byte, r *reader) {
	op, subcommand := s.ops[r.uint32()], r.byte()
	var refusal error
	if command != cmdMonitor || subcommand&(subInit|subDestroy) != 0 {
		refusal = r.status()
	}
	var top *node
	if subcommand&subInit != 0 && refusal == nil {
		// Read even for an operation that is over: it may define types that later ones refer to.
		if top = s.cache.read(r, 0); top == nil || top.code != codeStruct {
			refusal = errors.New("its type is not a structure")
		}
	}
	switch {
	case r.err != nil || op == nil:
	case op.command != command || (subcommand&subInit != 0) != (op.top == nil) && refusal == nil:
		r.fail(errors.New("a reply does not match its request"))
	case !op.write.IsZero():
		s.continueInterruption(op, top, refusal)
	case op.top == nil:
		s.prepared(op, top, refusal)
	case command == cmdPut:
		if op.link.writing {
			op.link.writing = false
			s.events.Wrote(op.link.id, refusal, false)
		}
	case command == cmdMonitor && (subcommand&subDestroy != 0 || refusal != nil):
		s.endMonitor(op, cmp.Or(refusal, errors.New("the server ended the subscription")))
	case refusal != nil:
		s.answer(op.link, channel.Reading{}, refusal)
	default:
		if op.sample.decode(r, op.top, s.cache); r.err != nil {
			return
		}
		if reading, err := op.sample.reading(op.link.long); command == cmdGet {
			s.answer(op.link, reading, err)
		} else {
			s.events.Got(op.request, reading, err)
		}
	}
}

func (s *session) prepared(op *operation, top *node, refusal error) {
	l := op.link
	if refusal != nil {
		delete(s.ops, op.id)
	} else if op.top = top; op.command != cmdPut {
		op.sample = newSample(top)
	}
	switch {
	case op.command == cmdMonitor && refusal != nil:
		s.endMonitor(op, refusal)
	case op.command == cmdMonitor:
		s.end(s.start(op, subStart))
	case op.command == cmdGet && refusal != nil:
		l.get, l.asked, l.queued = nil, l.queued, nil
		s.answer(l, channel.Reading{}, refusal)
	case refusal != nil:
		l.put, l.readOnly = nil, refusal
		s.advance(l)
	default:
		s.advance(l)
	}
}

func (s *session) endMonitor(op *operation, why error) {
	delete(s.monitors, op.request)
	delete(s.ops, op.id)
	s.events.Ended(op.request, why)
}

func (s *session) answer(l *link, reading channel.Reading, err error) {
	asked := l.asked
	l.asked = nil
	s.advance(l)
	for _, request := range asked {
		s.events.Got(request, reading, err)
	}
}
