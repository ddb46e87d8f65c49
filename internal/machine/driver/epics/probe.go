package epics

import (
	"strings"

	"tandem/internal/machine/channel"
)

// A field is the outcome of a probe. If the server has no such channel, it has neither value nor Err.
type field struct {
	channel.Reading
	maxBytes int
}

func (f field) exists() bool { return !f.Value.IsZero() }

// probeOnce is probe for a server that says at once whether it has a name.
func (c *Client) probeOnce(call *call, k *circuit, name string, then func(field)) {
	switch {
	case checkName(name) != nil:
		then(field{})
		return
	case call.ended:
		then(field{Reading: c.unanswered(&pv{name: name, circuit: k})})
		return
	case k.dead != nil:
		then(field{Reading: c.unanswered(&pv{name: name, trouble: k.dead})})
		return
	}
	p := &pv{id: c.nextID(), name: name, probe: true}
	c.byID[p.id] = p
	k.attach(p)
	c.submit(&request{call: call, pv: p, then: func(reading channel.Reading) {
		found := field{Reading: reading}
		if reading.Value.Kind == channel.KindText {
			found.maxBytes = k.session.Describe(p.id).MaxBytes
		}
		if p.circuit != nil {
			k.use().Clear(p.id)
		}
		delete(c.byID, p.id)
		then(found)
	}})
}

// realName finds the record that a name or an alias stands for. Without a NAME field, that is "".
func (c *Client) realName(call *call, k *circuit, record string, then func(actual string, err error)) {
	c.probe(call, k, record+".NAME", func(short field) {
		switch {
		case short.Err != nil:
			then("", short.Err)
		case len(short.Value.Text) != longestString:
			then(short.Value.Text, nil)
		default:
			c.probe(call, k, record+".NAME$", func(long field) {
				switch {
				case long.Err != nil:
					then("", long.Err)
				case strings.HasPrefix(long.Value.Text, short.Value.Text):
					then(long.Value.Text, nil)
				default:
					then("", channel.ReadFailed.New("the real name of %s is unknown: its server gives only the start, %s", record, short.Value.Text))
				}
			})
		}
	})
}

// unitsInFull remembers what units that the protocol cut short stand for.
type unitsInFull struct{ cut, full string }

func (u *unitsInFull) completes(units string) bool { return u != nil && u.cut == units }

func (u *unitsInFull) apply(reading channel.Reading) channel.Reading {
	if u.completes(reading.Units) {
		reading.Units = u.full
	}
	return reading
}

// completeUnits looks in the record's EGU field. The reading stands whatever comes of that.
func (c *Client) completeUnits(call *call, p *pv, reading channel.Reading, then func(*pv, channel.Reading)) {
	c.probe(call, p.circuit, spell(p.name).record+".EGU", func(egu field) {
		if egu.Err == nil {
			p.units = &unitsInFull{cut: reading.Units, full: reading.Units}
			if strings.HasPrefix(egu.Value.Text, reading.Units) {
				p.units.full = egu.Value.Text
			}
		}
		then(p, p.units.apply(reading))
	})
}
