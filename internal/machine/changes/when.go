package changes

import (
	"context"
	"time"

	"tandem/internal/machine/history"
)

// date asks the archiver when the largest changes that no writer is on record for were made.
// It reads every sample, since the time of the last one alone may be that of a later reconnection or scan.
func (m *Machine) date(ctx context.Context, r *Report) {
	var undated []*Change
	var names []string
	for i := range r.Changes {
		if c := &r.Changes[i]; c.Time.IsZero() && c.Source == fromArchiver && c.Now.IsNumber() && len(names) < tracedAtOnce {
			undated, names = append(undated, c), append(names, c.Channel)
		}
	}
	if len(names) == 0 {
		return
	}
	all, err := m.History(ctx, history.Span{Channels: names, From: r.Since, To: r.Until})
	if err != nil || len(all) != len(names) {
		return // the changes stand without their times
	}
	for i, c := range undated {
		c.Time = c.reached(all[i].Samples)
	}
}

// reached is when the channel last came to its present value, or the zero time if the samples do not show that.
func (c *Change) reached(samples []history.Sample) time.Time {
	for i := len(samples) - 1; i >= 0; i-- {
		if samples[i].Value.Equal(c.Now) {
			continue
		}
		if i == len(samples)-1 || samples[i].Disconnected {
			break
		}
		return samples[i+1].Time
	}
	return time.Time{}
}
