package modules

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"golang.org/x/mod/semver"

	"tandem/internal/userfile"
)

func checkVersion(version string) error {
	if whole, _, _ := strings.Cut("v"+version, "+"); !semver.IsValid("v"+version) || semver.Canonical(whole) != whole {
		return Bad.New("%.60q is not a version such as 1.4.0", version)
	}
	return nil
}

// satisfies reports whether a version is at least the oldest that will do, and has not broken with it:
// it has the same major number or, before 1.0.0, the same minor one too.
func satisfies(version, oldest string) bool {
	line := semver.Major
	if semver.Major("v"+oldest) == "v0" {
		line = semver.MajorMinor
	}
	return semver.Compare("v"+version, "v"+oldest) >= 0 && line("v"+version) == line("v"+oldest)
}

// SetVersion raises a module's version, to the next major, minor or patch or to the one given. It
// returns the modules that the new version no longer satisfies.
func (s *Shelf) SetVersion(name, to string) (m Module, broken []string, err error) {
	if m, err = s.Get(name); err != nil {
		return m, nil, err
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(m.Version, "%d.%d.%d", &major, &minor, &patch) // it has been checked
	if next, is := map[string][3]int{"major": {major + 1, 0, 0}, "minor": {major, minor + 1, 0}, "patch": {major, minor, patch + 1}}[strings.ToLower(to)]; is {
		to = fmt.Sprintf("%d.%d.%d", next[0], next[1], next[2])
	}
	if err := checkVersion(to); err != nil {
		return m, nil, err
	}
	if semver.Compare("v"+to, "v"+m.Version) <= 0 {
		return m, nil, Bad.New("%s is at %s, and a version only rises", name, m.Version)
	}
	text, err := os.ReadFile(s.path(name, manifestFile))
	if err != nil {
		return m, nil, userfile.Unreadable.New("%w", err)
	}
	// The file is edited as text, which keeps its comments. The right place is the one whose change the parser sees.
	for _, at := range regexp.MustCompile(regexp.QuoteMeta(m.Version)).FindAllIndex(text, -1) {
		edited := string(text[:at[0]]) + to + string(text[at[1]:])
		if now, err := parse(name, strings.TrimPrefix(edited, "\ufeff")); err != nil || now.Version != to {
			continue
		}
		for _, other := range s.List() {
			if oldest, uses := other.Uses[name]; uses && !satisfies(to, oldest) {
				broken = append(broken, other.Name)
			}
		}
		m.Version = to
		return m, broken, os.WriteFile(s.path(name, manifestFile), []byte(edited), 0o644)
	}
	return m, nil, Bad.New("the version cannot be found in the text of modules/%s/%s: save it as UTF-8", name, manifestFile)
}
