// Package wiretest plays bytes to an epics.Session, for tests of a wire format.
package wiretest

import (
	"fmt"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/driver/epics"
)

// The numbers that a Player uses.
const (
	Channel      = 1
	Get          = 2
	Subscription = 3
)

// A Player is a client that opens one channel, reads it and subscribes to it.
type Player struct {
	Session  epics.Session
	Out      []byte   // what the session has said
	Log      []string // its events
	Readings []channel.Reading

	name    string
	created bool
}

// New connects a session that will open the named channel.
func New(connect func(*[]byte, epics.Events) epics.Session, name string) *Player {
	p := &Player{name: name}
	p.Session = connect(&p.Out, p)
	return p
}

// Play delivers data in pieces of the given size, as TCP might.
func (p *Player) Play(data []byte, piece int) error {
	for start, end := 0, 0; end < len(data); {
		end = min(end+piece, len(data))
		used, err := p.Session.Receive(data[start:end:end])
		if err != nil {
			return err
		}
		start += used
	}
	return nil
}

func (p *Player) note(facts ...any) { p.Log = append(p.Log, fmt.Sprintln(facts...)) }

// Ready implements epics.Events.
func (p *Player) Ready() { p.Session.Create(Channel, p.name, false) }

// Found implements epics.Events.
func (p *Player) Found(id uint32, server epics.Server) { p.note("found", id, server.Address) }

// Created implements epics.Events.
func (p *Player) Created(id uint32) {
	p.created = true
	p.note("created", id, p.Session.Get(id, Get, true), p.Session.Subscribe(id, Subscription))
}

// Refused implements epics.Events.
func (p *Player) Refused(id uint32) { p.note("refused", id) }

// Lost implements epics.Events.
func (p *Player) Lost(id uint32) {
	p.created = false
	p.note("lost", id)
}

// Got implements epics.Events.
func (p *Player) Got(request uint32, reading channel.Reading, err error) {
	if p.note("got", request, reading.Value, reading.Time, err); err == nil {
		p.Readings = append(p.Readings, reading)
	}
	if p.created {
		p.note(p.Session.Describe(Channel).Kind)
	}
}

// Ended implements epics.Events.
func (p *Player) Ended(request uint32, err error) { p.note("ended", request, err) }

// Wrote implements epics.Events.
func (p *Player) Wrote(id uint32, err error, unsure bool) { p.note("wrote", id, err, unsure) }
