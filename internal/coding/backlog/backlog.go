// Package backlog reads and edits a list of coding tasks: backlog.yaml, or the checkboxes of TODO.md.
// An edit changes only the lines that it must, so comments and order stay.
package backlog

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tandem/internal/fault"
	"tandem/internal/userfile"
)

// MaxFileMB bounds a list.
const MaxFileMB = 2

// Faults of this package.
var (
	Bad    = fault.Define("backlog.bad", fault.Invalid, "docs/coding.md shows a backlog.")
	NoTask = fault.Define("backlog.no_task", fault.NotFound, "`tandem code list` shows the tasks; `tandem code split GOAL` proposes some.")
)

// The states of a task.
const (
	Todo   = "todo"
	Done   = "done"
	Parked = "parked"
)

// A Task is one piece of work.
type Task struct {
	ID          string   `json:"id" yaml:"id"`
	Title       string   `json:"title" yaml:"title,omitempty"`
	Description string   `json:"description,omitempty" yaml:"description,omitempty"`
	Priority    *int     `json:"priority,omitempty" yaml:"priority,omitempty"` // the lowest goes first, and none last
	DependsOn   []string `json:"depends_on,omitempty" yaml:"depends_on,omitempty,flow"`
	Unblocks    string   `json:"unblocks,omitempty" yaml:"unblocks,omitempty"` // a task that waits for this one, which goes before all others
	Scope       []string `json:"scope,omitempty" yaml:"scope,omitempty,flow"`
	DoneWhen    string   `json:"done_when,omitempty" yaml:"done_when,omitempty"`
	Plan        string   `json:"plan,omitempty" yaml:"plan,omitempty"`
	Status      string   `json:"status" yaml:"status,omitempty"`
	Note        string   `json:"note,omitempty" yaml:"note,omitempty"` // why it is parked
}

// A format is one way to write a list. Its text has plain line feeds, and ends in one.
type format interface {
	parse(text string) ([]Task, error)
	set(text string, index int, status, note string) (string, error)
	add(text string, tasks []Task, atTop bool) (string, error)
}

// A List is a backlog's file as it was last read.
type List struct {
	Path  string
	Tasks []Task
	text  string
	crlf  bool
}

// Find returns the path of a folder's list. With none, it is where one would be made.
func Find(dir string) string {
	entries, _ := os.ReadDir(dir) // Load reports a folder that cannot be read
	for _, name := range []string{"backlog.yaml", "backlog.yml", "TODO.md"} {
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), name) {
				return filepath.Join(dir, entry.Name())
			}
		}
	}
	return filepath.Join(dir, "backlog.yaml")
}

// Load reads a list. A file that does not exist is an empty one.
func Load(path string) (*List, error) {
	text, err := userfile.Read(path, MaxFileMB)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return Parse(path, text)
}

// Parse reads the text of a list, whose name says which kind it is.
func Parse(path, text string) (*List, error) {
	l := &List{Path: path, crlf: strings.Contains(text, "\r\n")}
	if text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text); text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return l, l.take(text)
}

func (l *List) format() format {
	if strings.EqualFold(filepath.Ext(l.Path), ".md") {
		return checkboxes{}
	}
	return yamlList{}
}

func (l *List) take(text string) error {
	tasks, err := l.format().parse(text)
	if err == nil {
		err = link(tasks)
	}
	if err != nil {
		return Bad.New("%s: %w", filepath.Base(l.Path), err)
	}
	l.Tasks, l.text = tasks, text
	return nil
}

func (l *List) index(id string) int {
	return slices.IndexFunc(l.Tasks, func(t Task) bool { return strings.EqualFold(t.ID, id) })
}

// Get returns a task, in whatever letter case its id is given.
func (l *List) Get(id string) (Task, error) {
	if i := l.index(id); i >= 0 {
		return l.Tasks[i], nil
	}
	return Task{}, NoTask.New("%s has no task %.100q%s", filepath.Base(l.Path), id, fault.DidYouMean(id, ids(l.Tasks)))
}

// Needs returns the tasks that must be finished before one.
func (l *List) Needs(t Task) (needed []Task) {
	for _, other := range l.Tasks {
		if other.Unblocks == t.ID || slices.Contains(t.DependsOn, other.ID) {
			needed = append(needed, other)
		}
	}
	return needed
}

// Next returns the most urgent task that can start. built reports whether a task has its branch, which also finishes it.
func (l *List) Next(built func(Task) bool) (next Task, found bool) {
	urgency := func(t Task) int {
		if t.Unblocks != "" {
			return -1 << 31
		} else if t.Priority == nil {
			return 1<<31 - 1
		}
		return *t.Priority
	}
	for _, t := range l.Tasks {
		ready := t.Status == Todo && !built(t) && (!found || urgency(t) < urgency(next))
		if ready && !slices.ContainsFunc(l.Needs(t), func(n Task) bool { return n.Status != Done && !built(n) }) {
			next, found = t, true
		}
	}
	return next, found
}

// Set changes a task's status, and its note if one is given.
func (l *List) Set(id, status, note string) error {
	if _, err := l.Get(id); err != nil {
		return err
	}
	want := slices.Clone(l.Tasks)
	t := &want[l.index(id)]
	t.Status, t.Note = status, cmp.Or(note, t.Note)
	text, err := l.format().set(l.text, l.index(id), status, note)
	return l.edit(text, err, want)
}

// Add puts tasks at the top of the list, or at its end.
func (l *List) Add(tasks []Task, atTop bool) error {
	tasks = slices.Clone(tasks)
	for i := range tasks {
		t := &tasks[i]
		t.Status, t.Title = cmp.Or(t.Status, Todo), strings.Join(strings.Fields(t.Title), " ")
		t.Description, t.DoneWhen = strings.TrimSpace(t.Description), strings.TrimSpace(t.DoneWhen)
	}
	want := slices.Concat(l.Tasks, tasks)
	if atTop {
		want = slices.Concat(tasks, l.Tasks)
	}
	if err := link(want); err != nil {
		return Bad.New("%w", err)
	}
	text, err := l.format().add(l.text, tasks, atTop)
	return l.edit(text, err, want)
}

// edit accepts new text only if it reads back as the tasks that were meant.
func (l *List) edit(text string, err error, want []Task) error {
	edited := *l
	same := func(a, b Task) bool {
		return a.ID == b.ID && a.Status == b.Status && a.Note == b.Note && a.DoneWhen == b.DoneWhen && slices.Equal(a.Scope, b.Scope)
	}
	if err = cmp.Or(err, edited.take(text)); err != nil || !slices.EqualFunc(edited.Tasks, want, same) {
		return Bad.New("%s is laid out in a way that Tandem cannot edit without damage, and was left as it is", filepath.Base(l.Path))
	}
	*l = edited
	return nil
}

// Text is the list as it would be saved.
func (l *List) Text() string {
	if l.crlf {
		return strings.ReplaceAll(l.text, "\n", "\r\n")
	}
	return l.text
}

// Edit reads a list afresh, changes it, and replaces the file in one step.
func Edit(path string, change func(*List) error) error {
	l, err := Load(path)
	if err == nil {
		err = change(l)
	}
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode()
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".backlog-")
	if err == nil {
		defer os.Remove(file.Name())
		_, err = file.WriteString(l.Text())
		err = errors.Join(err, file.Chmod(mode), file.Sync(), file.Close())
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return userfile.Unreadable.New("%s cannot be written: %w", path, err)
	}
	return nil
}
