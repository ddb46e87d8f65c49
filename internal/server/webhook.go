package server

import (
	"context"
	"fmt"
	"time"

	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/watch"
	"tandem/internal/webhook"
)

// staleAfter is the age at which a firing is no longer posted.
const staleAfter = 24 * time.Hour

// An announcer posts pending approvals and the firings of watches, in order and at least once.
type announcer struct {
	*webhook.Hook
	seen    int64 // no event up to here is left to announce
	pause   time.Duration
	retry   time.Time
	failure error
}

// An announcement's Text is for chat services, which read it as markup, so it holds nobody's words.
type announcement struct {
	Type     string        `json:"type"`
	Seq      int64         `json:"seq"`
	Text     string        `json:"text"`
	URL      string        `json:"url"`
	Approval gate.Approval `json:"approval,omitzero"`
	Firing   *watch.Firing `json:"firing,omitempty"`
}

// announce posts each pending approval and each firing that has not been posted. After a failure it
// waits, longer each time, and tries that one again for as long as it is still of use.
func (s *Server) announce(ctx context.Context) error {
	w, from := &s.announcer, s.app.DB.Read(ctx)
	if time.Now().Before(w.retry) {
		return w.failure
	}
	last, err := run.LastEvent(from)
	if err != nil || last == w.seen {
		return err
	}
	stored, err := store.Scalar[int64](from, `SELECT seq FROM webhook_cursor`)
	if err != nil {
		return err
	}
	types := []string{gate.EventApproval + gate.Pending, watch.EventFired, watch.EventDiagnosed}
	events, err := run.Events(from, run.EventFilter{Types: types, After: max(stored, w.seen), Limit: eventPage})
	for i := 0; i < len(events) && err == nil; i++ {
		if err = s.announceOne(ctx, events[i]); err == nil {
			w.seen = events[i].Seq
		}
	}
	if err != nil {
		w.pause = min(time.Minute, max(250*time.Millisecond, 2*w.pause))
		w.retry, w.failure = time.Now().Add(w.pause), err
		return err
	}
	if w.pause = 0; len(events) < eventPage {
		w.seen = max(w.seen, last)
	}
	return nil
}

func (s *Server) announceOne(ctx context.Context, e run.Event) error {
	compose := s.aboutApproval
	if e.Type == watch.EventFired || e.Type == watch.EventDiagnosed {
		compose = s.aboutFiring
	}
	message, err := compose(ctx, e)
	if err != nil || message.Text == "" {
		return err
	}
	message.Type, message.Seq = e.Type, e.Seq
	if err := s.announcer.Post(ctx, message); err != nil {
		return err
	}
	return s.app.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		return tx.Exec(`UPDATE webhook_cursor SET seq = $1 WHERE seq < $1`, e.Seq)
	})
}

// aboutApproval has no text for an approval that has been decided or changed since.
func (s *Server) aboutApproval(ctx context.Context, e run.Event) (announcement, error) {
	asked := run.DataOf[gate.Approval](e)
	now, err := gate.GetApproval(s.app.DB.Read(ctx), asked.ID)
	if err != nil || now.State != gate.Pending || now.Hash != asked.Hash {
		return announcement{}, err
	}
	return announcement{Approval: asked, URL: s.publicURL() + "/api/v1/approvals/" + asked.ID,
		Text: fmt.Sprintf("Tandem needs a decision on a %s. See it with: tandem approvals show %s", asked.Kind, asked.ID)}, nil
}

// aboutFiring has no text for a firing that is stale. A watch's name cannot hold markup that mentions or links.
func (s *Server) aboutFiring(_ context.Context, e run.Event) (announcement, error) {
	if time.Since(e.Time) > staleAfter {
		return announcement{}, nil
	}
	f := run.DataOf[watch.Firing](e)
	what := map[string]string{watch.Lost: "has lost a connection", watch.Invalid: "has an INVALID reading", watch.Due: "is due", watch.Met: "has fired"}[f.Kind]
	if e.Type == watch.EventDiagnosed {
		what = "has a diagnosis, which is " + f.Diagnosis.State
	} else if f.Kind == watch.Met && f.Value.Kind == channel.KindNumber {
		what += ", at the value " + f.Value.String()
	}
	return announcement{Firing: &f, URL: s.publicURL() + "/api/v1/firings/" + f.ID,
		Text: fmt.Sprintf("Tandem's watch `%s` %s. See it with: tandem watches firings %s", f.Watch, what, f.ID)}, nil
}
