package server

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/coder/websocket"
	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/ops"
	"tandem/internal/run"
)

const eventsGuide = `As a WebSocket, it sends each event as one JSON message. Without after, it starts from now. To resume with no gap,
give the last seq that you saw. It closes with 1000 at the end of until_end, 1008 if the token is revoked, and 1001 at a shutdown.

As a plain request, it answers with a page of events, oldest first.`

type eventQuery struct {
	After    int64  `query:"after" minimum:"0" doc:"Only events whose seq is higher."`
	Root     string `query:"root" doc:"Only events of the tree of runs that this run is in."`
	UntilEnd bool   `query:"until_end" doc:"With root: close the WebSocket once those runs have all ended."`
	Limit    int    `query:"limit" default:"100" minimum:"1" maximum:"1000" doc:"For a plain request."`
}

func (s *Server) addEvents() {
	o := route(s, ops.Info{At: "GET /api/v1/events", ID: "events", Role: access.Viewer, Tag: "events", Says: "Follow events", More: eventsGuide},
		func(ctx context.Context, c caller, in *eventQuery) (*huma.StreamResponse, error) {
			from := s.app.DB.Read(ctx)
			if in.Root != "" {
				r, err := run.Brief(from, in.Root)
				if in.Root = r.Root; err != nil {
					return nil, err
				}
			}
			if !wantsSocket(c) {
				events, err := run.Events(from, run.EventFilter{Root: in.Root, After: in.After, Limit: in.Limit + 1})
				return &huma.StreamResponse{Body: func(huma.Context) { writeEvents(c, events, in.Limit) }}, err
			}
			last, err := run.LastEvent(from)
			switch {
			case err != nil:
				return nil, err
			case in.After > last:
				return nil, ops.BadRequest.New("after is %d, but the last event of this store is %d", in.After, last)
			case in.UntilEnd && in.Root == "":
				return nil, ops.BadRequest.New("until_end needs a root")
			case c.request.URL.Query().Get("after") == "":
				in.After = last
			}
			return &huma.StreamResponse{Body: func(huma.Context) {
				s.socket(c, func(ctx context.Context, conn *websocket.Conn, wire *cork) error {
					return s.stream(ctx, conn, wire, c, *in)
				})
			}}, s.roomForSocket()
		})
	o.Responses["200"] = &huma.Response{Description: "A page of events", Content: map[string]*huma.MediaType{"application/json": {Schema: schemaOf[[]run.Event](s)}}}
	o.Responses["101"] = &huma.Response{Description: "A WebSocket of events"}
}

func writeEvents(c caller, events []run.Event, limit int) {
	if len(events) > limit {
		events = events[:limit]
		c.writer.Header().Set("Link", ops.NextPage(c.request.URL, "after", events[limit-1].Seq))
	}
	writeJSON(c, events)
}

// stream returns nil only after the last event of a tree that was to be followed to its end.
func (s *Server) stream(ctx context.Context, conn *websocket.Conn, wire *cork, c caller, q eventQuery) error {
	from, after, moved, ended := s.app.DB.Read(ctx), q.After, true, false
	for recheck := time.Tick(time.Second); ; {
		if err := s.stillKnown(ctx, c); err != nil {
			return err
		}
		if q.UntilEnd && moved && !ended {
			open, err := run.List(from, run.Filter{Root: q.Root, Open: true, Limit: 1})
			if moved, ended = false, len(open) == 0; err != nil {
				return err
			}
		}
		var frames []frame
		var grown <-chan struct{}
		var err error
		if ended { // the hub may not have the last events yet
			frames, err = readFrames(from, q.Root, after)
			after = lastOf(frames, after)
		} else {
			frames, after, grown, err = s.hub.next(ctx, q.Root, after)
		}
		if err != nil || ended && len(frames) == 0 {
			return err
		}
		if len(frames) > 0 {
			moved = moved || slices.ContainsFunc(frames, func(f frame) bool { return f.kind == run.EventState })
			if err := send(conn, wire, frames); err != nil {
				return err
			}
			continue
		}
		select {
		case <-grown:
		case <-recheck:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// send writes frames together, and ends a socket that stalls on any of them.
func send(conn *websocket.Conn, wire *cork, frames []frame) error {
	stalled := time.AfterFunc(socketStall, func() { _ = wire.conn.Close() })
	defer stalled.Stop()
	err := wire.hold(true)
	for i := 0; i < len(frames) && err == nil; i++ {
		err = conn.Write(context.Background(), websocket.MessageText, frames[i].text)
		stalled.Reset(socketStall)
	}
	return errors.Join(err, wire.hold(false))
}
