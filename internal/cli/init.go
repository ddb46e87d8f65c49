package cli

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/machine/driver/sim"
	"tandem/internal/machine/limits"
)

//go:embed templates
var templates embed.FS

var workspaceExists = fault.Define("init.exists", fault.Invalid, "Use it as it is, or choose an empty folder.")

func (in *invocation) initCommand() *cobra.Command {
	var demo bool
	var control config.Control
	command := &cobra.Command{Use: "init [DIR]", Short: "Write a commented workspace", Args: cobra.MaximumNArgs(1), RunE: func(_ *cobra.Command, args []string) error {
		dir, err := filepath.Abs(cmp.Or(strings.Join(args, ""), in.dir, os.Getenv("TANDEM_DIR")))
		if err != nil {
			return err
		}
		files, err := writeWorkspace(dir, demo, control)
		if err != nil {
			return err
		}
		next := "Next: name your control system in tandem.toml, and say what may be written in safety_limits.toml."
		if demo {
			next = "Next, in that folder: tandem plans run scan.yaml"
		} else if control.System != "" {
			next = "Next, in that folder: tandem find WORDS, and then tandem limits draft PATTERN."
		}
		return in.show(map[string]any{"dir": dir, "files": files}, lines("Wrote "+strings.Join(files, ", ")+" in "+dir+".", next))
	}}
	command.Flags().BoolVar(&demo, "demo", false, "for the simulated ring, with its limits, its channels and a plan")
	command.Flags().StringVar(&control.System, "system", "", "the control system: epics, tango or doocs")
	command.Flags().StringArrayVar(&control.Catalog, "catalog", nil, "a file or a service that lists the channels; it may be repeated")
	return command
}

// withControl puts a control system and its catalog into the settings. A file's path becomes relative to the workspace.
func withControl(settings, dir string, control config.Control) (string, error) {
	var sources []string
	for _, source := range control.Catalog {
		if path, macros, _ := strings.Cut(source, "?"); !strings.Contains(path, "://") {
			if _, err := os.Stat(path); err != nil {
				return "", fault.Usage.New("--catalog: %w", err)
			}
			if !filepath.IsAbs(path) {
				whole, _ := filepath.Abs(path) // Stat has found it
				if path, _ = filepath.Rel(dir, whole); path == "" {
					path = whole
				}
			}
			source = strings.TrimSuffix(filepath.ToSlash(path)+"?"+macros, "?")
		}
		sources = append(sources, source)
	}
	if sources != nil {
		list, _ := json.Marshal(sources) // which is TOML too
		settings = strings.Replace(settings, `# catalog = ["channels.csv"]    `, "catalog = "+string(list)+" ", 1)
	}
	if control.System != "" {
		system, _ := json.Marshal(control.System)
		settings = strings.Replace(settings, `system = "sim"  `, "system = "+string(system), 1)
	}
	_, err := config.Parse(settings)
	return settings, err
}

// writeWorkspace overwrites nothing, and lists the files that it wrote.
func writeWorkspace(dir string, demo bool, control config.Control) (written []string, err error) {
	if demo && (control.System != "" || control.Catalog != nil) {
		return nil, fault.Usage.New("--demo has its own system and catalog")
	}
	template := func(name string) string {
		text, _ := templates.ReadFile("templates/" + name) // they are embedded
		return string(text)
	}
	files := map[string]string{config.FileName: template("tandem.toml"), limits.FileName: template("safety_limits.toml"),
		"AGENT.md": template("AGENT.md"), ".gitignore": ".tandem/\nruns/\nwork/\n"}
	if files[config.FileName], err = withControl(files[config.FileName], dir, control); err != nil {
		return nil, err
	}
	if demo {
		maps.Copy(files, map[string]string{limits.FileName: sim.Limits(), "channels.csv": sim.Catalog(), "AGENT.md": sim.Notes(), "scan.yaml": template("scan.yaml"),
			config.FileName: strings.NewReplacer(`# catalog =`, `catalog =`, "# [twin]\n# system", "[twin]\nsystem").Replace(files[config.FileName])})
	}
	if _, err := os.Stat(filepath.Join(dir, config.FileName)); err == nil {
		return nil, workspaceExists.New("%s is a workspace already", dir)
	}
	if err := os.MkdirAll(dir, 0o775); err != nil {
		return nil, cannotWrite.New("%w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := createFile(filepath.Join(dir, name), []byte(files[name]), false); err == nil {
			written = append(written, name)
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return written, nil
}
