package server

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/fault"
	"tandem/internal/ops"
	"tandem/internal/server/api"
	"tandem/internal/store"
)

// Faults of this package.
var (
	NoRoute     = fault.Define("request.no_route", fault.NotFound, "The server's /docs page lists the routes.")
	TooLarge    = fault.Define("request.too_large", fault.Invalid, "Send less at a time, or raise server.max_body_mb.")
	TooFast     = fault.Define("request.too_fast", fault.Refused, "Wait a second and try again, or raise server.requests_per_second.")
	Foreign     = fault.Define("request.foreign", fault.Refused, "If that name is this server's, put it in server.url or server.hosts.")
	CannotServe = fault.Define("server.cannot_start", fault.Failed, "Check the [server] table of tandem.toml: see docs/service.md.")
)

func statusOf(f *fault.Error) int {
	for code, status := range map[*fault.Code]int{
		access.Unknown: http.StatusUnauthorized, TooLarge: http.StatusRequestEntityTooLarge, TooFast: http.StatusTooManyRequests,
		ops.ShuttingDown: http.StatusServiceUnavailable, store.Unavailable: http.StatusServiceUnavailable, store.TooNew: http.StatusServiceUnavailable,
		fault.Unexpected: http.StatusInternalServerError,
	} {
		if f.Is(code) {
			return status
		}
	}
	switch f.Kind {
	case fault.Invalid:
		return http.StatusUnprocessableEntity
	case fault.NotFound:
		return http.StatusNotFound
	case fault.Refused:
		return http.StatusForbidden
	case fault.Failed: // a channel, an archiver or a file failed, and not the server
		return http.StatusFailedDependency
	}
	return http.StatusConflict
}

func problem(err error) *api.Problem {
	if p, ok := errors.AsType[*api.Problem](err); ok {
		return p
	}
	f := fault.From(err)
	return problemWith(statusOf(f), f)
}

func problemWith(status int, f *fault.Error) *api.Problem {
	return &api.Problem{Type: "urn:tandem:fault:" + f.Code, Title: http.StatusText(status), Status: status,
		Detail: f.Message, Code: f.Code, Hint: f.Hint, Kind: f.Kind, Severity: f.Severity}
}

// humaProblem gives huma's own refusals, of parameters and bodies, the same shape as ours.
func humaProblem(status int, message string, causes ...error) huma.StatusError {
	var parts []string
	for _, cause := range causes[:min(len(causes), 5)] {
		if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
			parts = append(parts, detail.Location+": "+detail.Message) // its Error would repeat the whole input
		} else if cause != nil {
			parts = append(parts, cause.Error())
		}
	}
	if len(parts) > 0 {
		message = strings.Join(parts, "; ")
	}
	code := ops.BadRequest
	if status == http.StatusRequestEntityTooLarge {
		code = TooLarge
	} else if status >= http.StatusInternalServerError {
		code = fault.Unexpected
	}
	return problemWith(status, code.New("%.1000s", message))
}

// refuse answers with a problem, outside huma.
func refuse(w http.ResponseWriter, err error) {
	p := problem(err)
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="tandem"`)
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // the client has gone
}

// unrouted turns the plain-text 404 or 405 of a ServeMux into a problem.
type unrouted struct {
	http.ResponseWriter
	request *http.Request
}

func (u unrouted) WriteHeader(status int) {
	if status != http.StatusMethodNotAllowed {
		status = http.StatusNotFound
	}
	refuse(u.ResponseWriter, problemWith(status, NoRoute.New("there is no route %.20s %.200s", u.request.Method, u.request.URL.EscapedPath())))
}

func (unrouted) Write(text []byte) (int, error) { return len(text), nil }
