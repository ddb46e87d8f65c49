// Package llmtest is a scripted model server for tests. It listens on loopback, and speaks Chat Completions,
// Responses or Anthropic's Messages by the path that is asked for. It refuses with status 400 what those
// services refuse; rules.go has the rules that depend on the model's name.
package llmtest

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"tandem/internal/llm"
)

// A Step is the answer to one request. Its fields combine: thinking, text, calls, hanging and a cut come in that order.
type Step struct {
	Thinking  string // the server signs it, and expects it back
	Text      string
	Calls     []llm.Call // one without an ID gets a unique one
	Usage     *llm.Usage // nil reports 100 tokens in and 20 out; a zero Usage reports none
	Truncated bool
	Cut       bool            // drop the connection before the reply's end
	Until     <-chan struct{} // hold the reply's end until this is closed or the client leaves
	Error     string          // the message of Status; without a Status, an error event in mid-stream
	Status    int             // an HTTP error
	Header    http.Header
	Raw       string // the whole body, in place of all the above but Status and Header
}

// Say answers with text.
func Say(text string) Step { return Step{Text: text} }

// Call answers with one tool call. The arguments need not be JSON.
func Call(tool, arguments string) Step { return Step{}.AndCall(tool, arguments) }

// Fail answers with an HTTP error, and with Retry-After unless that is "".
func Fail(status int, retryAfter string) Step {
	step := Step{Status: status, Error: http.StatusText(status)}
	if retryAfter != "" {
		step.Header = http.Header{"Retry-After": {retryAfter}}
	}
	return step
}

// Cut sends text and drops the connection.
func Cut(text string) Step { return Step{Text: text, Cut: true} }

// Hang sends text, and finishes once release is closed. With nil it never does.
func Hang(text string, release <-chan struct{}) Step {
	if release == nil {
		release = make(chan struct{})
	}
	return Step{Text: text, Until: release}
}

// After puts thinking before the step.
func (s Step) After(thinking string) Step {
	s.Thinking = thinking
	return s
}

// AndCall adds a tool call.
func (s Step) AndCall(tool, arguments string) Step {
	s.Calls = append(slices.Clip(s.Calls), llm.Call{Name: tool, Arguments: arguments})
	return s
}

// Using sets the tokens that are reported.
func (s Step) Using(usage llm.Usage) Step {
	s.Usage = &usage
	return s
}

// A Request is what the server received, decoded alike from every format.
type Request struct {
	llm.Request
	Format   string // "openai", "responses" or "anthropic"
	Model    string
	URL      string // the path and query
	Header   http.Header
	Body     string
	Refused  string // why the server answered 400 by itself
	Thoughts int    // how many of its messages came with their reasoning

	flavor  string // of Chat Completions
	prefix  string // a hash of the whole request, to which the reply's thinking is bound
	replies []pastReply
}

// Last is the newest message.
func (r Request) Last() llm.Message { return r.Messages[len(r.Messages)-1] }

// A Server lasts until its test ends.
type Server struct {
	URL string // the base_url for either provider

	answer   func(Request) Step
	mu       sync.Mutex
	requests []Request
	thought  map[string]string // by a call's id, the model and prefix of a reply that came with thinking
	arrived  chan struct{}     // closed and replaced at each request
	closing  chan struct{}
}

// Start answers with each step in turn. A request after the last fails the test.
func Start(t testing.TB, steps ...Step) *Server {
	var mu sync.Mutex
	return StartFunc(t, func(r Request) (step Step) {
		mu.Lock()
		defer mu.Unlock()
		if len(steps) == 0 {
			t.Errorf("llmtest: the script has no step left for %+v", r.Last())
			return Step{Status: http.StatusBadRequest, Error: "the script has ended"}
		}
		step, steps = steps[0], steps[1:]
		return step
	})
}

// StartFunc answers with what a function returns. Requests may call it concurrently.
func StartFunc(t testing.TB, answer func(Request) Step) *Server {
	s := &Server{answer: answer, thought: map[string]string{}, arrived: make(chan struct{}), closing: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		close(s.closing)
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Endpoint reaches this server.
func (s *Server) Endpoint() llm.Endpoint { return llm.Endpoint{Model: "scripted", BaseURL: s.URL} }

// The flavors of Chat Completions, which differ in how reasoning travels.
const (
	Ollama     = "ollama"
	OpenRouter = "openrouter"
)

// As is the base_url at which the server has one of those flavors.
func (s *Server) As(flavor string) string { return strings.TrimSuffix(s.URL, "v1") + flavor + "/v1" }

// Requests returns every request so far, refused ones included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Await waits for the nth request, counting from 1.
func (s *Server) Await(n int) Request {
	for {
		s.mu.Lock()
		requests, arrived := s.requests, s.arrived
		s.mu.Unlock()
		if len(requests) >= n {
			return requests[n-1]
		}
		<-arrived
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	request, err := decode(r, body)
	s.mu.Lock()
	if err == nil {
		err = s.check(request)
	}
	if err != nil {
		request.Refused = err.Error()
	}
	s.requests = append(s.requests, request)
	number := len(s.requests)
	close(s.arrived)
	s.arrived = make(chan struct{})
	s.mu.Unlock()

	var step Step
	if err != nil {
		step = Step{Status: http.StatusBadRequest, Error: err.Error()}
	} else {
		step = s.answer(request)
	}
	maps.Copy(w.Header(), step.Header)
	if step.Status != 0 {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(step.Status)
	} else {
		w.Header().Set("Content-Type", "text/event-stream")
	}
	switch {
	case step.Raw != "":
		_, _ = io.WriteString(w, step.Raw)
	case step.Status != 0:
		_ = json.NewEncoder(w).Encode(errorBody(step.Error))
	default:
		step = step.filled(number)
		if step.Thinking != "" && len(step.Calls) > 0 && !step.Truncated {
			s.mu.Lock()
			s.thought[step.Calls[0].ID] = request.Model + " " + request.prefix
			s.mu.Unlock()
		}
		s.stream(w, r, request, step)
	}
}
