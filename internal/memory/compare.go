package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Bounds on a comparison.
const (
	mostDifferences = 2000
	longestCompared = 300 // bytes of a text that are shown
)

// A Difference is one thing in which two runs differ. A run that lacks it has null.
type Difference struct {
	Part   string        `json:"part" enum:"run,scalar,setting,asked,result"`
	Name   string        `json:"name"`
	First  channel.Value `json:"first"`
	Second channel.Value `json:"second"`
	Change *float64      `json:"change,omitempty" doc:"The second number less the first."`

	Bookkeeping bool `json:"bookkeeping,omitempty" doc:"It tells who ran it, when and with what, and not what came of it."`
}

// A Comparison is how two runs differ: in what they are, their scalars, where they left settings, what was asked, and their results.
type Comparison struct {
	First       string       `json:"first"`
	Second      string       `json:"second"`
	Differences []Difference `json:"differences"`
	Same        int          `json:"same" doc:"How many values are equal."`
	More        int          `json:"more,omitempty" doc:"How many further differences are left out."`
}

var parts = []string{"run", "scalar", "setting", "asked", "result"}

type fact struct{ part, name string }

// Compare holds two runs against each other.
func (m *Memory) Compare(ctx context.Context, first, second string) (Comparison, error) {
	a, failed := factsOf(m.read(ctx), first)
	b, err := factsOf(m.read(ctx), second)
	c := Comparison{First: strings.ToLower(first), Second: strings.ToLower(second), Differences: []Difference{}}
	if err = cmp.Or(failed, err); err != nil {
		return c, err
	}
	all := maps.Clone(a)
	maps.Copy(all, b)
	inOrder := func(x, y fact) int {
		return cmp.Or(cmp.Compare(slices.Index(parts, x.part), slices.Index(parts, y.part)), strings.Compare(x.name, y.name))
	}
	for _, f := range slices.SortedFunc(maps.Keys(all), inOrder) {
		d := Difference{Part: f.part, Name: f.name, First: a[f], Second: b[f]}
		switch {
		case d.First.Equal(d.Second):
			c.Same++
			continue
		case len(c.Differences) == mostDifferences:
			c.More++
			continue
		}
		if change := d.Second.Number - d.First.Number; d.First.Kind == channel.KindNumber && d.Second.Kind == channel.KindNumber && channel.Finite(change) {
			d.Change = &change
		}
		d.First.Text, d.Second.Text = block.Clip(d.First.Text, longestCompared), block.Clip(d.Second.Text, longestCompared)
		c.Differences = append(c.Differences, d)
	}
	putResultsFirst(c.Differences)
	return c, nil
}

type facts map[fact]channel.Value

func factsOf(from store.Reader, id string) (facts, error) {
	r, err := run.Get(from, id)
	if err != nil {
		return nil, err
	}
	all := facts{}
	for name, text := range map[string]string{"kind": r.Kind, "state": string(r.State), "summary": r.Summary, "operator": r.Operator,
		"project": r.Project, "tags": strings.Join(r.Tags, ", "), "created": r.Created.Local().Format(time.DateTime), "reply": r.Reply} {
		all[fact{"run", name}] = channel.Text(text)
	}
	if r.Error != nil {
		all[fact{"run", "error"}] = channel.Text(r.Error.Message)
	}
	all.add("scalar", "", r.Scalars)
	for part, document := range map[string][]byte{"asked": r.Input, "result": r.Result} {
		var tree any
		_ = json.Unmarshal([]byte(strings.ReplaceAll(string(document), r.ID, "RUN")), &tree) // a run may have no result
		all.add(part, "", tree)
	}
	changes, err := plan.Changes(from, r.ID)
	for _, c := range changes {
		all[fact{"setting", c.Channel + " before"}], all[fact{"setting", c.Channel + " after"}] = c.Old, c.Left
	}
	return all, err
}

// add flattens a JSON tree. The items of a list go by their channels where they have them, so that their order does not matter.
func (all facts) add(part, name string, node any) {
	below := func(key string) string { return strings.TrimPrefix(name+" "+key, " ") }
	if object, isObject := node.(map[string]any); isObject {
		for key, value := range object {
			if key != "time" || object["channel"] == nil { // a reading's stamp always differs
				all.add(part, below(key), value)
			}
		}
		return
	}
	if value, err := channel.ValueOf(node); err == nil {
		all[fact{part, name}] = value
		return
	}
	items, _ := node.([]any)
	seen := map[string]int{}
	for i, item := range items {
		key := strconv.Itoa(i + 1)
		if object, _ := item.(map[string]any); object["channel"] != nil {
			key = fmt.Sprint(object["channel"])
			if seen[key]++; seen[key] > 1 {
				key += " #" + strconv.Itoa(seen[key])
			}
		}
		all.add(part, below(key), item)
	}
}

// Summary counts the differences.
func (c Comparison) Summary() string {
	text := fmt.Sprintf("Runs %s and %s differ in %d values, and agree in %d.", c.First, c.Second, len(c.Differences)+c.More, c.Same)
	if c.More > 0 {
		text += fmt.Sprintf(" Only the first %d are listed.", mostDifferences)
	}
	return text
}

// Blocks lays the comparison out.
func (c Comparison) Blocks() []block.Block {
	var rows [][]string
	for _, d := range c.Differences {
		row := []string{d.Part, d.Name, cmp.Or(d.First.String(), "-"), cmp.Or(d.Second.String(), "-"), ""}
		if d.Change != nil {
			row[4] = fmt.Sprintf("%+.6g", *d.Change)
		}
		rows = append(rows, row)
	}
	return []block.Block{block.OfTable("", []string{"part", "what", c.First, c.Second, "change"}, rows), block.OfLines("", c.Summary())}
}
