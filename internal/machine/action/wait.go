package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
)

// TimedOut is the fault of a wait whose condition did not come about.
var TimedOut = fault.Define("plan.wait_timed_out", fault.Failed, "Look at the channel, or give the wait a longer timeout.")

// Wait passes a time, or waits for a condition.
type Wait struct {
	Seconds *envelope.Seconds  `json:"seconds,omitempty" edit:"yes"`
	Until   *channel.Condition `json:"until,omitempty"`
	Timeout envelope.Seconds   `json:"timeout,omitempty" edit:"yes"`
}

// Validate implements Action.
func (a *Wait) Validate() error {
	if err := cmp.Or(CheckTime("timeout", a.Timeout), CheckTime("seconds", valueOr(a.Seconds, 0))); err != nil {
		return err
	}
	switch {
	case a.Until == nil && (a.Seconds == nil || a.Timeout != 0):
		return errors.New(`a wait needs "seconds", or "until" and "timeout"`)
	case a.Until == nil:
		return nil
	case a.Timeout == 0 || a.Seconds != nil:
		return errors.New(`a wait with "until" needs a "timeout", and no "seconds"`)
	}
	return cmp.Or(a.Until.Validate(), CheckName("until.channel", a.Until.Channel, ""))
}

// Expand implements Action.
func (a *Wait) Expand(Expander) error { return nil }

// Channels implements Action.
func (a *Wait) Channels() Channels {
	if a.Until == nil {
		return Channels{}
	}
	return Channels{Read: []string{a.Until.Channel}}
}

// Describe implements Action.
func (a *Wait) Describe() string {
	if a.Until != nil {
		return fmt.Sprintf("wait until %s, for at most %s", a.Until, a.Timeout)
	}
	return "wait " + valueOr(a.Seconds, 0).String()
}

// Envelope implements Action.
func (a *Wait) Envelope(l *Layout) error {
	l.add(Step{Takes: valueOr(a.Seconds, 0)})
	return nil
}

// Run implements Action. After a pause, the wait starts again.
func (a *Wait) Run(ctx context.Context, s *Stage) error {
	return s.each(func(Step) error {
		return s.persist(ctx, false, func() error {
			if err := s.ready(ctx); err != nil || s.rehearsing() {
				return err
			}
			if a.Until != nil {
				return a.waitUntil(ctx, s)
			}
			return s.wait(ctx, a.Seconds.Duration())
		})
	})
}

// waitUntil relies on a monitor, and also reads now and then, since a monitor's dead band can hide a change.
func (a *Wait) waitUntil(ctx context.Context, s *Stage) error {
	name := []string{a.Until.Channel}
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	changes := s.Driver.Watch(watching, name)
	defer s.Host.Idle()()
	var reading channel.Reading
	var readAt time.Time
	for began, changed := time.Now(), true; ; {
		late := time.Since(began) > a.Timeout.Duration()
		if changed || late || time.Since(readAt) > 4*lookEvery(time.Since(began)) {
			reading, readAt = s.Driver.Read(ctx, name)[0], time.Now()
		}
		switch {
		case a.Until.Holds(reading):
			return nil
		case late && ctx.Err() == nil:
			return TimedOut.New("waited %s until %s, but %s", a.Timeout, a.Until, reading.Finding())
		}
		changed = false
		select {
		case update := <-changes:
			changed = a.Until.Holds(update)
		case <-time.After(min(lookEvery(time.Since(began)), a.Timeout.Duration())):
		case <-ctx.Done():
		}
		if err := s.ready(ctx); err != nil {
			return err
		}
	}
}
