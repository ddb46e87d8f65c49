package remote

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/coder/websocket"

	"tandem/internal/run"
	"tandem/internal/store"
)

// outage is how long Follow goes on trying to reach a server that it has lost.
const outage = 2 * time.Minute

// Follow implements ops.Server. After a dropped connection it resumes, with no event missed or repeated.
func (c wire) Follow(ctx context.Context, id string, see func(run.Event) error) (run.Run, error) {
	r, err := c.Run(ctx, id)
	if err != nil {
		return r, err
	}
	f := follower{Client: c.Client, root: r.Root, see: see, heard: time.Now()}
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, 2*time.Second) {
		if err = f.listen(ctx); err == nil {
			var ended run.Run
			if ended, err = c.Run(ctx, r.ID); err == nil && ended.State.Ended() {
				return ended, nil
			} else if err == nil { // a proxy, too, can close a socket politely
				err = Unreachable.New("the stream of %s ended early", c.URL)
			}
		}
		switch {
		case f.refused != nil:
			return r, f.refused
		case !errors.Is(err, Unreachable) && !errors.Is(err, store.Unavailable):
			return r, err
		case time.Since(f.heard) > outage:
			return r, Unreachable.New("lost sight of run %s, which may still be going: %s", r.ID, err).WithHint("Look at it with `tandem runs show %s`.", r.ID)
		case !pause(ctx, wait):
			return r, context.Cause(ctx)
		}
	}
}

type follower struct {
	*Client
	root    string
	see     func(run.Event) error
	after   int64
	heard   time.Time
	refused error // by see
}

// listen passes on events for as long as one connection lasts. It returns nil once the runs have ended.
func (f *follower) listen(ctx context.Context) error {
	address := f.URL + "/api/v1/events?" + url.Values{"root": {f.root}, "until_end": {"true"}, "after": {strconv.FormatInt(f.after, 10)}}.Encode()
	dialling, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	conn, response, err := websocket.Dial(dialling, address, &websocket.DialOptions{HTTPClient: f.HTTP}) //nolint:bodyclose // Dial closes it
	if err != nil && response != nil && response.StatusCode != http.StatusTooManyRequests {
		return f.refusal(response)
	} else if err != nil {
		return f.lost(ctx, err)
	}
	defer conn.CloseNow() //nolint:errcheck // it is usually closed already
	conn.SetReadLimit(-1)
	for {
		_, text, err := conn.Read(ctx) // TCP's keep-alive ends a connection whose server has vanished
		f.heard = time.Now()
		if websocket.CloseStatus(err) == websocket.StatusNormalClosure {
			return nil
		} else if err != nil {
			return f.lost(ctx, err)
		}
		var e run.Event
		if err := json.Unmarshal(text, &e); err != nil {
			return NotTandem.New("an event from %s cannot be read: %w", f.URL, err)
		}
		if f.after, f.refused = e.Seq, f.see(e); f.refused != nil {
			return f.refused
		}
	}
}
