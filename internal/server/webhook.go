package server

import (
	"context"
	"fmt"
	"time"

	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/webhook"
)

// An announcer posts pending approvals, in order and at least once.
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
	Approval gate.Approval `json:"approval"`
}

// announce posts each approval that is still pending and has not been posted. After a failure it
// waits, longer each time, and tries that one again for as long as it stays pending.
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
	events, err := run.Events(from, run.EventFilter{Type: gate.EventApproval + gate.Pending, After: max(stored, w.seen), Limit: eventPage})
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
	asked := run.DataOf[gate.Approval](e)
	now, err := gate.GetApproval(s.app.DB.Read(ctx), asked.ID)
	if err != nil || now.State != gate.Pending || now.Hash != asked.Hash {
		return err
	}
	err = s.announcer.Post(ctx, announcement{Type: e.Type, Seq: e.Seq, Approval: asked, URL: s.publicURL() + "/api/v1/approvals/" + asked.ID,
		Text: fmt.Sprintf("Tandem needs a decision on a %s. See it with: tandem approvals show %s", asked.Kind, asked.ID)})
	if err != nil {
		return err
	}
	return s.app.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		return tx.Exec(`UPDATE webhook_cursor SET seq = $1 WHERE seq < $1`, e.Seq)
	})
}
