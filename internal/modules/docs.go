package modules

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"tandem/internal/block"
	"tandem/internal/python"
	"tandem/internal/userfile"
)

const (
	readme         = "README.md"
	referenceStart = "<!-- reference: `tandem modules docs` rewrites what stands between these marks -->"
	referenceEnd   = "<!-- end of reference -->"
)

// Document rewrites the reference in a module's README and the needs in its Dockerfile, and leaves the rest. It returns the README.
func (s *Shelf) Document(ctx context.Context, name string) (string, error) {
	m, err := s.Get(name)
	if err != nil {
		return "", err
	}
	files, err := s.sources(name)
	if err != nil {
		return "", err
	}
	if files[readme], err = userfile.Read(s.path(name, readme), 1); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if err := s.generate(ctx, m, files); err != nil {
		return "", err
	}
	if err := s.Contain(m); err != nil {
		return "", err
	}
	return files[readme], os.WriteFile(s.path(name, readme), []byte(files[readme]), 0o644)
}

// generate adds a Dockerfile and the README's reference to a module's files.
func (s *Shelf) generate(ctx context.Context, m Module, files map[string]string) error {
	found, err := s.python.Inspect(ctx, python.Inspection{Sources: map[string]string{"": files["main.py"]}})
	if why := found.Invalid[""]; err != nil || why != "" {
		return cmp.Or(err, error(Bad.New("modules/%s/main.py: %s", m.Name, why)))
	}
	before, rest, marked := strings.Cut(cmp.Or(files[readme], fmt.Sprintf("# %s\n\n%s\n", m.Name, m.Description)), referenceStart)
	_, after, closed := strings.Cut(rest, referenceEnd)
	if marked && !closed {
		return Bad.New("modules/%s/%s has lost the line %s", m.Name, readme, referenceEnd)
	}
	reference := m.reference()
	for _, function := range found.Functions[""] {
		reference += fmt.Sprintf("\n### `%s`\n\n%s\n", function.Signature, function.Doc)
	}
	files[readme] = strings.TrimRight(before, "\r\n") + "\n\n" + referenceStart + "\n" + reference + referenceEnd + cmp.Or(after, "\n")

	files[dockerfile], err = s.withNeeds(m, strings.ReplaceAll(dockerfileTemplate, "NAME", m.Name))
	return err
}

func (m Module) reference() string {
	facts := block.OfLines("Reference", "Version "+m.Version+".")
	if len(m.Dependencies) > 0 {
		facts.Lines = append(facts.Lines, "Packages: "+strings.Join(m.Dependencies, ", ")+".")
	}
	for _, name := range slices.Sorted(maps.Keys(m.Uses)) {
		facts.Lines = append(facts.Lines, "Uses "+name+" "+m.Uses[name]+".")
	}
	arguments := block.OfTable("", []string{"Argument", "Type", "Required", "Meaning"}, nil)
	for _, name := range slices.Sorted(maps.Keys(m.Arguments)) {
		a := m.Arguments[name]
		arguments.Table.Rows = append(arguments.Table.Rows, []string{name, a.Type, map[bool]string{true: "yes", false: "no"}[a.Required], a.Description})
	}
	if len(m.Arguments) == 0 {
		return block.Markdown([]block.Block{facts})
	}
	return block.Markdown([]block.Block{facts, arguments})
}
