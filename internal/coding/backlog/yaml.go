package backlog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"tandem/internal/userfile"
)

// yamlList is a YAML list of tasks, alone or under the key "tasks".
type yamlList struct{}

// locate returns the document and its list, which are nil in a file of nothing but comments.
func locate(text string) (document, list *yaml.Node, err error) {
	document = new(yaml.Node)
	decoder, second := yaml.NewDecoder(strings.NewReader(text)), yaml.Node{}
	if err = decoder.Decode(document); errors.Is(err, io.EOF) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, cmp.Or(userfile.Slip(text), errors.New(strings.TrimPrefix(err.Error(), "yaml: ")))
	}
	if err = decoder.Decode(&second); !errors.Is(err, io.EOF) && (err != nil || second.Content[0].Tag != "!!null") {
		return nil, nil, errors.New("it holds more than one document")
	}
	list = document.Content[0]
	if top := list; top.Kind == yaml.MappingNode {
		for i := 0; i < len(top.Content); i += 2 {
			if key := word(top.Content[i].Value); key != "tasks" && key != "backlog" {
				continue
			} else if list != top {
				return nil, nil, fmt.Errorf("line %d starts a second list of tasks", top.Content[i].Line)
			}
			list = top.Content[i+1]
		}
	}
	if list.Kind != yaml.SequenceNode && list.Tag != "!!null" {
		return nil, nil, cmp.Or(userfile.Slip(text), errors.New(`it must be a list of tasks, alone or under "tasks:"`))
	}
	return document, list, nil
}

func (yamlList) parse(text string) (tasks []Task, err error) {
	_, list, err := locate(text)
	for i := 0; list != nil && i < len(list.Content) && err == nil; i++ {
		item, t := list.Content[i], Task{Status: Todo}
		if err = t.fill(item); item.Kind != yaml.MappingNode || err == nil && t.ID == "" && t.Title == "" {
			err = cmp.Or(userfile.Slip(text), fmt.Errorf("line %d: a task needs an id or a title", item.Line))
		}
		t.ID = cmp.Or(t.ID, Slug(t.Title))
		t.Title = cmp.Or(t.Title, t.ID)
		tasks = append(tasks, t)
	}
	return tasks, err
}

func encode(value any) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := cmp.Or(encoder.Encode(value), encoder.Close())
	return text.String(), err
}

func (yamlList) set(text string, index int, status, note string) (string, error) {
	text, err := setKey(text, index, "status", &yaml.Node{Kind: yaml.ScalarNode, Value: status})
	if err != nil || note == "" {
		return text, err
	}
	return setKey(text, index, "note", &yaml.Node{Kind: yaml.ScalarNode, Value: note, Style: yaml.DoubleQuotedStyle})
}

// setKey edits one line where the task is laid out a key to a line, and otherwise has the library write the document again.
func setKey(text string, index int, key string, value *yaml.Node) (string, error) {
	document, list, err := locate(text)
	if err != nil {
		return "", err
	}
	item, lines, spelled := list.Content[index], strings.SplitAfter(text, "\n"), value.Value
	if value.Style != 0 {
		spelled = strconv.Quote(spelled)
	}
	// simple reports whether a key and its value fill one line, apart from a comment.
	simple := func(i int) bool {
		k, v := item.Content[i], item.Content[i+1]
		var alone map[string]string
		if item.Style&yaml.FlowStyle != 0 || v.Kind != yaml.ScalarNode || v.Line != k.Line || k.Line > len(lines) || k.Column > len(lines[k.Line-1]) {
			return false
		}
		return yaml.Unmarshal([]byte(lines[k.Line-1][k.Column-1:]), &alone) == nil && alone[k.Value] == v.Value
	}
	last := -1
	for i := 0; i < len(item.Content); i += 2 {
		k, v := item.Content[i], item.Content[i+1]
		switch {
		case keyOf(k) == key && simple(i):
			line := lines[k.Line-1]
			comment := "\n"
			if said := cmp.Or(v.LineComment, k.LineComment); said != "" && strings.Contains(line, said) {
				comment = line[len(strings.TrimRight(line[:strings.LastIndex(line, said)], " \t")):]
			}
			lines[k.Line-1] = line[:k.Column-1] + k.Value + ": " + spelled + comment
			return strings.Join(lines, ""), nil
		case keyOf(k) == key:
			value.LineComment, item.Content[i+1] = v.LineComment, value
			return encode(document)
		case simple(i):
			last = i
		}
	}
	if last >= 0 {
		k := item.Content[last]
		return strings.Join(slices.Insert(lines, k.Line, strings.Repeat(" ", k.Column-1)+key+": "+spelled+"\n"), ""), nil
	}
	item.Content = append(item.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, value)
	return encode(document)
}

func (yamlList) add(text string, tasks []Task, atTop bool) (string, error) {
	document, list, err := locate(text)
	var fresh yaml.Node
	if err = cmp.Or(err, fresh.Encode(tasks)); err != nil {
		return "", err
	}
	if list == nil {
		more, err := encode(map[string][]Task{"tasks": tasks})
		return text + more, err
	}
	lines := strings.SplitAfter(text, "\n")
	if len(list.Content) == 0 || list.Style&yaml.FlowStyle != 0 || list.Line > len(lines) {
		fresh.Content[0].HeadComment, list.LineComment = list.LineComment, "" // a list in block style has no line of its own
		if list.Kind, list.Tag, list.Value, list.Style = yaml.SequenceNode, "", "", 0; atTop {
			list.Content = append(fresh.Content, list.Content...)
		} else {
			list.Content = append(list.Content, fresh.Content...)
		}
		return encode(document)
	}
	indent := strings.Repeat(" ", list.Column-1)
	at := list.Line - 1
	if atTop {
		for indent != "" && at > 0 && strings.HasPrefix(lines[at-1], indent+"#") { // a task keeps the comment above it
			at--
		}
	} else {
		for i := at; i < len(lines); i++ {
			if bare := strings.TrimSpace(lines[i]); strings.HasPrefix(lines[i], indent+"- ") || bare == "-" || bare != "" && strings.HasPrefix(lines[i], indent+" ") {
				at = i + 1
			} else if bare != "" && bare[0] != '#' {
				break
			}
		}
	}
	more, err := encode(tasks)
	var indented strings.Builder
	for line := range strings.Lines(more) {
		indented.WriteString(indent + line)
	}
	return strings.Join(slices.Insert(lines, at, indented.String()), ""), err
}
