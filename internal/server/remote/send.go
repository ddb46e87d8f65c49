package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"tandem/internal/fault"
	"tandem/internal/ops"
	"tandem/internal/server/api"
)

// stopWithin is well above the time that a server gives runs to acknowledge.
const stopWithin = 15 * time.Second

// wire is a Client as an ops.Server.
type wire struct{ *Client }

// Send implements ops.Server.
func (w wire) Send(ctx context.Context, op ops.Info, in, out any) error {
	r := encode(op, in)
	switch {
	case op.Paged:
		return w.list(ctx, r, out)
	case op.Urgent:
		return w.stop(ctx, r, out)
	}
	_, err := w.exchange(ctx, r, out)
	return err
}

// encode puts each field of an operation's input where its tag says. Zero parameters are left out, unless they are required.
func encode(op ops.Info, in any) request {
	r := request{query: url.Values{}, header: http.Header{}}
	r.method, r.path, _ = strings.Cut(op.At, " ")
	value := reflect.ValueOf(in)
	for _, field := range reflect.VisibleFields(value.Type()) {
		v, tag := value.FieldByIndex(field.Index), field.Tag
		switch {
		case field.Name == "Body":
			r.body = v.Interface()
		case tag.Get("path") != "":
			r.path = strings.Replace(r.path, "{"+tag.Get("path")+"}", segment(text(v)), 1)
		case v.IsZero() && tag.Get("required") != "true":
		case tag.Get("header") != "":
			r.header.Set(tag.Get("header"), text(v))
		case tag.Get("query") != "":
			addParameter(r.query, tag.Get("query"), v)
		}
	}
	if sender, ok := in.(ops.Sender); ok {
		r.body = sender.Sends()
	}
	return r
}

// addParameter writes a list as huma reads it: repeated with ",explode" in the tag, and otherwise with commas.
func addParameter(query url.Values, tag string, v reflect.Value) {
	name, explode := strings.CutSuffix(tag, ",explode")
	if v.Kind() != reflect.Slice {
		query.Set(name, text(v))
		return
	}
	for _, item := range v.Seq2() {
		query.Add(name, text(item))
	}
	if !explode {
		query.Set(name, strings.Join(query[name], ","))
	}
}

func text(v reflect.Value) string {
	if t, ok := v.Interface().(time.Time); ok {
		return t.UTC().Format(time.RFC3339Nano)
	}
	return fmt.Sprint(v.Interface())
}

// exchange decodes the answer into out, and returns the query of the next page, if there is one.
func (c *Client) exchange(ctx context.Context, r request, out any) (next url.Values, err error) {
	response, err := c.do(ctx, r)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, c.lost(ctx, err)
	}
	if err := json.Unmarshal(body, out); err != nil {
		return nil, NotTandem.New("the answer of %s cannot be read: %w", c.URL, err)
	}
	link, more := strings.CutSuffix(response.Header.Get("Link"), `>; rel="next"`)
	if !more {
		return nil, nil
	}
	_, query, _ := strings.Cut(link, "?")
	return url.ParseQuery(query)
}

// list reads pages until it has as many items as the request's limit or, with none, all of them.
func (c *Client) list(ctx context.Context, r request, out any) error {
	limit, _ := strconv.Atoi(r.query.Get("limit")) // 0 is no limit
	all := reflect.ValueOf(out).Elem()
	all.Set(reflect.MakeSlice(all.Type(), 0, 0))
	for r.query != nil && (limit <= 0 || all.Len() < limit) {
		size := api.MaxPage
		if limit > 0 {
			size = min(size, limit-all.Len())
		}
		r.query.Set("limit", strconv.Itoa(size))
		page := reflect.New(all.Type())
		next, err := c.exchange(ctx, r, page.Interface())
		if err != nil || page.Elem().Len() == 0 {
			return err
		}
		all.Set(reflect.AppendSlice(all, page.Elem()))
		r.query = next
	}
	return nil
}

// stop never waits long in silence, and says plainly when it may not have latched.
func (c *Client) stop(ctx context.Context, r request, out any) error {
	silence := Unreachable.New("no answer from %s in %s", c.URL, stopWithin)
	ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(ctx), stopWithin, silence)
	defer cancel()
	if _, err := c.exchange(ctx, r, out); err != nil {
		f := fault.From(err)
		f.Message = "THE STOP IS NOT CONFIRMED: " + f.Message
		return f.WithHint("Use the hardware's own stop, or run `tandem stop` on the server's host.")
	}
	return nil
}

// Artifact implements ops.Server.
func (w wire) Artifact(ctx context.Context, id, name string) (io.ReadCloser, error) {
	response, err := w.do(ctx, request{method: http.MethodGet, path: "/api/v1/runs/" + segment(id) + "/artifacts/" + segment(name)})
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}
