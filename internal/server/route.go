package server

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/ops"
)

// addOperations gives every operation its route.
func (s *Server) addOperations() {
	for _, op := range ops.All() {
		info := op.Info()
		op.Mount(s.api, s.entry(info), func(ctx context.Context, handle func(ops.Session, *url.URL) error) error {
			return s.handle(ctx, info, func(c caller) error { return handle(*c.Here, c.request.URL) })
		})
		for _, response := range s.describe(info).Responses {
			if !info.Paged {
				delete(response.Headers, "Link")
			}
			if info.Status != http.StatusAccepted {
				delete(response.Headers, "Location")
			}
		}
	}
}

// route adds what only a server can offer, such as a stream or a download, and returns its entry in the OpenAPI document.
func route[In, Out any](s *Server, info ops.Info, handle func(context.Context, caller, *In) (*Out, error)) *huma.Operation {
	huma.Register(s.api, s.entry(info), func(ctx context.Context, in *In) (out *Out, err error) {
		err = s.handle(ctx, info, func(c caller) error {
			out, err = handle(ctx, c, in)
			return err
		})
		return out, err
	})
	return s.describe(info)
}

// entry is a route as huma takes it. A role that is too low is refused before the body is read.
func (s *Server) entry(info ops.Info) huma.Operation {
	method, path, _ := strings.Cut(info.At, " ")
	s.urgent[info.At] = info.Urgent
	return huma.Operation{
		Method: method, Path: path, OperationID: info.ID, Tags: []string{info.Tag}, Summary: info.Says, DefaultStatus: cmp.Or(info.Status, http.StatusOK),
		Description: strings.TrimSpace(info.More + "\n\nLeast role: `" + string(info.Role) + "`."), Extensions: map[string]any{"x-role": info.Role},
		Security: []map[string][]string{{"token": {}}}, MaxBodyBytes: s.maxBody(), BodyReadTimeout: time.Minute,
		// A misspelt parameter must not turn one change into another.
		RejectUnknownQueryParameters: method != http.MethodGet && !info.Urgent,
		Middlewares: huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
			c := callerOf(ctx.Context())
			if err := info.Permits(c.Here.Identity()); err != nil {
				refuse(c.writer, err)
				return
			}
			next(ctx)
		}},
	}
}

// handle does a request's work, and makes a problem of its error.
func (s *Server) handle(ctx context.Context, info ops.Info, work func(caller) error) error {
	c := callerOf(ctx)
	// The body has been read, and its deadline would otherwise end a long request.
	if !info.Urgent {
		_ = http.NewResponseController(c.writer).SetReadDeadline(time.Time{})
	}
	err := work(c)
	if err == nil {
		return nil
	}
	p := problem(err)
	if !info.Urgent && p.Code != access.Unknown.Name && s.remembered.allow(c.Here.By.Name) {
		c.Here.Remember(ctx, info.At, err)
	}
	if p.Status >= http.StatusInternalServerError {
		s.log.Error("a request failed", "route", info.At, "error", err)
	}
	return p
}

// describe adds to a route's entry in the OpenAPI document what its types do not say.
func (s *Server) describe(info ops.Info) *huma.Operation {
	method, path, _ := strings.Cut(info.At, " ")
	item := s.api.OpenAPI().Paths[path]
	o := map[string]*huma.Operation{http.MethodGet: item.Get, http.MethodPost: item.Post, http.MethodPut: item.Put, http.MethodDelete: item.Delete}[method]
	if info.Reads != nil {
		schema := s.schema(reflect.TypeOf(info.Reads))
		content := map[string]*huma.MediaType{"application/json": {Schema: schema}}
		if o.RequestBody == nil {
			o.RequestBody = &huma.RequestBody{}
		} else { // a RawBody, which is a file as people write it
			content["application/yaml"] = &huma.MediaType{Schema: schema}
		}
		o.RequestBody.Content = content
	}
	if info.Examples != nil {
		examples(o, info.Examples...)
	}
	return o
}

func writeJSON(c caller, body any) {
	c.writer.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(c.writer).Encode(body) // the client has gone
}
