package backlog

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"tandem/internal/fault"
)

// CheckID refuses an id that cannot name a branch and a folder.
func CheckID(id string) error {
	odd := strings.ContainsFunc(id, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("._-", c)
	})
	if odd || id == "" || len(id) > 100 || strings.Trim(id, ".-") != id || strings.Contains(id, "..") || strings.HasSuffix(id, ".lock") {
		return fault.Usage.New("%.100q cannot be a task's id", id).WithHint("An id is letters and digits, with . _ or - between them.")
	}
	return nil
}

// Slug makes an id of a title's first words.
func Slug(title string) (id string) {
	for _, word := range strings.FieldsFunc(strings.ToLower(norm.NFC.String(title)), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }) {
		if len(id)+len(word) > 48 {
			break
		}
		id += "-" + word
	}
	return cmp.Or(strings.TrimPrefix(id, "-"), "task")
}

func ids(tasks []Task) (all []string) {
	for _, t := range tasks {
		all = append(all, t.ID)
	}
	return all
}

// link checks the ids, spells each reference as its task does, and refuses a circle.
func link(tasks []Task) error {
	spelling, needs := map[string]string{}, map[string][]string{}
	for _, t := range tasks {
		if err := CheckID(t.ID); err != nil {
			return fmt.Errorf("%s: an id is letters and digits, with . _ or - between them", err.Error())
		}
		if spelling[strings.ToLower(t.ID)] != "" {
			return fmt.Errorf("two tasks have the id %s", t.ID)
		}
		spelling[strings.ToLower(t.ID)] = t.ID
	}
	for i := range tasks {
		t := &tasks[i]
		for j, id := range t.DependsOn {
			if t.DependsOn[j] = spelling[strings.ToLower(id)]; t.DependsOn[j] == "" {
				return fmt.Errorf("%s depends on %q, which is no task%s", t.ID, id, fault.DidYouMean(id, ids(tasks)))
			}
		}
		t.Unblocks = spelling[strings.ToLower(t.Unblocks)]
		needs[t.ID], needs[t.Unblocks] = append(needs[t.ID], t.DependsOn...), append(needs[t.Unblocks], t.ID)
	}
	finished := map[string]bool{}
	var visit func(id string) error
	visit = func(id string) (err error) {
		if done, seen := finished[id]; seen && !done {
			return fmt.Errorf("%s depends on itself, perhaps through other tasks", id)
		} else if seen {
			return nil
		}
		finished[id] = false
		for i := 0; i < len(needs[id]) && err == nil; i++ {
			err = visit(needs[id][i])
		}
		finished[id] = true
		return err
	}
	for _, t := range tasks {
		if err := visit(t.ID); err != nil {
			return err
		}
	}
	return nil
}

// word is a key or a status without the ways in which people vary it.
func word(text string) string {
	return strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(strings.TrimSpace(text)))
}

// keyOf names the field that a key stands for.
func keyOf(node *yaml.Node) string {
	switch key := word(node.Value); key {
	case "dependson", "depends", "dependencies", "deps":
		return "depends_on"
	case "scopepaths", "paths":
		return "scope"
	case "donewhen":
		return "done_when"
	case "planfile":
		return "plan"
	default:
		return key
	}
}

// texts reads one text, or a list of them.
func texts(node *yaml.Node, depth int) (all []string, ok bool) {
	switch {
	case depth > 3:
		return nil, false
	case node.Kind == yaml.AliasNode:
		return texts(node.Alias, depth+1)
	case node.Kind == yaml.MappingNode: // scope: {paths: [...]}
		if len(node.Content) != 2 || keyOf(node.Content[0]) != "scope" {
			return nil, false
		}
		return texts(node.Content[1], depth+1)
	case node.Kind == yaml.ScalarNode && node.Tag != "!!null":
		return []string{strings.TrimSpace(node.Value)}, true
	}
	for _, item := range node.Content {
		more, ok := texts(item, depth+1)
		if all = append(all, more...); !ok || len(all) > 10_000 {
			return nil, false
		}
	}
	return all, true
}

// listed also splits at commas, outside a glob's braces.
func listed(items []string) (all []string) {
	for _, item := range items {
		for _, part := range strings.FieldsFunc(item, func(c rune) bool { return c == '\n' || (c == ',' || c == ';') && !strings.Contains(item, "{") }) {
			if part = strings.TrimSpace(part); part != "" {
				all = append(all, part)
			}
		}
	}
	return all
}

// fill reads a task's keys. One that Tandem does not know is the team's own, unless it looks like a slip.
func (t *Task) fill(mapping *yaml.Node) error {
	known := []string{"id", "title", "description", "priority", "depends_on", "unblocks", "scope", "done_when", "plan", "status", "note"}
	seen := map[string]bool{}
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		node := mapping.Content[i]
		key := keyOf(node)
		if !slices.Contains(known, key) {
			if guess := fault.DidYouMean(key, known[1:len(known)-1]); guess != "" && key != "notes" || key == "<<" || strings.Contains(key, ":") {
				return fmt.Errorf("line %d: a task has no key %q%s", node.Line, node.Value, guess)
			}
			continue
		}
		values, ok := texts(mapping.Content[i+1], 0)
		if !ok || seen[key] {
			return fmt.Errorf("line %d: %s must be given once, as text or a list; put text with a colon in quotes", node.Line, key)
		}
		seen[key] = true
		var err error
		switch text := strings.Join(values, "\n"); key {
		case "priority":
			t.Priority, err = priorityOf(text)
		case "status":
			t.Status, err = statusOf(text)
		case "depends_on":
			t.DependsOn = listed(values)
		case "scope":
			t.Scope = listed(values)
		default:
			*map[string]*string{"id": &t.ID, "title": &t.Title, "description": &t.Description, "unblocks": &t.Unblocks,
				"done_when": &t.DoneWhen, "plan": &t.Plan, "note": &t.Note}[key] = text
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", node.Line, err)
		}
	}
	return nil
}

func priorityOf(text string) (*int, error) {
	text = strings.ToLower(text)
	if n, err := strconv.ParseFloat(strings.TrimPrefix(text, "p"), 64); err == nil && n == float64(int16(n)) {
		return new(int(n)), nil
	}
	if n, named := map[string]int{"critical": 0, "urgent": 0, "high": 1, "medium": 2, "normal": 2, "low": 3}[text]; named {
		return &n, nil
	} else if text == "" {
		return nil, nil
	}
	return nil, fmt.Errorf("the priority %q is neither a whole number nor critical, high, medium or low", text)
}

func statusOf(text string) (string, error) {
	switch word(text) {
	case "", "todo", "open", "pending", "ready", "new", "inprogress", "doing":
		return Todo, nil
	case "done", "complete", "completed", "closed":
		return Done, nil
	case "parked", "blocked", "onhold", "cancelled":
		return Parked, nil
	}
	return "", fmt.Errorf("the status %q is not todo, done or parked", text)
}
