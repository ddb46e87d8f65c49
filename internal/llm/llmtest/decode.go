package llmtest

import (
	"cmp"
	"encoding/base64"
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
	Thinking, Signature  string
	Source               struct {
		MediaType string `json:"media_type"`
		Data      []byte
	}
	Image json.RawMessage `json:"image_url"` // a URL, or an object with one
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

func (c content) images() (images []llm.Image) {
	for _, block := range c {
		var address struct{ URL string }
		if json.Unmarshal(block.Image, &address) == nil || json.Unmarshal(block.Image, &address.URL) == nil {
			mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(address.URL, "data:"), ";base64,")
			block.Source.MediaType = mediaType
			block.Source.Data, _ = base64.StdEncoding.DecodeString(encoded) // check finds no image in what is left
		}
		if strings.Contains(block.Type, "image") {
			images = append(images, llm.Image{MediaType: block.Source.MediaType, Data: block.Source.Data})
		}
	}
	return images
}

type function struct {
	Name, Description, Arguments string
	Parameters                   json.RawMessage
}

// named is a tool or a choice of one, in any format.
type named struct {
	Name, Description string
	Schema            json.RawMessage `json:"input_schema"`
	Function          function
	Parameters        json.RawMessage
}

type sent struct {
	Model         string
	System        content
	Tools         []named
	Choice        json.RawMessage `json:"tool_choice"`
	MaxTokens     int             `json:"max_tokens"`
	MaxCompletion int             `json:"max_completion_tokens"`
	MaxOutput     int             `json:"max_output_tokens"`
	Instructions  string
	Store         *bool
	Input         []inputItem
	Messages      []struct {
		Reasoning        string
		ReasoningContent string                             `json:"reasoning_content"`
		Details          []struct{ Text, Signature string } `json:"reasoning_details"`
		Role             llm.Role
		Content          content
		Answers          string `json:"tool_call_id"`
		Calls            []struct {
			ID       string
			Function function
		} `json:"tool_calls"`
	}
}

func decode(r *http.Request, body []byte) (Request, error) {
	request := Request{Format: "openai", URL: r.URL.RequestURI(), Header: r.Header, Body: string(body)}
	if strings.HasSuffix(r.URL.Path, "/v1/messages") {
		request.Format = "anthropic"
	} else if strings.HasSuffix(r.URL.Path, "/responses") {
		request.Format = "responses"
	} else if !strings.HasSuffix(r.URL.Path, "/chat/completions") {
		return request, fmt.Errorf("there is no %s", r.URL.Path)
	}
	var s sent
	if err := json.Unmarshal(body, &s); err != nil {
		return request, err
	}
	request.Model, request.System, request.MaxOutputTokens = s.Model, s.System.text()+s.Instructions, cmp.Or(s.MaxTokens, s.MaxCompletion, s.MaxOutput)
	request.flavor, _, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	for _, t := range s.Tools {
		request.Tools = append(request.Tools, llm.Tool{Name: t.Name + t.Function.Name, Description: t.Description + t.Function.Description, Schema: slices.Concat(t.Schema, t.Function.Parameters, t.Parameters)})
	}
	var choice named
	if json.Unmarshal(s.Choice, &choice) == nil {
		request.ForceTool = choice.Name + choice.Function.Name
	} else if string(s.Choice) == `"required"` && len(s.Tools) == 1 {
		request.ForceTool = request.Tools[0].Name
	}
	var err error
	switch request.Format {
	case "anthropic":
		request.Messages, err = s.anthropic()
	case "responses":
		request.Messages, err = s.responses()
	default:
		request.System, request.Messages = s.openai()
	}
	request.findReplies(s, body)
	return request, cmp.Or(err, checkCalls(request.Messages))
}

func (s sent) openai() (system string, messages []llm.Message) {
	for _, m := range s.Messages {
		message := llm.Message{Role: m.Role, Text: m.Content.text(), CallID: m.Answers, Images: m.Content.images()}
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
				messages = append(messages, llm.Message{Role: llm.ToolRole, Text: b.Content.text(), CallID: b.Answers, IsError: b.IsError, Images: b.Content.images()})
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
