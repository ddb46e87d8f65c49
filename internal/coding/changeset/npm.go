package changeset

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tandem/internal/git"
)

const npmManifest = "package.json"

// NpmRunners returns the files, other than tests, that `npm test` may run at the top of a commit.
func NpmRunners(ctx context.Context, tree *git.Tree) []string {
	manifest, _, _ := textOf(ctx, tree, tree.Find(npmManifest)) // one that cannot be read runs nothing
	commands := slices.Sorted(maps.Values(npmTestScripts(manifest)))
	return slices.DeleteFunc(Scripts(strings.Join(commands, "\n")), func(name string) bool {
		return testSigns().testFile.MatchString(name) || strings.HasPrefix(name, "test.")
	})
}

// npmTestScripts returns, by name, a manifest's test script, the scripts that it names, and the pre and post scripts of each.
func npmTestScripts(manifest string) map[string]string {
	var parsed struct{ Scripts map[string]string }
	_ = json.Unmarshal([]byte(strings.TrimPrefix(manifest, "\uFEFF")), &parsed) // npm runs nothing of a broken one
	reached := map[string]string{}
	var visit func(name string)
	visit = func(name string) {
		command, exists := parsed.Scripts[name]
		if _, seen := reached[name]; seen || !exists {
			return
		}
		reached[name] = command
		visit("pre" + name)
		visit("post" + name)
		for word := range strings.FieldsFuncSeq(command, func(c rune) bool { return strings.ContainsRune(" \t;&|()'\"", c) }) {
			visit(word)
		}
	}
	visit("test")
	return reached
}

// changesNpmTest reports whether a change to a manifest has `npm test` run something else.
func changesNpmTest(f File) bool {
	before := npmTestScripts(f.Old)
	return len(before) > 0 && !maps.Equal(before, npmTestScripts(f.Content))
}
