package changeset

import (
	"context"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"tandem/internal/git"
)

// mostLinks bounds the symbolic links on the way to one file.
const mostLinks = 40

// neverChanged are names that no part of a path may have. GIT~1 is .git to Windows.
var neverChanged = []string{".git", "git~1", ".tandem", "tandem.toml", "safety_limits.toml", "constitution.md"}

// Rules say what a change set may do. A pattern is a file, a folder or a glob.
type Rules struct {
	Allow     []string `json:"allow"`
	Scope     []string `json:"scope,omitempty"`     // of the task; none is all that is allowed
	Protected []string `json:"protected,omitempty"` // exact paths
	MaxFiles  int      `json:"max_files"`
	MaxFileKB int      `json:"max_file_kb"`
	MaxKB     int      `json:"max_kb"`
}

// Matches reports whether a path is one that a pattern names, or lies in a folder that it names.
func Matches(pattern, name string) bool {
	pattern = path.Clean("./" + strings.ReplaceAll(strings.TrimSpace(pattern), `\`, "/"))
	if pattern == "." || pattern == name || strings.HasPrefix(name, pattern+"/") {
		return true
	}
	matched, _ := doublestar.Match(pattern, name) // a broken pattern allows nothing
	return matched
}

func (r Rules) permit(name string) error {
	within := func(patterns []string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return Matches(pattern, name) })
	}
	guarded := slices.ContainsFunc(r.Protected, func(p string) bool { return strings.EqualFold(p, name) })
	for part := range strings.SplitSeq(strings.ToLower(name), "/") {
		part, _, _ = strings.Cut(part, ":") // Windows ignores a stream's name, and dots and spaces at the end
		guarded = guarded || slices.Contains(neverChanged, strings.TrimRight(part, ". "))
	}
	switch {
	case guarded:
		return Refused.New("%s can never be changed: it belongs to git, or governs or judges the agent", name).WithHint("A person edits that by hand. Nothing was written.")
	case !within(r.Allow):
		return Refused.New("%s is outside code.allow (%s)", name, strings.Join(r.Allow, ", "))
	case len(r.Scope) > 0 && !within(r.Scope):
		return Refused.New("%s is outside the task's scope (%s)", name, strings.Join(r.Scope, ", "))
	}
	return nil
}

// Resolve returns the path that a name leads to, once its .. and symbolic links have been followed as the
// system would follow them. With follow false, a link at the very end stands for itself.
func (d *Draft) Resolve(ctx context.Context, name string, follow bool) (string, error) {
	if len(name) > 1000 || !utf8.ValidString(name) || strings.ContainsFunc(name, func(c rune) bool { return unicode.In(c, unicode.Cc, unicode.Cf) }) {
		return "", Bad.New("%.100q cannot be a path", name)
	}
	outside := Refused.New("%s leads out of the repository", name)
	ahead := strings.Split(strings.ReplaceAll(name, `\`, "/"), "/")
	if len(ahead) > 1 && (ahead[0] == "" || strings.HasSuffix(ahead[0], ":")) {
		return "", outside.WithHint("Give paths from the top of the repository.")
	}
	at := "."
	for links := 0; len(ahead) > 0; {
		next := path.Join(at, ahead[0])
		if ahead = ahead[1:]; next == ".." {
			return "", outside
		}
		switch e := d.Find(next); {
		case e.Mode == git.Submodule:
			return "", Refused.New("%s is in the submodule %s", name, next).WithHint("Change a submodule in its own repository.")
		case e.Mode == git.Link && (follow || len(ahead) > 0):
			target, err := d.Tree.Read(ctx, e)
			if err != nil {
				return "", err
			}
			if links++; links > mostLinks || path.IsAbs(target) {
				return "", outside
			}
			ahead = append(strings.Split(target, "/"), ahead...)
		case e.Mode != 0 && len(ahead) > 0:
			return "", Bad.New("%s cannot exist, because %s is a file", name, next)
		default:
			at = next
		}
	}
	return at, nil
}
