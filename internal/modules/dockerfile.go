package modules

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"tandem/internal/userfile"
)

const (
	dockerfile = "Dockerfile"
	needsStart = "# needs: `tandem modules docs` rewrites what stands between these marks"
	needsEnd   = "# end of needs"

	// installListed installs what the manifests list when the image is built, so it is right even if no command has run since an edit.
	installListed = `import glob, subprocess, sys, tomllib; ` +
		`needs = [need for path in glob.glob('*pyproject.toml') ` +
		`for need in tomllib.loads(open(path, encoding='utf-8-sig').read())['project'].get('dependencies', [])]; ` +
		`needs and subprocess.check_call([sys.executable, '-m', 'pip', 'install', '--no-cache-dir', '--only-binary', ':all:', '--', *needs])`
)

//go:embed template/Dockerfile
var dockerfileTemplate string

// Contain brings what a module's Dockerfile copies and installs up to date, and leaves the rest of it. It makes no new one.
func (s *Shelf) Contain(m Module) error {
	old, err := userfile.Read(s.path(m.Name, dockerfile), 1)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	text, err := s.withNeeds(m, old)
	if err != nil || text == old {
		return err
	}
	return os.WriteFile(s.path(m.Name, dockerfile), []byte(text), 0o644)
}

// withNeeds puts the module's needs between the marks of a Dockerfile. In one without marks they go before its last USER line.
func (s *Shelf) withNeeds(m Module, text string) (string, error) {
	before, rest, marked := strings.Cut(text, needsStart)
	_, after, closed := strings.Cut(rest, needsEnd)
	switch user := strings.LastIndex(text, "\nUSER "); {
	case marked && !closed:
		return "", Bad.New("modules/%s/%s has lost the line %s", m.Name, dockerfile, needsEnd)
	case marked:
	case user < 0 || !strings.Contains(text, "COPY "+m.Name+"/ ./"): // it is laid out in its author's own way
		return text, nil
	default:
		before, after = text[:user+1], text[user:]
	}
	needs, err := s.needs(m)
	return before + needsStart + "\n" + needs + needsEnd + after, err
}

func (s *Shelf) needs(m Module) (string, error) {
	used, err := s.Used(m)
	if err != nil {
		return "", err
	}
	var lines strings.Builder
	packages := slices.Clone(m.Dependencies)
	for _, other := range used {
		files, err := s.sources(other.Name)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&lines, "COPY %[1]s/main.py %[1]s.py\nCOPY %[1]s/%[2]s %[1]s.%[2]s\n", other.Name, manifestFile)
		for _, file := range slices.Sorted(maps.Keys(files)) {
			if isNeeded(file, files) {
				fmt.Fprintf(&lines, "COPY [%s, \"./\"]\n", strconv.Quote(other.Name+"/"+file))
			}
		}
		packages = append(packages, other.Dependencies...)
	}
	if len(packages) > 0 {
		fmt.Fprintf(&lines, "# Packages: %s\n", strings.Join(packages, "; "))
	}
	fmt.Fprintf(&lines, "RUN [\"python\", \"-c\", %s]\n", strconv.Quote(installListed))
	return lines.String(), nil
}
