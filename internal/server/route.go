package server

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/app"
	"tandem/internal/run"
	"tandem/internal/server/access"
)

// An op describes a route.
type op struct {
	at     string // "METHOD /path"
	id     string
	role   access.Role // the least that may call it
	tag    string
	says   string // one line
	more   string // Markdown
	status int    // of success; 200 by default
	urgent bool   // a stop, which no limit may hold up
}

// route adds a route whose input and output are huma's structs, and returns its entry in the OpenAPI document.
func route[In, Out any](s *Server, o op, handle func(context.Context, caller, *In) (*Out, error)) *huma.Operation {
	method, path, _ := strings.Cut(o.at, " ")
	s.urgent[o.at] = o.urgent
	huma.Register(s.api, huma.Operation{
		Method: method, Path: path, OperationID: o.id, Tags: []string{o.tag}, Summary: o.says, DefaultStatus: cmp.Or(o.status, http.StatusOK),
		Description: strings.TrimSpace(o.more + "\n\nLeast role: `" + string(o.role) + "`."), Extensions: map[string]any{"x-role": o.role},
		Security: []map[string][]string{{"token": {}}}, MaxBodyBytes: s.maxBody(), BodyReadTimeout: time.Minute,
		// A misspelt parameter must not turn one change into another.
		RejectUnknownQueryParameters: method != http.MethodGet && !o.urgent,
		Middlewares: huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
			c := callerOf(ctx.Context())
			if err := c.Need(o.role, strings.ToLower(o.says[:1])+o.says[1:]); err != nil {
				refuse(c.writer, err)
				return
			}
			next(ctx)
		}},
	}, func(ctx context.Context, in *In) (*Out, error) {
		c := callerOf(ctx)
		// The body has been read, and its deadline would otherwise end a long request.
		if !o.urgent {
			_ = http.NewResponseController(c.writer).SetReadDeadline(time.Time{})
		}
		out, err := handle(ctx, c, in)
		if err == nil {
			return out, nil
		}
		p := problem(err)
		if !o.urgent && p.Code != access.Unknown.Name && s.remembered.allow(c.Name) {
			app.Session{App: s.app, By: c.Person}.Remember(ctx, o.at, err)
		}
		if p.Status >= http.StatusInternalServerError {
			s.log.Error("a request failed", "route", o.at, "error", err)
		}
		return nil, p
	})
	item := s.api.OpenAPI().Paths[path]
	return map[string]*huma.Operation{http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodDelete: item.Delete}[method]
}

type document[T any] struct{ Body T }

// answer adds a route that answers with one JSON document. A list is never null.
func answer[In, T any](s *Server, o op, handle func(context.Context, caller, *In) (T, error)) *huma.Operation {
	return route(s, o, func(ctx context.Context, c caller, in *In) (*document[T], error) {
		body, err := handle(ctx, c, in)
		if v := reflect.ValueOf(&body).Elem(); v.Kind() == reflect.Slice && v.IsNil() {
			v.Set(reflect.MakeSlice(v.Type(), 0, 0))
		}
		return &document[T]{body}, err
	})
}

// Starting is the input that every route that starts work embeds.
type Starting struct {
	Key string `header:"Idempotency-Key" maxLength:"200" doc:"The same person gets the same run for the same key. A different request with it is a 409."`
}

// start is how the server starts all work: for a worker, so that it outlives the request.
func (in Starting) start(project string) app.Start {
	return app.Start{Detach: true, Project: project, Key: in.Key}
}

type accepted struct {
	Location string `header:"Location" doc:"Where to look at the run."`
	Body     run.Run
}

// starts adds a route that answers 202 with a run.
func starts[In any](s *Server, o op, handle func(context.Context, caller, *In) (run.Run, error)) *huma.Operation {
	o.status = http.StatusAccepted
	return route(s, o, func(ctx context.Context, c caller, in *In) (*accepted, error) {
		r, err := handle(ctx, c, in)
		return &accepted{"/api/v1/runs/" + r.ID, r}, err
	})
}

// Paging is the input that every paged list embeds.
type Paging struct {
	Limit  int   `query:"limit" default:"100" minimum:"1" maximum:"1000"`
	Before int64 `query:"before" minimum:"0" doc:"Only items whose seq is lower."`
}

type page[T any] struct {
	Link string `header:"Link" doc:"The next page, as rel=\"next\", if there is one."`
	Body []T
}

// pageOf takes up to limit+1 items. If there are that many, it links to those after the last that it keeps.
func pageOf[T any](c caller, items []T, limit int, cursor string, seq func(T) int64) *page[T] {
	if len(items) <= limit {
		return &page[T]{Body: append([]T{}, items...)}
	}
	query := c.request.URL.Query()
	query.Set(cursor, strconv.FormatInt(seq(items[limit-1]), 10))
	next := url.URL{Path: c.request.URL.Path, RawQuery: query.Encode()}
	return &page[T]{Link: "<" + next.String() + `>; rel="next"`, Body: items[:limit]}
}

type (
	nothing = struct{}
	byID    struct {
		ID string `path:"id" maxLength:"100"`
	}
)

func writeJSON(c caller, body any) {
	c.writer.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(c.writer).Encode(body) // the client has gone
}
