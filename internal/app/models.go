package app

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/llm"
	"tandem/internal/llm/phrases"
	"tandem/internal/sandbox"
)

// Faults of choosing a model.
var (
	NoModel = fault.Define("model.unknown", fault.Invalid, "Add a [models.NAME] table to tandem.toml; /provider in the chat lists them.")
	NoKey   = fault.Define("model.no_key", fault.Invalid, "Export that variable before you start Tandem.")
)

// ownKey is the variable that holds the key of a provider's own service.
func ownKey(provider string) string { return strings.ToUpper(provider) + "_API_KEY" }

// AdoptKeys gives a config without models one for each provider whose key is in the environment.
func AdoptKeys(c *config.Config) {
	if len(c.Models) > 0 {
		return
	}
	c.Models = map[string]config.Model{}
	for _, m := range []config.Model{{Provider: "openai", Model: "gpt-5.4"}, {Provider: "anthropic", Model: "claude-sonnet-5-5"}} {
		if m.APIKeyEnv = ownKey(m.Provider); os.Getenv(m.APIKeyEnv) != "" {
			m.BaseURL = os.Getenv(strings.ToUpper(m.Provider) + "_BASE_URL")
			c.Models[m.Provider], c.Model = m.WithDefaults(), cmp.Or(c.Model, m.Provider)
		}
	}
}

// DefaultModel is the one that the config names, or its only one, or else the fixed phrases.
func (a *App) DefaultModel() string {
	if names := slices.Collect(maps.Keys(a.Config.Models)); len(names) == 1 {
		return cmp.Or(a.Config.Model, names[0])
	}
	return cmp.Or(a.Config.Model, config.Phrases)
}

// ModelInfo names a model that can be chosen.
type ModelInfo struct {
	Name     string `json:"name"`
	Provider string `json:"provider"`
	Model    string `json:"model"`
}

// Models lists those that can be chosen.
func (a *App) Models() (all []ModelInfo) {
	for _, name := range slices.Sorted(maps.Keys(a.Config.Models)) {
		all = append(all, ModelInfo{Name: name, Provider: a.Config.Models[name].Provider, Model: a.Config.Models[name].Model})
	}
	return append(all, ModelInfo{Name: config.Phrases, Provider: "built in", Model: "fixed phrases, no model"})
}

func (a *App) model(name string) (agent.Model, error) {
	name = cmp.Or(name, a.DefaultModel())
	settings, configured := a.Config.Models[name]
	switch {
	case !configured && name == config.Phrases:
		return agent.Model{Name: name, Provider: phrases.Provider{}, Free: true}, nil
	case !configured:
		return agent.Model{}, NoModel.New("there is no model %.100q%s", name, fault.DidYouMean(name, slices.Sorted(maps.Keys(a.Config.Models))))
	}
	var missing error
	secret := func(variable string) string {
		if variable != "" && os.Getenv(variable) == "" {
			missing = NoKey.New("model %s needs the environment variable %s, which is not set", name, variable)
		}
		return os.Getenv(variable)
	}
	// A provider's own key never goes to another server unless the config says so.
	if settings.BaseURL == "" && !settings.IsProgram() {
		settings.APIKeyEnv = cmp.Or(settings.APIKeyEnv, ownKey(settings.Provider))
	}
	endpoint := llm.Endpoint{Model: settings.Model, BaseURL: settings.BaseURL, APIKey: secret(settings.APIKeyEnv), Headers: map[string]string{}, Extra: settings.Extra}
	endpoint.Protocol, endpoint.Command, endpoint.Start = settings.Protocol, settings.Command, a.startClient
	maps.Copy(endpoint.Headers, settings.Headers)
	for header, variable := range settings.HeadersEnv {
		endpoint.Headers[header] = secret(variable)
	}
	return agent.Model{Name: name, Model: settings, Provider: a.kit.Providers[settings.Provider](endpoint)}, missing
}

// largestAnswer bounds what a model's client may print.
const largestAnswer = 64 << 20

// startClient runs a provider's program on the host, to its end.
func (a *App) startClient(ctx context.Context, launch llm.Launch) (output []byte, started bool, err error) {
	if program := launch.Argv[0]; filepath.Base(program) != program {
		launch.Argv[0] = a.Config.Path(program)
	}
	text, err := a.host().Output(ctx, sandbox.Command{Argv: launch.Argv, Dir: launch.Dir, Env: launch.Env, Input: launch.Input}, largestAnswer)
	return []byte(text), err == nil || errors.Is(err, sandbox.ProgramFailed) || ctx.Err() != nil, err
}
