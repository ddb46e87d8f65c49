// Package changeset checks whole-file changes against a commit and the rules, and shows them.
// It only reads: a change set that it refuses has written nothing.
package changeset

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// MaxFileMB bounds a change set's file.
const MaxFileMB = 16

// Faults of this package.
var (
	Bad     = fault.Define("code.bad_change", fault.Invalid, `A change set is {"rationale", "changes": [{"path", "action", "content"}]}, where content is the whole file.`)
	Refused = fault.Define("code.refused", fault.Refused, "Keep to code.allow and the task's scope. Nothing was written.")
)

// The actions of a change.
const (
	Create         = "create"
	Update         = "update"
	CreateOrUpdate = "create_or_update"
	Delete         = "delete"
)

// A Set is changes that stand or fall together.
type Set struct {
	Rationale string   `json:"rationale"`
	Changes   []Change `json:"changes"`
}

// A Change is what becomes of one file.
type Change struct {
	Path    string  `json:"path"`
	Action  string  `json:"action"`
	Content *string `json:"content,omitempty"`
	// MovedFrom names a committed file. This one takes its mode and, if there is no Content, its bytes.
	MovedFrom string `json:"moved_from,omitempty"`
}

// Parse reads a change set in JSON or YAML.
func Parse(text string) (set Set, err error) {
	if strings.ContainsRune(text, utf8.RuneError) {
		return set, Bad.New("the change set is not UTF-8, so its files would be damaged").WithHint(`Save it as UTF-8, and write a real U+FFFD as \ufffd.`)
	}
	tree, err := userfile.Tree(text)
	if err != nil {
		return set, Bad.New("the change set cannot be read: %w", err)
	}
	top, _ := tree.(map[string]any)
	changes, _ := top["changes"].([]any)
	if len(changes) == 0 {
		return set, Bad.New(`the change set has no list of "changes"`)
	}
	for i, item := range changes {
		change, _ := item.(map[string]any)
		for key, value := range change {
			if known := key == "path" || key == "action" || key == "content"; !known && (key == "patch" || key == "diff" || key == "mode" || fault.DidYouMean(key, []string{"path", "action", "content"}) != "") {
				return set, Bad.New("change %d has the key %q, but only path, action and content say what happens to a file", i+1, key)
			} else if _, isText := value.(string); known && !isText {
				return set, Bad.New("the %s of change %d is not text; put it in quotes", key, i+1)
			}
		}
	}
	plain, _ := json.Marshal(top) // it holds only plain data
	if err := json.Unmarshal(plain, &set); err != nil {
		return set, Bad.New("the change set cannot be read: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return set, nil
}
