package llmtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"tandem/internal/llm"
)

// content is a string or a list of blocks.
type content []struct {
	Type, Text, ID, Name string
	Input                json.RawMessage
	Answers              string `json:"tool_use_id"`
	IsError              bool   `json:"is_error"`
	Content              content
}

func (c *content) UnmarshalJSON(data []byte) error {
	type blocks content
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"type":"text","text":%s}]`, data)
	}
	return json.Unmarshal(data, (*blocks)(c))
}

func (c content) text() (text string) {
	for _, block := range c {
		text += block.Text
	}
	return text
}

type function struct {
	Name, Description, Arguments string
	Parameters                   json.RawMessage
}

// named is a tool or a choice of one, in either format.
type named struct {
	Name, Description string
	Schema            json.RawMessage `json:"input_schema"`
	Function          function
}

type sent struct {
	Model         string
	System        content
	Tools         []named
	Choice        json.RawMessage `json:"tool_choice"`
	MaxTokens     int             `json:"max_tokens"`
	MaxCompletion int             `json:"max_completion_tokens"`
	Messages      []struct {
		Role    llm.Role
		Content content
		Answers string `json:"tool_call_id"`
		Calls   []struct {
			ID       string
			Function function
		} `json:"tool_calls"`
	}
}

func decode(r *http.Request, body []byte) (Request, error) {
	request := Request{Format: "openai", URL: r.URL.RequestURI(), Header: r.Header, Body: string(body)}
	if strings.HasSuffix(r.URL.Path, "/v1/messages") {
		request.Format = "anthropic"
	} else if !strings.HasSuffix(r.URL.Path, "/chat/completions") {
		return request, fmt.Errorf("there is no %s", r.URL.Path)
	}
	var s sent
	if err := json.Unmarshal(body, &s); err != nil {
		return request, err
	}
	request.Model, request.System, request.MaxOutputTokens = s.Model, s.System.text(), cmp.Or(s.MaxTokens, s.MaxCompletion)
	for _, t := range s.Tools {
		request.Tools = append(request.Tools, llm.Tool{Name: t.Name + t.Function.Name, Description: t.Description + t.Function.Description, Schema: append(t.Schema, t.Function.Parameters...)})
	}
	var choice named
	if json.Unmarshal(s.Choice, &choice) == nil {
		request.ForceTool = choice.Name + choice.Function.Name
	} else if string(s.Choice) == `"required"` && len(s.Tools) == 1 {
		request.ForceTool = request.Tools[0].Name
	}
	var err error
	if request.Format == "anthropic" {
		request.Messages, err = s.anthropic()
	} else {
		request.System, request.Messages = s.openai()
	}
	return request, cmp.Or(err, checkCalls(request.Messages))
}

func (s sent) openai() (system string, messages []llm.Message) {
	for _, m := range s.Messages {
		message := llm.Message{Role: m.Role, Text: m.Content.text(), CallID: m.Answers}
		for _, c := range m.Calls {
			message.Calls = append(message.Calls, llm.Call{ID: c.ID, Name: c.Function.Name, Arguments: c.Function.Arguments})
		}
		if m.Role == "system" {
			system += message.Text
		} else {
			messages = append(messages, message)
		}
	}
	return system, messages
}

func (s sent) anthropic() (messages []llm.Message, err error) {
	id, seen := regexp.MustCompile(`^[\w-]+$`), map[string]bool{}
	for i, m := range s.Messages {
		reply := llm.Message{Role: m.Role, Text: m.Content.text()}
		for _, b := range m.Content {
			switch {
			case b.Type == "text" && strings.TrimSpace(b.Text) == "":
				err = errors.New("a text block is blank")
			case b.Type == "tool_use" && (seen[b.ID] || !id.MatchString(b.ID)):
				err = fmt.Errorf("the tool_use id %q is repeated or malformed", b.ID)
			case b.Type == "tool_use":
				reply.Calls, seen[b.ID] = append(reply.Calls, llm.Call{ID: b.ID, Name: b.Name, Arguments: string(b.Input)}), true
			case b.Type == "tool_result" && (i == 0 || s.Messages[i-1].Role != llm.Assistant):
				err = errors.New("a tool_result is not in the turn right after its call")
			case b.Type == "tool_result":
				messages = append(messages, llm.Message{Role: llm.ToolRole, Text: b.Content.text(), CallID: b.Answers, IsError: b.IsError})
			case m.Role == llm.User:
				messages = append(messages, llm.Message{Role: llm.User, Text: b.Text})
			}
		}
		if len(m.Content) == 0 {
			err = errors.New("a message has no content")
		}
		if m.Role != llm.User {
			messages = append(messages, reply)
		}
	}
	return messages, err
}

func checkCalls(messages []llm.Message) error {
	if len(messages) == 0 {
		return errors.New("there are no messages")
	}
	var open []string
	for _, m := range append(slices.Clip(messages), llm.Message{}) {
		if at := slices.Index(open, m.CallID); m.Role == llm.ToolRole && at >= 0 {
			open = slices.Delete(open, at, at+1)
		} else if m.Role == llm.ToolRole {
			return fmt.Errorf("the result %q answers no call", m.CallID)
		} else if len(open) > 0 {
			return fmt.Errorf("the tool call %q has no result", open[0])
		}
		for _, c := range m.Calls {
			var arguments object
			if json.Unmarshal([]byte(c.Arguments), &arguments) != nil || arguments == nil || c.Name == "" || c.ID == "" || slices.Contains(open, c.ID) {
				return fmt.Errorf("the tool call %q needs its own id, a name and an object as arguments", c.ID)
			}
			open = append(open, c.ID)
		}
	}
	return nil
}
