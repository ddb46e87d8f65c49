package server

import (
	"context"
	"errors"
	"maps"
	"slices"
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

const watchGuide = `As a WebSocket, each message is an array of readings: at first the present ones, and then those that have changed, at most ten times a second.
It takes no patterns. It closes as the stream of events does.

As a plain request, it answers with the present readings.`

func (s *Server) addWatch() {
	o := route(s, ops.Info{At: "GET /api/v1/channels/watch", ID: "watch-channels", Role: access.Viewer, Tag: "machine", Says: "Follow channels' values", More: watchGuide},
		func(ctx context.Context, c caller, in *struct {
			Channels []string `query:"channel,explode" required:"true" minItems:"1" maxItems:"200"`
		}) (*huma.StreamResponse, error) {
			if !wantsSocket(c) {
				readings, err := c.Get(ctx, in.Channels)
				return &huma.StreamResponse{Body: func(huma.Context) { writeJSON(c, readings) }}, err
			}
			return &huma.StreamResponse{Body: func(huma.Context) {
				s.socket(c, func(ctx context.Context, conn *websocket.Conn, _ *cork) error {
					return s.watch(ctx, conn, c, in.Channels)
				})
			}}, s.roomForSocket()
		})
	o.Responses["200"] = &huma.Response{Description: "The present readings", Content: map[string]*huma.MediaType{"application/json": {Schema: schemaOf[[]channel.Reading](s)}}}
	o.Responses["101"] = &huma.Response{Description: "A WebSocket of readings"}
}

// watch sends each channel's latest reading, so a fast channel cannot flood a slow client.
func (s *Server) watch(ctx context.Context, conn *websocket.Conn, c caller, names []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	readings, fresh := c.Watch(ctx, names), map[string]channel.Reading{}
	for tick := time.Tick(watchEvery); ; {
		select {
		case reading, open := <-readings:
			if !open {
				return errors.New("the watch has ended")
			}
			fresh[reading.Channel] = reading
			continue
		case <-tick:
		}
		err := s.stillKnown(ctx, c)
		if err == nil && len(fresh) > 0 {
			patience, done := context.WithTimeout(ctx, socketStall)
			err = wsjson.Write(patience, conn, slices.Collect(maps.Values(fresh)))
			done()
			clear(fresh)
		}
		if err != nil {
			return err
		}
	}
}
