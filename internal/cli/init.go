package cli

import (
	"cmp"
	"embed"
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
	command := &cobra.Command{Use: "init [DIR]", Short: "Write a commented workspace", Args: cobra.MaximumNArgs(1), RunE: func(_ *cobra.Command, args []string) error {
		dir, err := filepath.Abs(cmp.Or(strings.Join(args, ""), in.dir, os.Getenv("TANDEM_DIR")))
		if err != nil {
			return err
		}
		files, err := writeWorkspace(dir, demo)
		if err != nil {
			return err
		}
		next := "Next: name your control system in tandem.toml, and say what may be written in safety_limits.toml."
		if demo {
			next = "Next, in that folder: tandem plans run scan.yaml"
		}
		return in.show(map[string]any{"dir": dir, "files": files}, lines("Wrote "+strings.Join(files, ", ")+" in "+dir+".", next))
	}}
	command.Flags().BoolVar(&demo, "demo", false, "for the simulated ring, with its limits, its channels and a plan")
	return command
}

// writeWorkspace overwrites nothing, and lists the files that it wrote.
func writeWorkspace(dir string, demo bool) (written []string, err error) {
	template := func(name string) string {
		text, _ := templates.ReadFile("templates/" + name) // they are embedded
		return string(text)
	}
	files := map[string]string{config.FileName: template("tandem.toml"), limits.FileName: template("safety_limits.toml"),
		"AGENT.md": template("AGENT.md"), ".gitignore": ".tandem/\nruns/\nwork/\n"}
	if demo {
		maps.Copy(files, map[string]string{limits.FileName: sim.Limits(), "channels.csv": sim.Catalog(), "AGENT.md": template("demo.md"), "scan.yaml": template("scan.yaml"),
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
