// Package ops defines each of Tandem's operations once: its input, its least role and its handler.
//
// From that one definition follow its route, its entry in the OpenAPI document and its call through a
// server. The role is checked in one place, so it holds alike over HTTP, over MCP and at a terminal.
package ops

import (
	"context"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/fault"
	"tandem/internal/run"
)

// BadRequest is the fault of a request that does not have the form of its operation.
var BadRequest = fault.Define("request.invalid", fault.Invalid, "The server's /docs page describes each request.")

// Info describes an operation.
type Info struct {
	At   string // "METHOD /path"
	ID   string
	Role access.Role // the least that may call it
	Tag  string
	Says string // one line, which completes "may not"
	More string // Markdown

	Status int  // of success; 200 by default. With 202 the answer is a run that has been started.
	Urgent bool // a stop, which no limit may hold up
	Paged  bool // its input has a Limit, and its answer is a list of items that have a Seq

	Reads    any      // a value of the type of a body that the input reads by itself
	Examples []string // of the body: pairs of a title and JSON
}

// Permits refuses a person whose role is too low.
func (info Info) Permits(id access.Identity) error {
	return id.Need(info.Role, strings.ToLower(info.Says[:1])+info.Says[1:])
}

// An Op is an operation. In is a struct whose fields are tagged as path, query or header
// parameters, in huma's way; its field Body, if it has one, is the request's JSON.
type Op[In, Out any] struct {
	info Info
	do   func(context.Context, Session, In) (Out, error)
}

// An Operation is an Op of any input and answer.
type Operation interface {
	Info() Info
	// Mount adds its route, whose requests go through serve.
	Mount(api huma.API, entry huma.Operation, serve Serve)
}

// Serve calls handle as the person who sent a request, and returns the error to answer with.
type Serve func(ctx context.Context, handle func(Session, *url.URL) error) error

var all []Operation

// All lists every operation.
func All() []Operation { return all }

// define registers an operation. Call it only to initialise a package variable.
func define[In, Out any](info Info, do func(context.Context, Session, In) (Out, error)) *Op[In, Out] {
	op := &Op[In, Out]{info, do}
	all = append(all, op)
	return op
}

// Info implements Operation.
func (op *Op[In, Out]) Info() Info { return op.info }

// Call carries the operation out, here or through a server.
func (op *Op[In, Out]) Call(ctx context.Context, s Service, in In) (out Out, err error) {
	if s.Here == nil {
		err = s.server.Send(ctx, op.info, in, &out)
		return out, err
	}
	if err := op.info.Permits(s.Here.Identity()); err != nil {
		return out, err
	}
	defer func() {
		if cause := recover(); cause != nil {
			raised := fault.Recovered(cause)
			err = fault.Panicked.New("%s", raised).WithException(raised)
		}
	}()
	return op.do(ctx, *s.Here, in)
}

// An answer has every header that an operation can send. The server describes only those that apply.
type answer[Out any] struct {
	Link     string `header:"Link" doc:"The next page, as rel=\"next\", if there is one."`
	Location string `header:"Location" doc:"Where to look at the run."`
	Body     Out
}

// Mount implements Operation.
func (op *Op[In, Out]) Mount(api huma.API, entry huma.Operation, serve Serve) {
	huma.Register(api, entry, func(ctx context.Context, in *In) (*answer[Out], error) {
		reply := new(answer[Out])
		err := serve(ctx, func(s Session, requested *url.URL) (err error) {
			call := func() error {
				reply.Body, err = op.Call(ctx, Service{Here: &s}, *in)
				return err
			}
			if !op.info.Paged {
				return call()
			}
			reply.Link, err = page(reflect.ValueOf(in).Elem(), reflect.ValueOf(&reply.Body).Elem(), requested, call)
			return err
		})
		if started, ok := any(reply.Body).(run.Run); ok && op.info.Status == accepted {
			reply.Location = "/api/v1/runs/" + started.ID
		}
		if list := reflect.ValueOf(&reply.Body).Elem(); list.Kind() == reflect.Slice && list.IsNil() {
			list.Set(reflect.MakeSlice(list.Type(), 0, 0)) // a list is never null
		}
		return reply, err
	})
}

// page has fetch fill items with one more than was asked for. If there are that many, it links to the rest.
func page(in, items reflect.Value, requested *url.URL, fetch func() error) (link string, err error) {
	limit := int(in.FieldByName("Limit").Int())
	in.FieldByName("Limit").SetInt(int64(limit + 1))
	if err := fetch(); err != nil || items.Len() <= limit {
		return "", err
	}
	items.SetLen(limit)
	cursor := "before"
	if oldest := in.FieldByName("Oldest"); oldest.IsValid() && oldest.Bool() {
		cursor = "after"
	}
	return NextPage(requested, cursor, items.Index(limit-1).FieldByName("Seq").Int()), nil
}

// NextPage is the Link header that repeats a request with its cursor moved on.
func NextPage(requested *url.URL, cursor string, seq int64) string {
	query := requested.Query()
	query.Set(cursor, strconv.FormatInt(seq, 10))
	next := url.URL{Path: requested.Path, RawQuery: query.Encode()}
	return "<" + next.String() + `>; rel="next"`
}

// Inputs that many operations share.
type (
	// Nothing is the input of an operation that takes none.
	Nothing = struct{}
	// ByID names one thing.
	ByID struct {
		ID string `path:"id" maxLength:"100"`
	}
	// Document is an input that is all JSON.
	Document[T any] struct{ Body T }
)

// A Sender is an input that reads its body by itself. Sends gives that body to a client.
type Sender interface{ Sends() any }
