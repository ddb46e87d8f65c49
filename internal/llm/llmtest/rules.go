package llmtest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg" // for image.DecodeConfig
	_ "image/png"
	"regexp"
	"strings"

	"tandem/internal/llm"
)

// The models with rules of their own, as the profiles of pydantic-ai list them.
var (
	unforceable   = regexp.MustCompile(`claude-(sonnet|opus)-5[-.][56]`)
	responsesOnly = regexp.MustCompile(`^gpt-6`)
)

// A pastReply is an assistant's message in a request, with the reasoning that came back in it.
type pastReply struct {
	prefix              string // a hash of the prompt, the tools and the messages before it
	firstCall           string
	thinking, signature string
	blocks              int // of reasoning
}

// sign binds thinking to a model and, if that is Claude, to all that came before it.
func (r Request) sign(prefix, thinking string) string {
	if r.Format == "responses" {
		prefix, thinking = "", ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(r.Model+"\n"+prefix+"\n"+thinking)))
}

// findReplies hashes the request's own bytes, and not what they were decoded to, as the services do.
func (r *Request) findReplies(s sent, body []byte) {
	var raw struct {
		System, Instructions, Tools json.RawMessage
		Messages, Input             []json.RawMessage
	}
	_ = json.Unmarshal(body, &raw) // it has been decoded once
	hash := sha256.New()
	fmt.Fprintf(hash, "%s %s %s", raw.System, raw.Instructions, raw.Tools)
	prefix := func() string { return fmt.Sprintf("%x", hash.Sum(nil)) }
	for i, m := range s.Messages {
		reply := pastReply{prefix: prefix()}
		think := func(thinking, signature string) {
			reply.thinking, reply.signature, reply.blocks = thinking, signature, reply.blocks+1
		}
		for _, block := range m.Content {
			if reply.firstCall = cmp.Or(reply.firstCall, block.ID); block.Type == "thinking" {
				think(block.Thinking, block.Signature)
			}
		}
		for _, call := range m.Calls {
			reply.firstCall = cmp.Or(reply.firstCall, call.ID)
		}
		switch {
		case r.flavor == OpenRouter:
			for _, detail := range m.Details {
				think(detail.Text, detail.Signature)
			}
		case r.flavor == Ollama && m.Reasoning != "":
			think(m.Reasoning, "")
		case r.flavor != Ollama && m.ReasoningContent != "":
			think(m.ReasoningContent, "")
		}
		if hash.Write(raw.Messages[i]); m.Role == llm.Assistant {
			r.replies = append(r.replies, reply)
		}
	}
	for i, it := range s.Input {
		if it.isModels() && (i == 0 || !s.Input[i-1].isModels()) {
			r.replies = append(r.replies, pastReply{prefix: prefix()})
		}
		if last := len(r.replies) - 1; it.Type == "reasoning" {
			r.replies[last].signature, r.replies[last].blocks = it.Encrypted, 1
		} else if it.Type == "function_call" {
			r.replies[last].firstCall = cmp.Or(r.replies[last].firstCall, it.CallID)
		}
		hash.Write(raw.Input[i])
	}
	r.prefix = prefix()
	for _, reply := range r.replies {
		r.Thoughts += min(reply.blocks, 1)
	}
}

// check is called with the server locked.
func (s *Server) check(r Request) error {
	switch {
	case r.ForceTool != "" && unforceable.MatchString(r.Model):
		return errors.New(`tool_choice: type "tool" and "any" are not supported for this model`)
	case r.Format == "openai" && len(r.Tools) > 0 && responsesOnly.MatchString(r.Model):
		return errors.New("function tools with reasoning_effort are not supported for this model in /v1/chat/completions: use /v1/responses")
	}
	return cmp.Or(s.checkReasoning(r), checkImages(r), checkSchemas(r))
}

// checkReasoning is stricter than the services in one way: reasoning that could have come back must.
func (s *Server) checkReasoning(r Request) error {
	signs := r.Format != "openai" || r.flavor == OpenRouter
	for i, reply := range r.replies {
		model, prefix, _ := strings.Cut(s.thought[reply.firstCall], " ")
		bound := signs && r.Format != "responses"
		switch {
		case reply.blocks == 0 && model == r.Model && (!bound || prefix == reply.prefix):
			return fmt.Errorf("reply %d has lost what the model worked out", i+1)
		case reply.blocks > 0 && signs && (reply.blocks > 1 || reply.signature != r.sign(reply.prefix, reply.thinking)):
			return fmt.Errorf("reply %d: invalid signature in thinking block: it is bound to a different conversation", i+1)
		}
	}
	return nil
}

func checkImages(r Request) error {
	for _, m := range r.Messages {
		for _, picture := range m.Images {
			size, format, err := image.DecodeConfig(bytes.NewReader(picture.Data))
			switch {
			case r.Format == "openai" && m.Role != llm.User:
				return errors.New("an image may stand only in a user's message")
			case err != nil || picture.MediaType != "image/"+format:
				return errors.New("an image is not of its media type")
			case max(size.Width, size.Height) > 2000:
				return errors.New("an image has more than 2000 pixels to a side")
			}
		}
	}
	return nil
}

type schema struct {
	Type       any
	Properties map[string]*schema
	Items      *schema
}

func (s *schema) checkForGemini(path string) error {
	switch kind, _ := s.Type.(string); {
	case kind == "":
		return fmt.Errorf("%s: the schema didn't specify the schema type field", path)
	case kind == "object" && len(s.Properties) == 0:
		return fmt.Errorf("%s.properties: should be non-empty for OBJECT type", path)
	case kind == "array":
		return cmp.Or(s.Items, &schema{}).checkForGemini(path + ".items")
	}
	for name, property := range s.Properties {
		if err := property.checkForGemini(path + "." + name); err != nil {
			return err
		}
	}
	return nil
}

func checkSchemas(r Request) error {
	for _, tool := range r.Tools {
		if !strings.Contains(r.Model, "gemini") || tool.Schema == nil {
			continue
		}
		var root schema
		if err := json.Unmarshal(tool.Schema, &root); err != nil {
			return err
		}
		if err := root.checkForGemini(tool.Name); err != nil {
			return err
		}
	}
	return nil
}
