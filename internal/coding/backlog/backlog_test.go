package backlog

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func parsed(t *testing.T, name, text string) *List {
	t.Helper()
	l, err := Parse(name, text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return l
}

func TestListsAsPeopleWriteThemGiveTheSameTasks(t *testing.T) {
	want := []Task{{ID: "010", Title: "One", Status: Done}, {ID: "b", Title: "Two", Priority: new(1), DependsOn: []string{"010"}, Scope: []string{"src", "tests"}, Status: Todo}}
	for text, name := range map[string]string{
		"tasks:\n- {id: 010, title: One, status: done}\n- {id: b, title: Two, priority: 1, depends_on: [010], scope: [src, tests]}\n":                                                                                     "b.yaml",
		"---\r\n- ID: 010\r\n  Title: One\r\n  Status: Completed\r\n\r\n- id: b\r\n  title: Two\r\n  owner: ada\r\n  priority: High\r\n  Depends-On: 010\r\n  scope_paths: src, tests":                                    "b.yaml",
		`{"version": 1, "tasks": [{"id": "010", "title": "One", "status": "done"}, {"id": "b", "title": "Two", "priority": "P1", "depends_on": ["010"], "scope": {"paths": ["src", "tests"]}, "status": "in progress"}]}`: "b.yaml",
		"# To do\n```\n- [ ] an example\n```\n<!--\n- [ ] put aside\n-->\n* [X] One <!-- {id: 010} -->\n  1. [ ]  Two <!-- {id: b, priority: 1, depends_on: 010, scope: [src, tests]} -->\n- [a link](x)\n":               "TODO.md",
	} {
		if got := parsed(t, name, text).Tasks; !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v", text, got)
		}
	}
}

func TestABadListNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{"- id: a\n  scopes: [x]\n": `line 2: a task has no key "scopes"`, "- id: a\n- id: A\n": "two tasks", "- {id: a, depends_on: b}": "no task",
		"- {id: a, depends_on: b}\n- {id: b, depends_on: a}": "depends on itself", "- id: ../main": "cannot be a task's id", "- {id: a, status: maybe}": "status",
		"- {id: a, priority: 1.5}": "priority", "- id: a\n\tscope: x": "tab", "- just text": "needs an id", "todo: []": "must be a list", "- id: a\n---\n- id: b": "more than one"} {
		if _, err := Parse("b.yaml", text); !errors.Is(err, Bad) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, not %q", text, err, want)
		}
	}
	if _, err := Parse("TODO.md", "- [ ] a\n\x1b[32m- [ ] b\x1b[0m\n"); !errors.Is(err, Bad) || !strings.Contains(err.Error(), "line 2 has a terminal's colour codes") {
		t.Errorf("a pasted task gave %v", err)
	}
}

func TestNextGoesByNeedThenPriorityThenOrder(t *testing.T) {
	l := parsed(t, "b.yaml", "- {id: none}\n- {id: late, priority: 0, depends_on: two}\n- {id: two, priority: 2}\n- {id: tie, priority: 2}\n- {id: env, unblocks: tie}\n"+
		"- {id: parked, status: parked}\n- {id: never, depends_on: parked}\n")
	var order string
	built := func(t Task) bool { return strings.Contains(order, t.ID+" ") }
	for next, found := l.Next(built); found; next, found = l.Next(built) {
		order += next.ID + " "
	}
	if order != "env two late tie none " {
		t.Errorf("the order is %s", order)
	}
}

func TestAnEditKeepsEverythingElse(t *testing.T) {
	const before = "# head\r\ntasks:\r\n    # about a\r\n    -   id: a   # short\r\n        done_when: |\r\n            it works\r\n\r\n    -   id: b\r\n        Status: 'todo'  # soon\r\n# foot\r\nowner: ada\r\n"
	const after = "# head\r\ntasks:\r\n    - id: top\r\n      status: todo\r\n    # about a\r\n    -   id: a   # short\r\n        status: parked\r\n        note: \"why: not\"\r\n        done_when: |\r\n            it works\r\n\r\n" +
		"    -   id: b\r\n        Status: done  # soon\r\n    - id: end\r\n      status: todo\r\n# foot\r\nowner: ada\r\n"
	path := filepath.Join(t.TempDir(), "backlog.yaml")
	err := errors.Join(os.WriteFile(path, []byte(before), 0o640), Edit(path, func(l *List) error {
		return errors.Join(l.Set("a", Parked, "why: not"), l.Set("B", Done, ""), l.Add([]Task{{ID: "top"}}, true), l.Add([]Task{{ID: "end"}}, false))
	}))
	got, _ := os.ReadFile(path)
	if info, _ := os.Stat(path); err != nil || string(got) != after || info.Mode() != 0o640 {
		t.Errorf("%v, %v:\n%s", err, info.Mode(), got)
	}
}

func TestATitleGivesOneIDHoweverItsAccentsAreStored(t *testing.T) {
	if got := Slug("Fit the cafe\u0301 peak!"); got != "fit-the-café-peak" {
		t.Errorf("got %q", got)
	}
}

func TestAListThatIsNotUTF8IsNeverRewritten(t *testing.T) {
	const text = "- id: a # caf\xe9\n"
	path := filepath.Join(t.TempDir(), "backlog.yaml")
	err := errors.Join(os.WriteFile(path, []byte(text), 0o644), Edit(path, func(l *List) error { return l.Set("a", Done, "") }))
	if got, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), "line 1 is not UTF-8") || string(got) != text {
		t.Errorf("%v: %q", err, got)
	}
}

func TestAnyTextSurvivesBeingWrittenToAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := rapid.SampledFrom([][2]string{{"b.yaml", "# kept\n"}, {"b.yaml", "tasks: [] # kept\n"}, {"b.yaml", "# kept\ntasks:\n"}, {"b.yaml", "- id: x # kept\n"},
			{"b.yaml", "# kept\n- {id: x}\n"}, {"TODO.md", "# kept\n- [ ] x\n"}}).Draw(t, "list")
		text := rapid.StringMatching(`[a-z]([a-z:#'"{}\[\],\n é\\-]|-->){0,20}[a-z]`).Draw(t, "text")
		note := strings.Join(strings.Fields(text), " ")
		l, err := Parse(start[0], start[1])
		err = errors.Join(err, l.Add([]Task{{ID: "new", Title: text, DoneWhen: text}}, rapid.Bool().Draw(t, "top")), l.Set("new", Parked, note))
		again, failed := Parse(start[0], l.Text())
		if got, _ := again.Get("new"); err != nil || failed != nil || got.DoneWhen != text || got.Note != note || got.Status != Parked || !strings.Contains(l.Text(), "# kept") {
			t.Fatalf("%v, %v:\n%s", err, failed, l.Text())
		}
	})
}

func FuzzList(f *testing.F) {
	f.Add("tasks:\n  - id: a # c\n    status: todo\n", false)
	f.Add("- [ ] a <!-- {note: x} -->\n", true)
	f.Fuzz(func(t *testing.T, text string, markdown bool) {
		l, err := Parse(map[bool]string{true: "TODO.md", false: "b.yaml"}[markdown], text)
		if err != nil || len(l.Tasks) == 0 {
			return
		}
		before, count := l.Text(), len(l.Tasks)
		if err := l.Set(l.Tasks[0].ID, Parked, "why"); err != nil && l.Text() != before || err == nil && (l.Tasks[0].Status != Parked || len(l.Tasks) != count) {
			t.Fatalf("%v:\n%s", err, l.Text())
		}
		_ = l.Add([]Task{{ID: "new"}}, true)
	})
}
