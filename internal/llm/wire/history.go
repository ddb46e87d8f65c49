package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"tandem/internal/llm"
)

// Arguments gives a past call's arguments as a JSON object. Servers refuse a history that
// holds anything else, which would end the conversation at a model's first slip.
func Arguments(call llm.Call) json.RawMessage {
	text := cmp.Or(strings.TrimSpace(call.Arguments), "{}")
	if text[0] == '{' && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	wrapped, _ := json.Marshal(map[string]string{"malformed_arguments": text}) // strings always encode
	return wrapped
}

// Identifier returns a name or id if every server accepts it, and otherwise a stable stand-in.
func Identifier(s string) string {
	if s != "" && len(s) <= 64 && strings.Trim(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == "" {
		return s
	}
	return fmt.Sprintf("x_%.12x", sha256.Sum256([]byte(s)))
}

// Said is a message's text, with a stand-in for none: servers refuse blank content.
func Said(m llm.Message) string {
	if strings.TrimSpace(m.Text) == "" {
		return "(empty)"
	}
	return m.Text
}

// Schema is a tool's schema, which servers require even of a tool without arguments.
func Schema(tool llm.Tool) json.RawMessage {
	if len(tool.Schema) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return tool.Schema
}

// DataURL is an image as OpenAI's formats carry it.
func DataURL(image llm.Image) string {
	return "data:" + image.MediaType + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}
