package server

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"tandem/internal/config"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// A webhook announces pending approvals, in order and at least once.
type webhook struct {
	url, secret string
	client      http.Client
	seen        int64 // no event up to here is left to announce
	pause       time.Duration
	retry       time.Time
	failure     error
}

// An announcement's Text is for chat services, which read it as markup, so it holds nobody's words.
type announcement struct {
	Type     string        `json:"type"`
	Seq      int64         `json:"seq"`
	Text     string        `json:"text"`
	URL      string        `json:"url"`
	Approval gate.Approval `json:"approval"`
}

func newWebhook(key string, c config.Webhook) (*webhook, error) {
	w := &webhook{url: c.URL, secret: os.Getenv(c.SecretEnv), client: http.Client{Timeout: 10 * time.Second,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	if c.URLEnv != "" {
		w.url = os.Getenv(c.URLEnv)
		if u, err := url.Parse(w.url); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("%s.url_env names %s, which must hold an http:// or https:// URL", key, c.URLEnv)
		}
	}
	if w.url == "" {
		return nil, nil
	}
	if c.SecretEnv != "" && w.secret == "" {
		return nil, fmt.Errorf("%s.secret_env names %s, which is not set", key, c.SecretEnv)
	}
	return w, nil
}

// announce posts each approval that is still pending and has not been posted. After a failure it
// waits, longer each time, and tries that one again for as long as it stays pending.
func (s *Server) announce(ctx context.Context) error {
	w, from := s.webhook, s.app.DB.Read(ctx)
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
	err = s.webhook.post(ctx, announcement{Type: e.Type, Seq: e.Seq, Approval: asked, URL: s.publicURL() + "/api/v1/approvals/" + asked.ID,
		Text: fmt.Sprintf("Tandem needs a decision on a %s. See it with: tandem approvals show %s", asked.Kind, asked.ID)})
	if err != nil {
		return err
	}
	return s.app.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		return tx.Exec(`UPDATE webhook_cursor SET seq = $1 WHERE seq < $1`, e.Seq)
	})
}

func (w *webhook) post(ctx context.Context, message any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if w.secret != "" {
		mac := hmac.New(sha256.New, []byte(w.secret))
		mac.Write(body)
		request.Header.Set("X-Tandem-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	response, err := w.client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // without the URL, which may be a secret
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}
