package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"tandem/internal/app"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/git"
)

// A repository with no workspace gets one inside git's own folder, where no status shows it.
// It serves only the commands that start coding work, and those that follow such work.
var (
	startsCoding  = []string{"code", "improve"}
	followsCoding = []string{"approvals", "runs", "undo", "stop", "release", "audit", "threads", "errors"}
)

// chosenModels remembers, in such a workspace, the models that flags and variables have named. It holds no key.
const chosenModels = "models.json"

const modelUsage = "the model: its name in tandem.toml or, with no workspace, such as anthropic/NAME or openai/NAME (default: TANDEM_MODEL)"

// modelFlags adds the flags that choose who writes code.
func modelFlags(command *cobra.Command, name *string) {
	command.Flags().StringVar(name, "model", "", modelUsage)
	command.Flags().String("base-url", "", "with no workspace, the model's server; its key is TANDEM_API_KEY (default: TANDEM_BASE_URL)")
}

// flag is the value of one of the command's flags, or "" if it has no such flag.
func (in *invocation) flag(name string) string {
	value, _ := in.running.Flags().GetString(name)
	return value
}

// isAmong reports whether the command that is running is, or lies below, one of some top commands.
func (in *invocation) isAmong(names []string) bool {
	if in.running == nil {
		return false
	}
	words := strings.Fields(in.running.CommandPath())
	return len(words) > 1 && slices.Contains(names, words[1])
}

// findWorkspace is config.Find, but turns to the repository's own workspace where the command can use that.
func (in *invocation) findWorkspace() (dir string, err error) {
	dir, err = config.Find(in.dir)
	if !errors.Is(err, config.NoWorkspace) || in.dir != "" || os.Getenv("TANDEM_DIR") != "" {
		return dir, err
	}
	here, failed := os.Getwd()
	top, gitDir, found := git.Locate(here)
	dir = filepath.Join(gitDir, "tandem")
	_, missing := os.Stat(filepath.Join(dir, config.FileName))
	switch starts := in.isAmong(startsCoding); {
	case failed != nil:
		return "", failed
	case starts && !found:
		return "", git.NoRepository.New("%s is in neither a git repository nor a workspace", here)
	case starts && missing != nil:
		err = writeRepositoryWorkspace(dir, top)
	case starts:
		err = nil
	case found && missing == nil && in.isAmong(followsCoding):
		in.console.Note("There is no workspace here, so this is about the coding work in %s alone.", top)
		err = nil
	}
	in.inRepository = err == nil
	return dir, err
}

func writeRepositoryWorkspace(dir, top string) error {
	repo, err := filepath.Rel(dir, top)
	if err != nil {
		return err
	}
	text, _ := toml.Marshal(map[string]any{"code": map[string]string{"repo": repo}}) // it holds only text
	if err := os.MkdirAll(dir, 0o770); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, config.FileName), append([]byte("# Tandem's settings for this repository: `tandem manual coding` explains them.\n"), text...), 0o660)
}

// adoptModel gives a repository's own workspace the model that a flag or a variable names, or else the one that was last named,
// or else those whose keys are in the environment. So a later command, which may have to go on with a conversation, finds it too.
func (in *invocation) adoptModel(c *config.Config) error {
	var chosen struct {
		Last   string
		Models map[string]config.Model
	}
	file := filepath.Join(c.Dir, chosenModels)
	text, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(text, &chosen)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return config.Bad.New("%s cannot be read: %w", file, err).WithHint("Delete it, and name the model again.")
	}
	name := cmp.Or(in.flag("model"), os.Getenv("TANDEM_MODEL"))
	server := cmp.Or(in.flag("base-url"), os.Getenv("TANDEM_BASE_URL"))
	own := cmp.Or(c.Code.Model, c.Model)
	app.AdoptKeys(c)
	_, configured := c.Models[name]
	if name == "" && server != "" && in.isAmong(startsCoding) {
		return fault.Usage.New("a server is named, but not its model").WithHint("Add --model NAME, or set TANDEM_MODEL.")
	}
	if name != "" && !configured && in.isAmong(startsCoding) {
		if chosen.Models == nil {
			chosen.Models = map[string]config.Model{}
		}
		model, err := modelNamed(name, server)
		if err != nil {
			return err
		}
		if _, remembered := chosen.Models[name]; !remembered || model.BaseURL != "" {
			chosen.Models[name] = model
		}
		chosen.Last = name
		text, _ = json.Marshal(chosen) // it holds only plain data
		if err := os.WriteFile(file, text, 0o600); err != nil {
			return err
		}
	}
	c.Code.Model = cmp.Or(name, own, chosen.Last)
	for name, model := range chosen.Models {
		if _, configured := c.Models[name]; !configured {
			c.Models[name] = model
		}
	}
	return nil
}

// modelNamed reads a name such as anthropic/NAME, openai/NAME, NAME or claude-cli. A provider's own key goes only to the server that its own variable names.
func modelNamed(name, server string) (config.Model, error) {
	table := map[string]string{"provider": "openai", "model": name}
	switch provider, model, _ := strings.Cut(name, "/"); {
	case slices.Contains([]string{"openai", "anthropic", "claude-cli", "codex-cli"}, provider):
		table["provider"], table["model"] = provider, model
	case strings.HasPrefix(name, "claude") && server == "":
		table["provider"] = "anthropic"
	}
	key := "TANDEM_API_KEY"
	if prefix := strings.ToUpper(table["provider"]); server == "" {
		server, key = os.Getenv(prefix+"_BASE_URL"), prefix+"_API_KEY"
	}
	if table["base_url"] = server; os.Getenv(key) != "" {
		table["api_key_env"] = key
	}
	text, _ := toml.Marshal(map[string]any{"models": map[string]any{"chosen": table}}) // it holds only text
	parsed, err := config.Parse(string(text))
	if err != nil {
		why := strings.NewReplacer(config.FileName+": ", "", "models.chosen.", "its ", "models.chosen", "it").Replace(fault.From(err).Message)
		return config.Model{}, fault.Usage.New("%.100q cannot be used: %s", name, why).WithHint("Name a model as anthropic/NAME or openai/NAME.")
	}
	return parsed.Models["chosen"], nil
}
