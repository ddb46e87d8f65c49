package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/machine/channel"
	"tandem/internal/ops"
)

// watchEvery is as often as an eye can use a new value.
const watchEvery = 100 * time.Millisecond

// A channel that has sent nothing for confirmEvery is read, and has confirmWithin to answer.
const (
	confirmEvery  = time.Second
	confirmWithin = 2 * time.Second
)

const watchGuide = `As a WebSocket, each message is an array of readings: at first the present ones, and then those that have changed, at most ten times a second.
It takes no patterns. It closes as the stream of events does.
With confirm, Tandem also reads the quiet channels about once a second, and sends {"answering": [NAMES]}. That tells a steady channel from a server that hangs.

As a plain request, it answers with the present readings.`

func (s *Server) addWatch() {
	o := route(s, ops.Info{At: "GET /api/v1/channels/watch", ID: "watch-channels", Role: access.Viewer, Tag: "machine", Says: "Follow channels' values", More: watchGuide},
		func(ctx context.Context, c caller, in *struct {
			Channels []string `query:"channel,explode" required:"true" minItems:"1" maxItems:"200"`
			Confirm  bool     `query:"confirm" doc:"Also say which of the quiet channels still answer."`
		}) (*huma.StreamResponse, error) {
			if !wantsSocket(c) {
				readings, err := c.Get(ctx, in.Channels)
				return &huma.StreamResponse{Body: func(huma.Context) { writeJSON(c, readings) }}, err
			}
			return &huma.StreamResponse{Body: func(huma.Context) {
				s.socket(c, func(ctx context.Context, conn *websocket.Conn, _ *cork) error {
					return s.watch(ctx, conn, c, in.Channels, in.Confirm)
				})
			}}, s.roomForSocket()
		})
	o.Responses["200"] = &huma.Response{Description: "The present readings", Content: map[string]*huma.MediaType{"application/json": {Schema: schemaOf[[]channel.Reading](s)}}}
	o.Responses["101"] = &huma.Response{Description: "A WebSocket of readings"}
}

// watch sends each channel's latest reading, so a fast channel cannot flood a slow client.
func (s *Server) watch(ctx context.Context, conn *websocket.Conn, c caller, names []string, confirm bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	readings, fresh := c.Watch(ctx, names), map[string]channel.Reading{}
	heard := &lastHeard{times: map[string]time.Time{}}
	answering := make(chan []string)
	if confirm {
		go heard.confirm(ctx, s.app.Machine.Router, answering)
	}
	send := func(message any) error {
		patience, done := context.WithTimeout(ctx, socketStall)
		defer done()
		return wsjson.Write(patience, conn, message)
	}
	for tick := time.Tick(watchEvery); ; {
		var err error
		select {
		case reading, open := <-readings:
			if !open {
				return errors.New("the watch has ended")
			}
			fresh[reading.Channel] = reading
			heard.note(reading)
		case answered := <-answering:
			err = send(map[string][]string{"answering": answered})
		case <-tick:
			err = s.stillKnown(ctx, c)
			if err == nil && len(fresh) > 0 {
				err = send(slices.Collect(maps.Values(fresh)))
				clear(fresh)
			}
		}
		if err != nil {
			return err
		}
	}
}

// lastHeard holds when each connected channel of a watch last sent a reading.
type lastHeard struct {
	mu    sync.Mutex
	times map[string]time.Time
}

func (h *lastHeard) note(reading channel.Reading) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.times[reading.Channel] = time.Now()
	if reading.Err != nil {
		delete(h.times, reading.Channel)
	}
}

func (h *lastHeard) quiet() (names []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, at := range h.times {
		if time.Since(at) >= confirmEvery {
			names = append(names, name)
		}
	}
	return names
}

// confirm reads the quiet channels again and again until ctx ends, and passes on those that answer.
func (h *lastHeard) confirm(ctx context.Context, router *channel.Router, answering chan<- []string) {
	for channel.Sleep(ctx, confirmEvery) == nil {
		patience, done := context.WithTimeout(ctx, confirmWithin)
		readings := router.Read(patience, h.quiet())
		done()
		var names []string
		for _, reading := range readings {
			if reading.Err == nil {
				names = append(names, reading.Channel)
			}
		}
		if len(names) == 0 {
			continue
		}
		select {
		case answering <- names:
		case <-ctx.Done():
		}
	}
}
