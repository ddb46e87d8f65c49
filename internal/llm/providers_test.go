package llm_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"tandem/internal/fault"
	"tandem/internal/llm"
	"tandem/internal/llm/anthropic"
	"tandem/internal/llm/llmtest"
	"tandem/internal/llm/openai"
)

type opener = func(llm.Endpoint) llm.Provider

func responses(endpoint llm.Endpoint) llm.Provider {
	endpoint.Protocol = "responses"
	return openai.New(endpoint)
}

func onEach(t *testing.T, test func(*testing.T, opener)) {
	t.Run("openai", func(t *testing.T) { test(t, openai.New) })
	t.Run("responses", func(t *testing.T) { test(t, responses) })
	t.Run("anthropic", func(t *testing.T) { test(t, anthropic.New) })
}

func hello(more ...llm.Message) llm.Request {
	return llm.Request{System: "Be careful.", MaxOutputTokens: 50, Messages: append([]llm.Message{{Role: llm.User, Text: "hello"}}, more...),
		Tools: []llm.Tool{{Name: "get", Description: "Reads.", Schema: json.RawMessage(`{"type":"object"}`)}}}
}

func send(t *testing.T, p llm.Provider, request llm.Request) llm.Reply {
	t.Helper()
	reply, err := p.Send(t.Context(), request, nil)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func failure(t *testing.T, p llm.Provider, request llm.Request) *llm.Failure {
	t.Helper()
	reply, err := p.Send(t.Context(), request, nil)
	failed, ok := errors.AsType[*llm.Failure](err)
	if !ok || reply.Message.Text != "" {
		t.Fatalf("got %+v, %v", reply, err)
	}
	return failed
}

func TestARequestArrivesWholeAndItsReplyStreams(t *testing.T) {
	onEach(t, func(t *testing.T, open opener) {
		usage, release := llm.Usage{Input: 7, CacheRead: 100, CacheWrite: 30, Output: 9}, make(chan struct{})
		step := llmtest.Hang("5 µA now", release).AndCall("get", `{"é":1}`).AndCall("get", `{broken`).Using(usage)
		step.Truncated = true
		server := llmtest.Start(t, step)
		endpoint := server.Endpoint()
		endpoint.APIKey, endpoint.Headers, endpoint.Extra = "the-key", map[string]string{"X-Lab": "a"}, map[string]any{"temperature": 0.5}
		request, streamed := hello(), ""
		request.ForceTool = "get"
		reply, err := open(endpoint).Send(t.Context(), request, func(text string) {
			if streamed += text; text != "" && streamed == step.Text {
				close(release)
			}
		})
		want := llm.Reply{Usage: usage, Truncated: true, Message: llm.Message{Role: llm.Assistant, Text: step.Text,
			Calls: []llm.Call{{ID: "call_1_1", Name: "get", Arguments: `{"é":1}`}, {ID: "call_1_2", Name: "get", Arguments: `{broken`}}}}
		if err != nil || !reflect.DeepEqual(reply, want) {
			t.Errorf("got %+v, %v", reply, err)
		}
		got := server.Await(1)
		if !reflect.DeepEqual(got.Request, request) || got.Header.Get("X-Lab") != "a" || !strings.Contains(got.Body, `"temperature":0.5`) ||
			got.Header.Get("Authorization") != "Bearer the-key" && got.Header.Get("X-Api-Key") != "the-key" {
			t.Errorf("the server got %+v", got)
		}
	})
}

func TestAnUntidyHistoryIsAcceptedAndOnlyGrows(t *testing.T) {
	onEach(t, func(t *testing.T, open opener) {
		server := llmtest.Start(t, llmtest.Say("a"), llmtest.Say("b").Using(llm.Usage{}))
		p := open(server.Endpoint())
		send(t, p, hello())
		calls := llm.Message{Role: llm.Assistant, Text: " ", Opaque: json.RawMessage(`{"by":"another","kept":[{"type":"redacted_thinking","data":"theirs"}]}`),
			Calls: []llm.Call{{ID: "get:0", Name: "get", Arguments: `{"a":`}, {ID: "get.0", Arguments: "[1]"}, {ID: "c", Name: "get"}}}
		reply := send(t, p, hello(llm.Message{Role: llm.Assistant}, llm.Message{Role: llm.User}, calls,
			llm.Message{Role: llm.ToolRole, CallID: "get:0", IsError: true}, llm.Message{Role: llm.ToolRole, CallID: "get.0"}, llm.Message{Role: llm.ToolRole, CallID: "c"}))
		first, second := server.Await(1).Body, server.Await(2).Body
		if !strings.HasPrefix(second, strings.TrimSuffix(first, "]}")) || strings.Contains(second, "theirs") || reply.Usage.Total() != 0 {
			t.Errorf("%s\nthen\n%s", first, second)
		}
		if f := failure(t, p, hello(calls)); !errors.Is(f, llm.BadRequest) || !strings.Contains(f.Error(), "has no result") {
			t.Error(f)
		}
	})
}

func TestEachFailureSaysWhetherToRetryAndWhetherItWasBilled(t *testing.T) {
	dated := http.Header{"Date": {"Mon, 02 Mar 2026 10:00:00 GMT"}, "Retry-After": {"Mon, 02 Mar 2026 10:00:09 GMT"}}
	cases := []struct {
		step            llmtest.Step
		code            *fault.Code
		retry, unbilled bool
		after           time.Duration
	}{
		{llmtest.Fail(429, "3"), llm.Busy, true, true, 3 * time.Second},
		{llmtest.Fail(503, "NaN"), llm.Busy, true, true, 0},
		{llmtest.Step{Status: 529, Header: dated}, llm.Busy, true, true, 9 * time.Second},
		{llmtest.Step{Status: 429, Header: http.Header{"Retry-After-Ms": {"250"}, "Retry-After": {"1"}}}, llm.Busy, true, true, 250 * time.Millisecond},
		{llmtest.Step{Status: 504, Raw: "<html>"}, llm.Busy, true, false, 0},
		{llmtest.Step{Status: 401, Error: "bad key sk-secret, or header-secret"}, llm.Denied, false, true, 0},
		{llmtest.Step{Status: 429, Raw: `{"error":{"message":"no","code":"insufficient_quota"}}`}, llm.NoCredit, false, true, 0},
		{llmtest.Step{Status: 400, Error: "Your credit balance is too low"}, llm.NoCredit, false, true, 0},
		{llmtest.Step{Status: 400, Error: "prompt is too long: 9 tokens > 8 maximum"}, llm.TooLong, false, true, 0},
		{llmtest.Step{Status: 400, Raw: `{"object":"error","message":"maximum context length is 8"}`}, llm.TooLong, false, true, 0},
		{llmtest.Step{Status: 404, Raw: `{"error":"no such model"}`}, llm.BadRequest, false, true, 0},
		{llmtest.Step{Status: 307, Header: http.Header{"Location": {"/v1/messages"}}}, llm.BadRequest, false, true, 0},
		{llmtest.Step{Raw: "<html>log in</html>"}, llm.BadRequest, false, false, 0},
		{llmtest.Step{Text: "half", Error: "Overloaded"}, llm.Busy, true, false, 0},
		{llmtest.Cut("half").AndCall("get", "{}"), llm.CutOff, true, false, 0},
		{llmtest.Step{Raw: ": nothing\n\n"}, llm.CutOff, true, false, 0},
		{llmtest.Step{Raw: "data: [DONE]\n\n"}, llm.CutOff, true, false, 0},
		{llmtest.Step{Raw: "data: " + strings.Repeat("x", 5<<20)}, llm.CutOff, false, false, 0},
	}
	onEach(t, func(t *testing.T, open opener) {
		for i, c := range cases {
			endpoint := llmtest.Start(t, c.step).Endpoint()
			endpoint.APIKey, endpoint.Headers = "sk-secret", map[string]string{"X-Token": "header-secret"}
			f := failure(t, open(endpoint), hello())
			if !errors.Is(f, c.code) || f.Retryable != c.retry || f.Unbilled != c.unbilled || f.RetryAfter != c.after || strings.Contains(fmt.Sprint(f, f.Err.Unwrap()), "secret") {
				t.Errorf("case %d: %s %#v", i, f, *f)
			}
		}
	})
}

func TestARequestThatNeverLeftIsUnbilled(t *testing.T) {
	onEach(t, func(t *testing.T, open opener) {
		closed := httptest.NewServer(nil)
		closed.Close()
		if f := failure(t, open(llm.Endpoint{BaseURL: closed.URL + "?key=secret"}), hello()); !errors.Is(f, llm.Unreachable) || !f.Unbilled || !f.Retryable || strings.Contains(f.Error(), "secret") {
			t.Error(f)
		}
		endpoint := llmtest.Start(t).Endpoint()
		endpoint.Extra = map[string]any{"max_tokens": 1e6}
		if f := failure(t, open(endpoint), hello()); !errors.Is(f, llm.BadRequest) || !f.Unbilled {
			t.Error(f)
		}
	})
}

func TestCancellingEndsAStream(t *testing.T) {
	onEach(t, func(t *testing.T, open opener) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if _, err := open(llmtest.Start(t, llmtest.Hang("wait", nil)).Endpoint()).Send(ctx, hello(), func(string) { cancel() }); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

func events(data ...string) llmtest.Step {
	return llmtest.Step{Raw: "data: " + strings.Join(data, "\r\n\r\ndata: ") + "\n"}
}

func deltas(calls ...string) llmtest.Step {
	for i, call := range calls {
		calls[i] = `{"choices":[{"delta":{"content":null,"tool_calls":[` + call + `]}}],"error":null}`
	}
	return events(append(calls, `{"choices":[{"finish_reason":"stop"}]}`)...)
}

func TestCallsAreToldApartHoweverAServerNumbersThem(t *testing.T) {
	for name, step := range map[string]llmtest.Step{
		"interleaved": deltas(`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\""}}`, `{"index":1,"id":"b","function":{"name":"f","arguments":"{}"}}`, `{"index":0,"function":{"arguments":":1}"}}`),
		"no index":    deltas(`{"id":"a","function":{"name":"f","arguments":"{\"n\""}}`, `{"function":{"arguments":":1}"}}`, `{"id":"b","function":{"name":"f","arguments":"{}"}}`),
		"all index 0": deltas(`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\":1}"}}`, `{"index":0,"id":"b","function":{"name":"f","arguments":"{}"}}`),
		"neither":     deltas(`{"function":{"name":"f","arguments":{"n":1}}},{"function":{"name":"f","arguments":"{}"}}`),
		"name again":  deltas(`{"index":0,"function":{"name":"f","arguments":"{\"n\""}}`, `{"index":0,"function":{"name":"f","arguments":":1}"}}`, `{"index":1,"function":{"name":"f","arguments":"{}"}}`),
	} {
		calls := send(t, openai.New(llmtest.Start(t, step).Endpoint()), hello()).Message.Calls
		if len(calls) != 2 || calls[0].Name != "f" || calls[0].Arguments != `{"n":1}` || calls[1].Arguments != "{}" {
			t.Errorf("%s: %+v", name, calls)
		}
	}
}

func TestSignedReasoningGoesBackUnchanged(t *testing.T) {
	for _, c := range []struct {
		open opener
		step llmtest.Step
		want string
	}{
		{openai.New, deltas(`{"id":"a","extra_content":{"google":{"thought_signature":"SIG"}},"function":{"name":"get","arguments":"{}"}}`),
			`"extra_content":{"google":{"thought_signature":"SIG"}}`},
		{anthropic.New, events(`{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hm"}}`,
			`{"type":"content_block_delta","index":0,"delta":{"type":"signature_delta","signature":"SIG"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"get","input":{}}}`,
			`{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`, `{"type":"message_stop"}`),
			`[{"signature":"SIG","thinking":"hm","type":"thinking"},{"id":"renamed","input":{},"name":"get","type":"tool_use"}]`},
	} {
		server := llmtest.Start(t, c.step, llmtest.Say("done"))
		said := send(t, c.open(server.Endpoint()), hello()).Message
		said.Calls[0].ID = "renamed"
		send(t, c.open(server.Endpoint()), hello(said, llm.Message{Role: llm.ToolRole, CallID: "renamed", Text: "1"}))
		if body := server.Await(2).Body; said.Text != "" || !strings.Contains(body, c.want) {
			t.Error(body)
		}
	}
}

func TestAzureGetsItsQueryKeyAndTokenLimit(t *testing.T) {
	server := llmtest.Start(t, llmtest.Say("a"), llmtest.Say("b"))
	request := hello()
	request.ForceTool = "get"
	send(t, openai.New(llm.Endpoint{BaseURL: server.URL + "/deployments/d/?api-version=1", APIKey: "k"}), request)
	send(t, openai.New(llm.Endpoint{BaseURL: server.URL, Extra: map[string]any{"stream_options": false}}), request)
	azure, other := server.Await(1), server.Await(2)
	if azure.URL != "/v1/deployments/d/chat/completions?api-version=1" || azure.Header.Get("Api-Key") != "k" || azure.ForceTool != "get" || !strings.Contains(azure.Body, `"max_completion_tokens":50`) {
		t.Errorf("%+v", azure)
	}
	if !strings.Contains(other.Body, `"max_tokens":50`) || strings.Contains(other.Body, "stream_options") || other.Header.Get("Authorization") != "" {
		t.Errorf("%+v", other)
	}
}
