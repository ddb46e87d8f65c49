package memory

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"tandem/internal/agent"
	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Bounds on what is indexed of one run, in bytes. Its channels all count, however many they are.
const (
	longestRunPart  = 8 << 10
	longestRunNames = 4 << 10
)

// kindDiagnosis is the kind of run that a watch starts.
const kindDiagnosis = "diagnosis"

func digest(text string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(text))) }

// entryOfRun gathers what was asked, approved, answered and touched. It is zero for a run that is only the chat's own housekeeping.
func entryOfRun(from store.Reader, r run.Run) (entry, error) {
	if r.Kind == agent.KindAside {
		return entry{}, nil
	}
	e := entry{id: r.Seq, origin: runOrigin + r.ID, kind: PastRun, source: runOrigin + r.ID, at: r.Created, title: r.Summary,
		marks: []string{projectMark + store.Fold(r.Project)}}
	if r.Kind == kindDiagnosis { // an excerpt may lack the notice that opens its reply, and a person may have dismissed it
		e.title = "a model's unattended guess: " + e.title
	}
	if !r.State.Ended() || r.Kind == KindNote { // a search gives the note itself
		e.marks = append(e.marks, unlistedMark)
	}
	lines := []string{fmt.Sprintf("%s %s of %s, %s. %s", r.Kind, r.ID, r.Operator, r.State, strings.Join(r.Tags, " "))}
	if r.Error != nil {
		lines = append(lines, r.Error.Message)
	}
	if r.Kind == KindNote { // its text is found as a note, and only while it is one
		e.text = strings.Join(lines, "\n")
		return e, nil
	}
	type approval struct{ summary, comment, payload string }
	approvals, err := store.All(from, func(a *approval) []any { return []any{&a.summary, &a.comment, &a.payload} },
		`SELECT summary, comment, payload FROM approvals WHERE run = $1 ORDER BY seq DESC LIMIT 5`, r.ID)
	if err != nil {
		return e, err
	}
	channels := map[string]bool{}
	asked, found := gather(r.Input, channels), gather(r.Result, channels)
	if r.Kind == kindDiagnosis { // its input is the same prompt and tools each time
		asked = ""
	}
	if slices.ContainsFunc(r.Artifacts, func(file string) bool { return strings.HasSuffix(file, "-slopes.csv") }) {
		lines = append(lines, "It measured a response matrix.") // whatever its description calls that
	}
	lines = append(lines, asked, r.Reply)
	for i, a := range approvals {
		if lines = append(lines, a.summary, a.comment); i == 0 {
			gather([]byte(a.payload), channels)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Scalars)) {
		lines = append(lines, fmt.Sprint(name, " = ", r.Scalars[name]))
	}
	for _, b := range r.Blocks {
		lines = append(lines, b.Title)
	}
	for _, file := range r.Artifacts {
		lines = append(lines, path.Base(file))
	}
	names := slices.Sorted(maps.Keys(channels))
	for _, name := range names {
		e.marks = append(e.marks, channelTerm(name))
	}
	lines = slices.DeleteFunc(append(lines, found, block.Clip(strings.Join(names, " "), longestRunNames)), func(line string) bool { return line == "" || line == r.Summary })
	for i, line := range lines {
		lines[i] = block.Clip(line, longestRunPart)
	}
	e.text = block.Clip(strings.Join(channel.Distinct(lines), "\n"), 4*longestRunPart)
	return e, nil
}

// gather returns the texts in a JSON document, and adds the channels that it names to channels.
func gather(document []byte, channels map[string]bool) string {
	naming := []string{"channel", "channels", "read", "readback"}
	keyedByChannel := []string{"moves", "slopes"}
	var tree any
	_ = json.Unmarshal(document, &tree) // a run may have no such document
	var texts []string
	size, seen := 0, map[string]bool{}
	var walk func(key string, node any)
	walk = func(key string, node any) {
		switch node := node.(type) {
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(node)) {
				if slices.Contains(keyedByChannel, key) {
					walk("channel", name)
				}
				walk(name, node[name])
			}
		case []any:
			for _, item := range node {
				walk(key, item)
			}
		case string:
			switch {
			case slices.Contains(naming, key) && node != "" && !strings.Contains(node, "\n"):
				channels[node] = true
			case size < longestRunPart && !seen[node] && key != "time" && key != "severity":
				texts, size, seen[node] = append(texts, node), size+len(node), true
			}
		}
	}
	walk("", tree)
	return strings.Join(texts, " ")
}
