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

var (
	workspaceExists = fault.Define("init.exists", fault.Invalid, "Use it as it is, or choose an empty folder.")
	cannotWrite     = fault.Define("file.unwritable", fault.Failed, "Check the path, the folder's permissions and its free space.")
)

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

// createFile writes a new file, and replaces one that exists only if told to.
func createFile(path string, content []byte, replace bool) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|map[bool]int{true: os.O_TRUNC, false: os.O_EXCL}[replace], 0o664)
	if errors.Is(err, fs.ErrExist) {
		return fault.Usage.New("%w", err).WithHint("Choose another name, or add --force to replace it.")
	}
	if err == nil {
		_, err = file.Write(content)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return cannotWrite.New("%w", err)
	}
	return nil
}
