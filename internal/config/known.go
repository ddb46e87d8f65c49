package config

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
	"sync"
)

// The sizes of a model that Tandem does not know, in tokens.
const (
	DefaultMaxOutputTokens = 8192
	DefaultContextTokens   = 128_000
)

// Ollama drops what does not fit and says nothing, so its window is taken to be the one that the manual asks for.
const (
	ollamaPort          = "11434"
	ollamaContextTokens = 32_768
)

// A family is the models whose names match a pattern.
type family struct {
	pattern         *regexp.Regexp
	context, output int
	images          bool
}

// families are tried in order. Many of them take a million tokens and write 128,000. The defaults stay
// below that, since every call pays for the whole conversation and reserves its longest reply.
var families = sync.OnceValue(func() []family {
	named := func(pattern string) *regexp.Regexp { return regexp.MustCompile(`(^|[/.])(` + pattern + `)`) }
	return []family{
		{named(`claude-3-(opus|sonnet|haiku)`), 200_000, 4096, true},
		{named(`claude-3-5`), 200_000, 8192, true},
		{named(`claude-`), 200_000, 32_000, true},
		{named(`gpt-3\.5`), 16_385, 4096, false},
		{named(`gpt-4-turbo`), 128_000, 4096, true},
		{named(`gpt-4$|gpt-4-`), 8192, 2048, false},
		{named(`gpt-4o|gpt-[\d.]+-chat`), 128_000, 16_384, true},
		{named(`o[13]-mini`), 200_000, 32_000, false},
		{named(`gpt-4\.1|gpt-[5-9]|o[134]($|-)`), 200_000, 32_000, true},
		{named(`gemini-(1|2\.0)`), 200_000, 8192, true},
		{named(`gemini-`), 200_000, 32_000, true},
	}
})

// WithDefaults fills in what the model's table leaves out, as suits the model that it names.
func (m Model) WithDefaults() Model {
	known := family{context: DefaultContextTokens, output: DefaultMaxOutputTokens}
	for _, f := range families() {
		if f.pattern.MatchString(strings.ToLower(m.Model)) {
			known = f
			break
		}
	}
	if server, err := url.Parse(m.BaseURL); err == nil && server.Port() == ollamaPort {
		known.context = ollamaContextTokens
	}
	m.Provider = cmp.Or(m.Provider, "openai")
	m.ContextTokens = cmp.Or(m.ContextTokens, known.context)
	m.MaxOutputTokens = cmp.Or(m.MaxOutputTokens, min(known.output, max(m.ContextTokens/4, 1024)))
	m.Images = cmp.Or(m.Images, &known.images)
	return m
}

// TakesImages reports whether the model is shown the plots that its tools make.
func (m Model) TakesImages() bool { return m.Images != nil && *m.Images && !m.IsProgram() }
