package epics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tandem/internal/machine/channel"
)

// putPatience is how long a write may take to leave. A server that is not reading
// must not hold back a write that its caller believes has already gone.
const putPatience = 2 * time.Second

// Put implements channel.Driver.
func (c *Client) Put(ctx context.Context, name string, value channel.Value) (<-chan error, error) {
	unsent := func(why error) error { return channel.Unreachable.New("%s was not written: %w", name, why) }
	c.mu.Lock()
	p := c.byName[name]
	if p != nil && p.long != nil && len(c.encoded(value).Text) > longestString {
		p = p.long
	}
	if p == nil || !p.created {
		c.unlock()
		return nil, unsent(errNotConnected)
	}
	k := p.circuit
	c.unlock()

	deadline := time.Now().Add(putPatience)
	if !k.takeTurn(ctx) {
		return nil, unsent(fmt.Errorf("its server %s is not taking requests", k.address))
	}
	defer k.endTurn()
	if err := ctx.Err(); err != nil {
		return nil, unsent(err)
	}
	c.mu.Lock()
	done, err := k.encodePut(p, value)
	if err != nil {
		c.unlock()
		return nil, err
	}
	batch := k.takeOut()
	c.unlock()
	// The write is last in the batch, so after a failure the server has at most a part of it.
	if err := k.write(batch, deadline); err != nil {
		return nil, unsent(err)
	}
	return done, nil
}

var errNotConnected = errors.New("it is not connected")

func (k *circuit) takeTurn(ctx context.Context) bool {
	select {
	case k.turn <- struct{}{}:
		return true
	default:
	}
	select {
	case k.turn <- struct{}{}:
		return true
	case <-ctx.Done():
	case <-time.After(putPatience / 2):
	}
	return false
}

func (k *circuit) endTurn() { <-k.turn }

func (k *circuit) encodePut(p *pv, value channel.Value) (chan error, error) {
	switch {
	case !p.created || p.circuit != k:
		return nil, channel.Unreachable.New("%s was not written: %w", p.name, errNotConnected)
	case p.resolved.IsValid() && p.resolved != k.address:
		return nil, channel.Unreachable.New("%s was not written: it was checked on %s, but is now served by %s", p.name, p.resolved, k.address)
	case p.put != nil:
		// An IOC would hold the second write back, and the whole circuit with it.
		return nil, channel.PutFailed.New("%s was not written: an earlier write to it has not completed", p.name).
			WithHint("Wait for the device to finish.")
	}
	fitted, err := k.refit(p, value)
	if err != nil {
		return nil, err
	}
	if err := k.session.Put(p.id, fitted); err != nil {
		return nil, channel.PutFailed.New("%s was not written: %v", p.name, err)
	}
	p.put = make(chan error, 1)
	return p.put, nil
}

// refit gives a value as it goes on the wire. It fits it again, since a server that has restarted may have changed the channel's type.
func (k *circuit) refit(p *pv, value channel.Value) (channel.Value, error) {
	described := k.client.decodedInfo(k.session.Describe(p.id).Info)
	if obstacle := cmp.Or(described.Obstacle, p.obstacle); obstacle != "" {
		return value, channel.PutFailed.New("%s was not written: %s", p.name, obstacle)
	}
	fitted, err := described.Fit(p.name, value)
	if err != nil {
		return value, err
	}
	if value.Kind == channel.KindEnum && value.Text != "" && value.Text != fitted.Text {
		return value, channel.Unfit.New("%s was not written: its state %v is no longer %q", p.name, value.Number, value.Text)
	}
	return k.client.encoded(fitted), nil
}

// Interrupt implements channel.Interrupter. An IOC queues a write with completion behind any other to the same
// record, so a motor's STOP would arrive when its move is over.
func (c *Client) Interrupt(ctx context.Context, name string, value channel.Value) error {
	var answer channel.Reading
	c.run(ctx, 1, func(call *call) {
		c.read(call, name, false, func(p *pv, reading channel.Reading) { // which connects it
			if answer = reading; reading.Err == nil {
				c.submit(&request{call: call, pv: p, write: value, then: func(taken channel.Reading) { answer = taken }})
			}
		})
	})
	if answer.Err != nil {
		return answer.Err
	}
	return nil
}

func (k *circuit) interrupt(r *request) error {
	fitted, err := k.refit(r.pv, r.write)
	if err != nil {
		return err
	}
	return k.session.Interrupt(r.pv.id, r.id, fitted)
}

// Wrote implements Events.
func (k *circuit) Wrote(id uint32, err error, unsure bool) {
	if p := k.own(id); p != nil {
		p.answerPut(err, unsure)
	}
}

func (p *pv) answerPut(err error, unsure bool) {
	switch {
	case p.put == nil:
	case unsure:
		p.put <- channel.Unanswered.New("the write to %s was not answered: %v", p.name, err)
	case err != nil:
		p.put <- channel.PutFailed.New("the write to %s failed: %v", p.name, err)
	default:
		p.put <- nil
	}
	p.put = nil
}
