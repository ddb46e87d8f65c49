package backlog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"go.yaml.in/yaml/v3"
)

// checkboxes is a Markdown file whose tasks are "- [ ] title". A comment at the end of the
// line may hold further keys: <!-- {id: fit, scope: [src]} -->.
type checkboxes struct{}

var boxLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([\s\x{a0}]*(?:(?:[-*+•]|\d+[.)])[\s\x{a0}]*)?)\[([ xX\x{a0}]?)\][\s\x{a0}]+(\S.*?)(?:\s*<!--\s*(\{.*\})\s*-->)?\s*$`)
})

// A box is a task and how its line is written.
type box struct {
	line          int
	bullet, title string
	keys          yaml.Node
	ticked        bool
}

func boxes(lines []string) (all []box, err error) {
	fenced, commented := false, false
	for i, line := range lines {
		bare := strings.TrimSpace(line)
		if strings.HasPrefix(bare, "```") || strings.HasPrefix(bare, "~~~") {
			fenced = !fenced
		}
		commented = (commented || !fenced && strings.HasPrefix(bare, "<!--")) && !strings.Contains(bare, "-->")
		m := boxLine().FindStringSubmatch(line)
		if m == nil && !fenced && !commented && strings.Contains(line, "\x1b") && boxLine().MatchString(ansi.Strip(line)) {
			return nil, fmt.Errorf("line %d has a terminal's colour codes; remove them", i+1)
		}
		if m == nil || fenced || commented {
			continue
		}
		var keys yaml.Node
		if err := yaml.Unmarshal([]byte(cmp.Or(m[4], "{}")), &keys); err != nil || keys.Content[0].Kind != yaml.MappingNode {
			return nil, fmt.Errorf("line %d: the comment is not keys such as {id: fit, scope: [src]}", i+1)
		}
		all = append(all, box{line: i, bullet: m[1], title: m[3], keys: *keys.Content[0], ticked: strings.EqualFold(m[2], "x")})
	}
	return all, nil
}

func (checkboxes) parse(text string) (tasks []Task, err error) {
	all, err := boxes(strings.SplitAfter(text, "\n"))
	taken := map[string]int{}
	for _, b := range all {
		t := Task{Title: strings.Join(strings.Fields(b.title), " "), Status: Todo}
		for _, node := range b.keys.Content {
			node.Line = b.line + 1
		}
		if err := t.fill(&b.keys); err != nil {
			return nil, err
		}
		if t.ID == "" {
			t.ID = Slug(t.Title)
			if taken[t.ID]++; taken[t.ID] > 1 {
				t.ID = fmt.Sprintf("%s-%d", t.ID, taken[t.ID])
			}
		}
		if b.ticked {
			t.Status = Done
		}
		tasks = append(tasks, t)
	}
	return tasks, err
}

func (b box) String() string {
	line := b.bullet + map[bool]string{false: "[ ] ", true: "[x] "}[b.ticked] + b.title
	if len(b.keys.Content) == 0 {
		return line + "\n"
	}
	var quote func(*yaml.Node)
	quote = func(node *yaml.Node) {
		if strings.ContainsAny(node.Value, "\n>") {
			node.Style = yaml.DoubleQuotedStyle
		}
		for _, inner := range node.Content {
			quote(inner)
		}
	}
	b.keys.Style = yaml.FlowStyle
	quote(&b.keys)
	keys, _ := encode(&b.keys) // List.edit reads the line back
	return line + " <!-- " + strings.ReplaceAll(strings.TrimSpace(keys), "-->", `--\x3e`) + " -->\n"
}

// put replaces a key or, with no value, removes it.
func (b *box) put(key, value string) {
	for i := 0; i < len(b.keys.Content); i += 2 {
		if keyOf(b.keys.Content[i]) == key {
			b.keys.Content = slices.Delete(b.keys.Content, i, i+2)
		}
	}
	if value != "" {
		b.keys.Content = append(b.keys.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value})
	}
}

func (b *box) mark(status string) {
	b.ticked = status == Done
	b.put("status", map[string]string{Parked: Parked}[status])
}

func (checkboxes) set(text string, index int, status, note string) (string, error) {
	lines := strings.SplitAfter(text, "\n")
	all, err := boxes(lines)
	if err != nil {
		return "", err
	}
	b := all[index]
	if b.mark(status); note != "" {
		b.put("note", note)
	}
	lines[b.line] = b.String()
	return strings.Join(lines, ""), nil
}

func (checkboxes) add(text string, tasks []Task, atTop bool) (string, error) {
	lines := strings.SplitAfter(text, "\n")
	all, err := boxes(lines)
	at := len(lines)
	if atTop && len(all) > 0 {
		at = all[0].line
	}
	var more strings.Builder
	for _, t := range tasks {
		b := box{bullet: "- ", title: strings.ReplaceAll(cmp.Or(t.Title, t.ID), "<!--", "<!-")}
		err = cmp.Or(err, b.keys.Encode(t))
		b.put("title", "")
		b.mark(t.Status)
		more.WriteString(b.String())
	}
	return strings.Join(slices.Insert(lines, at, more.String()), ""), err
}
