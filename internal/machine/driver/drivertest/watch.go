package drivertest

import (
	"context"
	"errors"
	"time"

	"tandem/internal/machine/channel"
)

// await discards readings until one is wanted.
func (t *trial) await(readings <-chan channel.Reading, what string, wanted func(channel.Reading) bool) channel.Reading {
	t.Helper()
	var last channel.Reading
	for timeout := time.After(patience); ; {
		select {
		case reading, open := <-readings:
			if !open {
				t.Fatalf("Watch closed before %s", what)
			}
			if last = reading; wanted(reading) {
				return reading
			}
		case <-timeout:
			t.Fatalf("Watch never sent %s; its last reading was %+v", what, last)
		}
	}
}

func (t *trial) awaitNumber(readings <-chan channel.Reading, x float64) channel.Reading {
	t.Helper()
	return t.await(readings, channel.FormatNumber(x), func(r channel.Reading) bool {
		return r.Channel == t.Number && r.Err == nil && r.Setpoint().Equal(channel.Number(x))
	})
}

func watchChanges(t *trial) {
	t.write(t.Number, channel.Number(0.125))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first, second := t.driver.Watch(ctx, []string{t.Number}), t.driver.Watch(t.Context(), []string{t.Number})
	if present := t.awaitNumber(first, 0.125); present.Units != t.Units {
		t.Errorf("watched in %q, want %q", present.Units, t.Units)
	}
	t.write(t.Number, channel.Number(0.25))
	t.awaitNumber(first, 0.25)
	if t.Change != nil {
		t.Change(t.T, 0.5)
		t.awaitNumber(first, 0.5)
	}
	cancel()
	returns(t, "Watch, after its context ended,", func() (left int) {
		for range first {
			left++
		}
		return left
	})
	t.write(t.Number, channel.Number(0.75))
	t.awaitNumber(second, 0.75)
}

func watchMissing(t *trial) {
	var missing, present bool
	t.await(t.driver.Watch(t.Context(), []string{t.Missing, t.Number}), "an error for one name and a value for the other", func(r channel.Reading) bool {
		missing = missing || r.Channel == t.Missing && r.Err != nil
		present = present || r.Channel == t.Number && r.Err == nil
		return missing && present
	})
}

func slowWatcher(t *trial) {
	t.write(t.Number, channel.Number(0))
	readings := t.driver.Watch(t.Context(), []string{t.Number})
	t.awaitNumber(readings, 0)
	for i := range 150 {
		if err := t.put(t.Number, channel.Number(float64(i%32)/64)); err != nil {
			t.Fatal(err)
		}
	}
	t.write(t.Number, channel.Number(0.875))
	t.awaitNumber(readings, 0.875)
}

func frozenServer(t *trial) {
	t.write(t.Number, channel.Number(0.25))
	var done <-chan error
	t.Suspend(t.T, func() {
		var err error
		if done, err = t.driver.Put(t.within(brief), t.Number, channel.Number(0.5)); err != nil {
			t.Fatal(err)
		}
		if t.readAll(t.within(brief), t.Number)[0].Err == nil || t.resolveAll(t.within(brief), t.Number)[0].Err == nil {
			t.Error("a frozen server seemed to answer")
		}
	})
	// A driver may give up on the connection, but must not call that a refusal.
	switch err := t.answer(done); {
	case err == nil:
		t.expect(t.Number, channel.Number(0.5))
	case !errors.Is(err, channel.Unanswered):
		t.Errorf("the late answer is %#v", err)
	}
}

func lostServer(t *trial) {
	const refused = 0.640625
	t.write(t.Number, channel.Number(0.421875))
	readings := t.driver.Watch(t.Context(), []string{t.Number})
	t.awaitNumber(readings, 0.421875)
	t.Restart(t.T, func() {
		t.await(readings, "the loss", func(r channel.Reading) bool { return r.Err != nil })
		if t.readAll(t.within(brief), t.Number)[0].Err == nil || t.resolveAll(t.within(brief), t.Number)[0].Err == nil {
			t.Error("a server that is down seemed to answer")
		}
		if t.put(t.Number, channel.Number(refused)) == nil {
			t.Error("a put to a server that is down succeeded")
		}
	})
	again := t.await(readings, "a reading after the restart", func(r channel.Reading) bool { return r.Err == nil })
	now := t.read(t.Number).Setpoint()
	if !again.Setpoint().Equal(now) {
		t.Errorf("after the restart Watch sent %s, but the channel reads %s", again.Setpoint(), now)
	}
	if now.Number == refused {
		t.Error("a put that failed landed after the restart")
	}
	t.write(t.Number, channel.Number(0.75))
	t.awaitNumber(readings, 0.75)
}
