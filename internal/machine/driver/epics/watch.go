package epics

import (
	"context"
	"time"

	"tandem/internal/machine/channel"
)

const (
	absentAfter      = 2 * time.Second // a name with no reading by then is reported, and still searched for
	resubscribeAfter = 2 * time.Second
	longestBacklog   = 10_000
	// A subscription that has sent no first value by then is made again, with twice the time.
	firstValueWithin = 2 * time.Second
)

// A watch holds each channel's latest reading until its receiver takes it. The client's lock guards it.
type watch struct {
	call    call
	names   []string
	latest  []channel.Reading
	silent  []int // how many subscriptions in a row have sent nothing
	isFresh []bool
	fresh   []int // the places in latest that the receiver has not had, oldest first
	wake    chan struct{}

	keepsAll bool
	backlog  []channel.Reading // those that a later one has replaced before the receiver had them
}

func (w *watch) post(place int, reading channel.Reading) {
	replaced := w.latest[place]
	if w.keepsAll && w.isFresh[place] && len(w.backlog) < longestBacklog && len(replaced.Value.Numbers) == 0 {
		w.backlog = append(w.backlog, replaced)
	}
	if w.latest[place] = reading; !w.isFresh[place] {
		w.isFresh[place], w.fresh = true, append(w.fresh, place)
		signal(w.wake)
	}
}

// Watch implements channel.Driver.
func (c *Client) Watch(ctx context.Context, names []string) <-chan channel.Reading {
	w := &watch{
		names: append([]string(nil), names...), latest: make([]channel.Reading, len(names)),
		silent: make([]int, len(names)), isFresh: make([]bool, len(names)), wake: make(chan struct{}, 1), keepsAll: channel.WantsEveryChange(ctx),
	}
	c.mu.Lock()
	c.reserve(len(names))
	for place := range names {
		c.follow(w, place)
	}
	c.unlock()
	out := make(chan channel.Reading)
	go func() {
		defer close(out)
		defer c.abandon(&w.call)
		defer time.AfterFunc(absentAfter, func() { c.reportAbsent(w) }).Stop()
		for {
			var receiver chan<- channel.Reading
			wake := w.wake
			reading, ok := c.takeFresh(w)
			if ok {
				receiver, wake = out, nil
			}
			select {
			case receiver <- reading:
			case <-wake:
			case <-ctx.Done():
				return
			}
		}
	}()
	return out
}

func (c *Client) takeFresh(w *watch) (channel.Reading, bool) {
	c.mu.Lock()
	defer c.unlock()
	if len(w.backlog) > 0 {
		oldest := w.backlog[0]
		w.backlog = w.backlog[1:]
		return oldest, true
	}
	if len(w.fresh) == 0 {
		return channel.Reading{}, false
	}
	place := w.fresh[0]
	w.isFresh[place], w.fresh = false, w.fresh[1:]
	return w.latest[place], true
}

func (c *Client) reportAbsent(w *watch) {
	c.mu.Lock()
	defer c.unlock()
	for place, name := range w.names {
		if w.latest[place].Severity == "" {
			w.post(place, c.unanswered(c.byName[name]))
		}
	}
}

// follow reads a channel, which connects it and learns its units and states, and then
// subscribes. It starts over whenever the subscription ends.
func (c *Client) follow(w *watch, place int) {
	if w.call.ended {
		return
	}
	c.read(&w.call, w.names[place], true, func(p *pv, first channel.Reading) {
		if first.Err != nil {
			w.post(place, first)
		}
		switch {
		case p == nil:
		case !p.created:
			c.follow(w, place)
		default:
			c.subscribe(w, place, p)
		}
	})
}

func (c *Client) subscribe(w *watch, place int, p *pv) {
	heard, posted := 0, 0 // an update whose text is still being read must not follow a later one
	r := &request{call: &w.call, pv: p}
	silence := time.AfterFunc(firstValueWithin<<min(w.silent[place], 8), func() {
		c.mu.Lock()
		defer c.unlock()
		if heard == 0 {
			c.replaceSilent(w, place, r)
		}
	})
	r.update = func(reading channel.Reading) {
		silence.Stop()
		w.silent[place] = 0
		heard++
		number := heard
		c.completeText(&w.call, p, reading, func(reading channel.Reading) {
			if number > posted {
				posted = number
				w.post(place, c.decoded(p.units.apply(reading)))
			}
		})
	}
	r.then = func(failure channel.Reading) {
		silence.Stop()
		posted = heard
		if w.post(place, failure); !p.created || w.call.ended {
			c.follow(w, place)
			return
		}
		time.AfterFunc(resubscribeAfter, func() {
			c.mu.Lock()
			defer c.unlock()
			c.follow(w, place)
		})
	}
	c.submit(r)
}

// replaceSilent ends a subscription that the server has accepted and never served, and starts over.
// p4p's gateway leaves one so for good when the IOC's first value overtakes its own bookkeeping.
func (c *Client) replaceSilent(w *watch, place int, r *request) {
	if r.then == nil || r.id == 0 {
		return
	}
	r.pv.circuit.use().Unsubscribe(r.pv.id, r.id)
	w.silent[place]++
	r.then = func(channel.Reading) { c.follow(w, place) }
	c.finish(r, channel.Reading{})
}
