// Package skills reads instructions in the Agent Skills format: a folder with a SKILL.md, whose YAML
// front matter has a name and a description. Only the descriptions belong in a prompt.
package skills

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bmatcuk/doublestar/v4"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// longestDescription is the format's own limit, in characters.
const longestDescription = 1024

// Faults of this package.
var (
	Bad      = fault.Define("skill.invalid", fault.Invalid, "A SKILL.md starts with a line of ---, then name: and description: in YAML, then --- again.")
	NotFound = fault.Define("skill.not_found", fault.NotFound, "/skill in the chat lists the skills.")
)

// A Skill is one set of instructions for a model.
type Skill struct {
	Name        string `json:"name"`
	Description string `json:"description"`

	body   string
	folder fs.FS
}

// Load returns the skills in a folder, by name.
func Load(folder string) ([]Skill, error) {
	all := os.DirFS(folder)
	files, err := doublestar.Glob(all, "*/SKILL.md", doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, Bad.New("skills/ cannot be listed: %w", err)
	}
	skills := make([]Skill, len(files))
	for i, file := range files {
		if skills[i], err = parse(all, path.Dir(file)); err != nil {
			return nil, Bad.New("skills/%s: %w", file, err)
		}
	}
	slices.SortFunc(skills, func(a, b Skill) int { return strings.Compare(a.Name, b.Name) })
	return skills, nil
}

func read(folder fs.FS, name string) (string, error) {
	file, err := folder.Open(name)
	if err != nil {
		return "", userfile.Unreadable.New("%w", err)
	}
	defer file.Close()
	text, err := userfile.ReadFrom(file, name, 1)
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}

// parse names a skill after its folder, as the format requires its name to be.
func parse(all fs.FS, name string) (skill Skill, err error) {
	if skill.folder, err = fs.Sub(all, name); err != nil {
		return skill, err
	}
	text, err := read(skill.folder, "SKILL.md")
	if err != nil {
		return skill, err
	}
	rest, opens := strings.CutPrefix(strings.TrimSpace(text), "---")
	front, body, closes := strings.Cut(rest, "\n---")
	if !opens || !closes {
		return skill, errors.New("it has no front matter")
	}
	var keys struct{ Description string }
	if err := yaml.Unmarshal([]byte(front), &keys); err != nil {
		return skill, err
	}
	skill.Name, skill.Description, skill.body = name, strings.Join(strings.Fields(keys.Description), " "), strings.TrimSpace(body)
	if length := len([]rune(skill.Description)); length == 0 || length > longestDescription {
		return skill, errors.New("its description must have 1 to 1024 characters")
	}
	return skill, nil
}

// Find returns the skill of that name, in any letter case.
func Find(all []Skill, name string) (Skill, error) {
	var names []string
	for _, skill := range all {
		if names = append(names, skill.Name); strings.EqualFold(skill.Name, name) {
			return skill, nil
		}
	}
	if len(all) == 0 {
		return Skill{}, NotFound.New("there is no skill %.100q", name).WithHint("This workspace has no skills, which go in skills/NAME/SKILL.md.")
	}
	return Skill{}, NotFound.New("there is no skill %.100q%s", name, fault.DidYouMean(name, names)).WithHint("The skills are: %s.", strings.Join(names, ", "))
}

// files lists the skill's other plain files. A link is none: it could lead anywhere.
func (s Skill) files() (names []string) {
	_ = fs.WalkDir(s.folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && name != "SKILL.md" {
			names = append(names, name)
		}
		return nil // what cannot be read is not offered
	})
	return names
}

// Text returns the skill's instructions and a list of its other files or, given a name, one of those.
func (s Skill) Text(file string) (string, error) {
	files := s.files()
	switch {
	case slices.Contains(files, file):
		return read(s.folder, file)
	case file != "":
		return "", NotFound.New("skill %s has no file %.100q", s.Name, file).WithHint("Its files are: %s.", strings.Join(files, ", "))
	case len(files) > 0:
		return s.body + "\n\nFiles of this skill, which load_skill returns: " + strings.Join(files, ", "), nil
	}
	return s.body, nil
}
