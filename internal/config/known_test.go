package config

import "testing"

func TestAModelGetsSizesThatSuitIt(t *testing.T) {
	for _, c := range []struct {
		given           Model
		context, output int
		images          bool
	}{
		{Model{Model: "claude-sonnet-5-5"}, 200_000, 32_000, true},
		{Model{Model: "us.anthropic.claude-3-haiku"}, 200_000, 4096, true},
		{Model{Model: "openai/GPT-6-astra"}, 200_000, 32_000, true},
		{Model{Model: "gpt-4o-mini"}, 128_000, 16_384, true},
		{Model{Model: "gpt-oss-20b"}, 128_000, 8192, false},
		{Model{Model: "qwen3", BaseURL: "http://127.0.0.1:11434/v1"}, 32_768, 8192, false},
		{Model{Model: "qwen3", ContextTokens: 8000, Images: new(true)}, 8000, 2000, true},
		{Model{Model: "gpt-5.4", MaxOutputTokens: 64_000, Images: new(false)}, 200_000, 64_000, false},
	} {
		if m := c.given.WithDefaults(); m.ContextTokens != c.context || m.MaxOutputTokens != c.output || m.TakesImages() != c.images {
			t.Errorf("%s: %d, %d, %v", m.Model, m.ContextTokens, m.MaxOutputTokens, m.TakesImages())
		}
	}
}
