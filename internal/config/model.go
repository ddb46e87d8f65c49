package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"tandem/internal/fault"
)

// Phrases is the name of the stand-in for a model, which understands fixed phrases.
const Phrases = "phrases"

// Model is one [models.NAME] table.
type Model struct {
	Provider        string            `toml:"provider" doc:"openai (and every compatible server), anthropic, claude-cli or codex-cli."`
	Command         []string          `toml:"command" doc:"The client of claude-cli or codex-cli, if it is not claude or codex on PATH."`
	Model           string            `toml:"model" doc:"The provider's name for the model."`
	Protocol        string            `toml:"protocol" doc:"For openai: chat or responses. By default, responses only for a model that needs it."`
	Fallback        string            `toml:"fallback" doc:"Another model, which is asked when this one cannot answer."`
	BaseURL         string            `toml:"base_url" doc:"The server, if it is not the provider's own."`
	APIKeyEnv       string            `toml:"api_key_env" doc:"The environment variable that holds the key."`
	Headers         map[string]string `toml:"headers" doc:"Headers to send with each request."`
	HeadersEnv      map[string]string `toml:"headers_env" doc:"Secret headers, each mapped to the variable that holds its value."`
	Extra           map[string]any    `toml:"extra" doc:"Further fields of each request's body, such as temperature."`
	MaxOutputTokens int               `toml:"max_output_tokens" doc:"The longest reply, thinking included. The default suits the model."`
	ContextTokens   int               `toml:"context_tokens" doc:"The model's window, near which a conversation is compacted. The default suits the model."`
	Images          *bool             `toml:"images" doc:"Whether the model is shown its plots. By default, only models that are known to take images are."`
	InputUSD        *float64          `toml:"input_usd" doc:"The price of a million input tokens. Money limits need it."`
	OutputUSD       *float64          `toml:"output_usd" doc:"The price of a million output tokens. Money limits need it."`
	CacheReadUSD    *float64          `toml:"cache_read_usd" doc:"The price of a million cached input tokens; input_usd by default."`
	CacheWriteUSD   *float64          `toml:"cache_write_usd" doc:"The price of a million tokens written to the cache; 1.25 times input_usd by default."`
}

// IsProgram reports whether the provider is a command-line client, which signs in and picks a model by itself.
func (m Model) IsProgram() bool { return m.Provider == "claude-cli" || m.Provider == "codex-cli" }

func (c *Config) validateModels() error {
	faults := []error{c.knownModel("model", c.Model)}
	for _, name := range slices.Sorted(maps.Keys(c.Models)) {
		model, key := c.Models[name], "models."+name
		faults = append(faults, model.validate(key), c.knownModel(key+".fallback", model.Fallback))
		if model.Fallback == name || model.Fallback == Phrases {
			faults = append(faults, fmt.Errorf("%s.fallback must name another [models.NAME] table", key))
		}
		c.Models[name] = model
	}
	return cmp.Or(faults...)
}

func (c *Config) knownModel(key, name string) error {
	if _, known := c.Models[name]; known || name == "" || name == Phrases {
		return nil
	}
	return fmt.Errorf("%s is %q, but there is no [models.%s] table%s", key, name, name, fault.DidYouMean(name, slices.Sorted(maps.Keys(c.Models))))
}

func (m *Model) validate(key string) error {
	*m = m.WithDefaults()
	if err := oneOf(key+".provider", &m.Provider, "openai", "anthropic", "claude-cli", "codex-cli"); err != nil {
		return err
	}
	if m.Protocol != "" {
		if m.Provider != "openai" {
			return fmt.Errorf("%s.protocol is only for the provider openai", key)
		}
		if err := oneOf(key+".protocol", &m.Protocol, "chat", "responses"); err != nil {
			return err
		}
	}
	if m.Model == "" && !m.IsProgram() {
		return fmt.Errorf("%s needs a model", key)
	}
	if (m.InputUSD == nil) != (m.OutputUSD == nil) {
		return fmt.Errorf("%s needs both input_usd and output_usd, or neither", key)
	}
	return cmp.Or(webAddress(key+".base_url", m.BaseURL),
		positive(key+".max_output_tokens", m.MaxOutputTokens), notNegative(key+".context_tokens", &m.ContextTokens),
		notNegative(key+".input_usd", m.InputUSD), notNegative(key+".output_usd", m.OutputUSD),
		notNegative(key+".cache_read_usd", m.CacheReadUSD), notNegative(key+".cache_write_usd", m.CacheWriteUSD))
}
