// Package wire is what the HTTP providers share: posting a request, reading its
// events, and turning every way in which that fails into an llm.Failure that holds no key.
package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/tmaxmax/go-sse"

	"tandem/internal/fault"
	"tandem/internal/llm"
)

// Limits on a reply, in bytes on the wire.
const (
	longestEvent = 4 << 20
	longestReply = 64 << 20
	longestError = 64 << 10
)

// A Post is one request to a model's server.
type Post struct {
	Endpoint llm.Endpoint
	URL      *url.URL
	Headers  map[string]string // the endpoint's own override them
	Fields   map[string]any    // of the body
	Messages any               // the body's last field, so that a conversation grows at the end
	ListName string            // that field's name, if it is not "messages"
}

// A Reader assembles a reply from a stream's events.
type Reader interface {
	// Read takes one event's data, and reports whether it was the last.
	Read(data []byte) (last bool, err error)
	// Reply fails unless the server said that the reply was complete.
	Reply() (llm.Reply, error)
}

// Address joins a path to a base URL, keeping the base's query. A base that already
// ends in the path, or in the start of it, does not get it twice.
func Address(base, path string) (*url.URL, error) {
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, &llm.Failure{Err: llm.BadRequest.New("the model's base_url is not an http or https URL"), Unbilled: true}
	}
	first, _, _ := strings.Cut(path, "/")
	u.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/"+path), "/"+first) + "/" + path
	u.RawPath = ""
	return u, nil
}

// Send makes one attempt. If ctx ends first, the error is ctx's.
func (p Post) Send(ctx context.Context, reader Reader) (llm.Reply, error) {
	err := p.stream(ctx, reader)
	var reply llm.Reply
	if err == nil {
		reply, err = reader.Reply()
	}
	if err == nil {
		return reply, nil
	}
	if ctx.Err() != nil {
		return llm.Reply{}, ctx.Err()
	}
	failure, ok := errors.AsType[*llm.Failure](err)
	if !ok {
		failure = &llm.Failure{Err: llm.CutOff.New("the reply was cut off: %v", err), Retryable: true}
	}
	// Made afresh, so that no wrapped cause keeps the words that are taken out.
	was := failure.Err
	failure.Err = &fault.Error{Code: was.Code, Hint: was.Hint, Kind: was.Kind, Severity: was.Severity,
		Message: fmt.Sprintf("%s at %s: %.600s", p.Endpoint.Model, p.URL.Host, p.withoutSecrets(was.Message))}
	return llm.Reply{}, failure
}

func (p Post) stream(ctx context.Context, reader Reader) error {
	var sent atomic.Bool
	request, err := p.request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}))
	if err != nil {
		return &llm.Failure{Err: llm.BadRequest.New("%v", err), Unbilled: true}
	}
	// A redirect would carry the key and the conversation to a place that nobody configured.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return unanswered(err, sent.Load())
	}
	defer response.Body.Close()

	limited := &io.LimitedReader{R: response.Body, N: longestReply}
	body := bufio.NewReader(limited)
	if first, _ := body.Peek(1); response.StatusCode != http.StatusOK || bytes.ContainsAny(first, "{[<") {
		text, _ := io.ReadAll(io.LimitReader(body, longestError))
		return refusal(response, text)
	}
	// Some servers end their last event with one newline, or none.
	for event, err := range sse.Read(io.MultiReader(body, strings.NewReader("\n\n")), &sse.ReadConfig{MaxEventSize: longestEvent}) {
		if limited.N == 0 || errors.Is(err, bufio.ErrTooLong) {
			return &llm.Failure{Err: llm.CutOff.New("the reply passed the limit of %d MB, or %d MB in one event", longestReply>>20, longestEvent>>20)}
		}
		if err != nil {
			return err
		}
		data := []byte(strings.TrimSpace(event.Data))
		if said, is := complaintIn(data); is || event.Type == "error" {
			return said.failure(0)
		}
		if len(data) > 0 {
			if last, err := reader.Read(data); last || err != nil {
				return err
			}
		}
	}
	return nil
}

func (p Post) request(ctx context.Context) (*http.Request, error) {
	fields := maps.Clone(p.Fields)
	for key, value := range p.Endpoint.Extra {
		switch _, ours := p.Fields[key]; key {
		case "model", "messages", "input", "system", "instructions", "stream", "tools", "tool_choice", "n",
			"max_tokens", "max_completion_tokens", "max_output_tokens":
			return nil, fmt.Errorf("extra cannot set %q: Tandem's budgets and tools depend on it", key)
		default:
			if fields[key] = value; ours && value == false {
				delete(fields, key)
			}
		}
	}
	head, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	tail, err := json.Marshal(p.Messages)
	if err != nil {
		return nil, err
	}
	body := fmt.Appendf(head[:len(head)-1], `,%q:%s}`, cmp.Or(p.ListName, "messages"), tail)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for _, headers := range []map[string]string{{"Content-Type": "application/json", "Accept": "text/event-stream", "User-Agent": "tandem"}, p.Headers, p.Endpoint.Headers} {
		for name, value := range headers {
			if value = strings.TrimSpace(value); strings.ContainsAny(name+value, "\r\n\x00") {
				return nil, fmt.Errorf("the header %q holds a line break", name)
			}
			request.Header.Set(name, value)
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	return request, nil
}

// withoutSecrets removes whatever could be a credential, since servers echo them in complaints.
func (p Post) withoutSecrets(message string) string {
	const shortestSecret = 6
	password, _ := p.URL.User.Password()
	secrets := []string{p.Endpoint.APIKey, password}
	for _, value := range p.Endpoint.Headers {
		secrets = append(secrets, strings.Fields(value)...)
	}
	for _, values := range p.URL.Query() {
		secrets = append(secrets, values...)
	}
	for _, secret := range secrets {
		if secret = strings.TrimSpace(secret); len(secret) >= shortestSecret {
			message = strings.NewReplacer(secret, "[hidden]", url.QueryEscape(secret), "[hidden]").Replace(message)
		}
	}
	return strings.Join(strings.Fields(message), " ")
}
