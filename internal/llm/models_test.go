package llm_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"image"
	"image/png"
	"slices"
	"strings"
	"testing"

	"tandem/internal/llm"
	"tandem/internal/llm/anthropic"
	"tandem/internal/llm/llmtest"
	"tandem/internal/llm/openai"
)

// A service is one kind of server, with a model that it serves.
type service struct {
	name, model, flavor string
	open                opener
	binds               bool // its reasoning is bound to what came before
}

var services = []service{
	{"anthropic", "claude-sonnet-5-5", "", anthropic.New, true},
	{"responses", "gpt-6-astra", "", openai.New, false},
	{"openrouter", "anthropic/claude-opus-5.5", llmtest.OpenRouter, openai.New, true},
	{"ollama", "qwen3", llmtest.Ollama, openai.New, false},
	{"llama.cpp", "qwen3", "", openai.New, false},
}

func (s service) at(server *llmtest.Server) llm.Provider {
	endpoint := llm.Endpoint{Model: s.model, BaseURL: server.URL}
	if s.flavor != "" {
		endpoint.BaseURL = server.As(s.flavor)
	}
	return s.open(endpoint)
}

func onEveryService(t *testing.T, test func(*testing.T, service)) {
	for _, s := range services {
		t.Run(s.name, func(t *testing.T) { test(t, s) })
	}
}

func thinksAndCalls(llmtest.Request) llmtest.Step {
	return llmtest.Call("get", "{}").After("Let me see.")
}

// step adds the model's next call, and a result, to a request.
func step(t *testing.T, p llm.Provider, request *llm.Request, images ...llm.Image) {
	t.Helper()
	said := send(t, p, *request).Message
	request.Messages = append(request.Messages, said, llm.Message{Role: llm.ToolRole, CallID: said.Calls[0].ID, Text: "1", Images: images})
}

func noneRefused(t *testing.T, server *llmtest.Server) {
	t.Helper()
	for i, r := range server.Requests() {
		if r.Refused != "" {
			t.Errorf("request %d was refused: %s", i+1, r.Refused)
		}
	}
}

func plot(t *testing.T) llm.Image {
	var data bytes.Buffer
	if err := png.Encode(&data, image.NewGray(image.Rect(0, 0, 3, 2))); err != nil {
		t.Fatal(err)
	}
	return llm.Image{Path: "runs/r/a.png", MediaType: "image/png", Data: data.Bytes()}
}

func TestReasoningGoesBackForAsLongAsItHolds(t *testing.T) {
	for name, change := range map[string]func(*llm.Request){
		"the prompt": func(r *llm.Request) { r.System += " And quick." },
		"the tools":  func(r *llm.Request) { r.Tools = append(r.Tools, llm.Tool{Name: "new"}) },
		"a digest":   func(r *llm.Request) { r.Messages[0].Text = "a digest" },
	} {
		t.Run(name, func(t *testing.T) {
			onEveryService(t, func(t *testing.T, s service) {
				server, request := llmtest.StartFunc(t, thinksAndCalls), hello()
				for i := range 5 {
					if i == 3 {
						change(&request)
					}
					step(t, s.at(server), &request)
				}
				var got []int
				for _, r := range server.Requests() {
					got = append(got, r.Thoughts)
				}
				if want := map[bool][]int{true: {0, 1, 2, 0, 1}, false: {0, 1, 2, 3, 4}}[s.binds]; !slices.Equal(got, want) {
					t.Errorf("the requests held %v thoughts, not %v", got, want)
				}
				noneRefused(t, server)
			})
		})
	}
}

func TestTheStandInRefusesWhatTheServicesDo(t *testing.T) {
	server, request := llmtest.StartFunc(t, thinksAndCalls), hello()
	p := services[0].at(server)
	step(t, p, &request)
	request.Messages[1].Opaque = bytes.Replace(request.Messages[1].Opaque, []byte("Let me"), []byte("Let us"), 1)
	_, _ = p.Send(t.Context(), request, nil)
	if first, second := server.Await(2).Refused, server.Await(3).Refused; !strings.Contains(first, "invalid signature") || !strings.Contains(second, "has lost") {
		t.Errorf("altered thinking gave %q, and missing thinking %q", first, second)
	}
}

func TestReasoningThatAServerRefusesIsGivenUpOnce(t *testing.T) {
	onEveryService(t, func(t *testing.T, s service) {
		request := hello()
		step(t, s.at(llmtest.StartFunc(t, thinksAndCalls)), &request)
		old := request.Messages[1].Calls[0].ID
		otherAccount := llmtest.StartFunc(t, func(r llmtest.Request) llmtest.Step {
			if replies := len(r.Messages) / 2; r.Thoughts == replies {
				return llmtest.Step{Status: 400, Error: "The thinking of " + old + " belongs to another organization"}
			}
			return thinksAndCalls(r)
		})
		step(t, s.at(otherAccount), &request)
		step(t, s.at(otherAccount), &request)
		if got := otherAccount.Requests(); len(got) != 3 || got[2].Thoughts != 1 {
			t.Errorf("it took %d requests", len(got))
		}
	})
}

func TestAToolIsForcedOnlyOnAModelThatAllowsIt(t *testing.T) {
	request := hello()
	request.ForceTool = "get"
	for model, want := range map[string]string{"claude-sonnet-5-5": "", "claude-opus-5-6": "", "claude-sonnet-4-5": "get", "claude-3-5-haiku": "get"} {
		server := llmtest.Start(t, llmtest.Say("a"))
		send(t, anthropic.New(llm.Endpoint{Model: model, BaseURL: server.URL}), request)
		if got := server.Await(1).ForceTool; got != want {
			t.Errorf("%s was forced to call %q", model, got)
		}
	}
	gateway := llmtest.Start(t, llmtest.Step{Status: 400, Error: "tool_choice is not supported"}, llmtest.Say("a"))
	if send(t, openai.New(gateway.Endpoint()), request); gateway.Await(2).ForceTool != "" {
		t.Error("it was forced again")
	}
}

func TestResponsesIsChosenWhereTheModelNeedsIt(t *testing.T) {
	for _, c := range []struct {
		endpoint llm.Endpoint
		want     string
	}{
		{llm.Endpoint{Model: "gpt-5.4"}, "openai"},
		{llm.Endpoint{Model: "openai/gpt-6-astra"}, "openai"},
		{llm.Endpoint{Model: "gpt-5.6", Extra: map[string]any{"reasoning_effort": "none"}}, "openai"},
		{llm.Endpoint{Model: "gpt-5.6", Protocol: "chat"}, "openai"},
		{llm.Endpoint{Model: "gpt-5.6-luna"}, "responses"},
		{llm.Endpoint{Model: "gpt-5.5-pro"}, "responses"},
		{llm.Endpoint{Model: "gpt-6.3-astra", Extra: map[string]any{"store": false}}, "responses"},
	} {
		server := llmtest.Start(t, llmtest.Say("a"))
		c.endpoint.BaseURL = server.URL
		if send(t, openai.New(c.endpoint), hello()); server.Await(1).Format != c.want {
			t.Errorf("%+v did not get %s", c.endpoint, c.want)
		}
	}

	server := llmtest.Start(t, llmtest.Step{Status: 400, Error: "Please use /v1/responses instead."}, llmtest.Say("a"), llmtest.Say("b"))
	deployment := llm.Endpoint{Model: "prod", BaseURL: server.URL + "/openai/deployments/prod?api-version=1", Extra: map[string]any{"reasoning_effort": "low"}}
	send(t, openai.New(deployment), hello())
	send(t, openai.New(deployment), hello())
	if r := server.Await(3); r.URL != "/v1/openai/responses?api-version=1" || !strings.Contains(r.Body, `"reasoning":{"effort":"low"}`) {
		t.Errorf("%s got %s", r.URL, r.Body)
	}
	deployment.Extra["store"] = true
	if f := failure(t, openai.New(deployment), hello()); !strings.Contains(f.Error(), "stores nothing") {
		t.Error(f)
	}
}

func TestAResponseThatDidNotCompleteIsNoAnswer(t *testing.T) {
	for ending, want := range map[string]error{
		`{"type":"response.failed","response":{"error":{"code":"server_error","message":"oops"}}}`:                  llm.Busy,
		`{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"long"}}}`:       llm.TooLong,
		`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`:              llm.Withheld,
		`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"reasoning_deadline_exceeded"}}}`: llm.CutOff,
	} {
		if f := failure(t, responses(llmtest.Start(t, events(ending)).Endpoint()), hello()); !errors.Is(f, want) {
			t.Errorf("%s gave %s", ending, f.Err.Code)
		}
	}
}

func TestThinkingAndArgumentsAreSignsOfLife(t *testing.T) {
	onEveryService(t, func(t *testing.T, s service) {
		signs := func(step llmtest.Step) (n int) {
			if _, err := s.at(llmtest.Start(t, step)).Send(t.Context(), hello(), func(string) { n++ }); err != nil {
				t.Fatal(err)
			}
			return n
		}
		if silent, thinking, calling := signs(llmtest.Step{}), signs(llmtest.Step{Thinking: "hm"}), signs(llmtest.Call("get", "{}")); thinking < silent+2 || calling < silent+2 {
			t.Errorf("silence gave %d signs, thinking %d and a call %d", silent, thinking, calling)
		}
	})
}

func TestAnImageArrivesOrTheModelIsToldThatItDidNot(t *testing.T) {
	onEveryService(t, func(t *testing.T, s service) {
		server, request := llmtest.StartFunc(t, thinksAndCalls), hello()
		step(t, s.at(server), &request, plot(t))
		send(t, s.at(server), request)
		if got := server.Await(2).Last().Images; len(got) != 1 || !bytes.Equal(got[0].Data, plot(t).Data) {
			t.Errorf("the server got %v", got)
		}
		blind := llmtest.Start(t, llmtest.Step{Status: 400, Error: "image input is not supported"}, llmtest.Say("a"))
		if send(t, s.at(blind), request); !strings.Contains(blind.Await(2).Last().Text, "You are not shown runs/r/a.png") {
			t.Error(blind.Await(2).Body)
		}
	})
}

func TestGeminiGetsTypedSchemasAndItsToolsGetTheirValues(t *testing.T) {
	server := llmtest.Start(t, llmtest.Call("get", `{"any":"{\"beamCurrent\":12345678901234567890}","list":[{"value":"5"},{"value":"On"}],"name":"7"}`))
	request := hello()
	request.Tools = append(request.Tools, llm.Tool{Name: "bare"})
	request.Tools[0].Schema = json.RawMessage(`{"type":"object","properties":{"any":{},"map":{"type":"object"},"name":{"type":["null","string"]},
		"list":{"type":"array","items":{"type":"object","properties":{"value":{"anyOf":[{"type":"number"},{"type":"string"}]}}}}}}`)
	got := send(t, openai.New(llm.Endpoint{Model: "gemini-3.5-flash", BaseURL: server.URL}), request).Message.Calls[0].Arguments
	if want := `{"any":{"beamCurrent":12345678901234567890},"list":[{"value":5},{"value":"On"}],"name":"7"}`; got != want {
		t.Errorf("the tool got %s", got)
	}
	noneRefused(t, server)
}

func TestAnOutputLimitThatAServerRefusesIsLowered(t *testing.T) {
	server := llmtest.Start(t, llmtest.Step{Status: 400, Error: "'max_tokens' is too large: 8192. This model's maximum context length is 10000"}, llmtest.Say("a"))
	request := hello()
	request.MaxOutputTokens = 8192
	if reply := send(t, openai.New(server.Endpoint()), request); server.Await(2).MaxOutputTokens != 4096 || reply.LowerLimit != 4096 {
		t.Errorf("%+v came of %s", reply, server.Await(2).Body)
	}
}
