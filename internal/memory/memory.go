// Package memory searches a facility's documents, its logbook and Tandem's past runs together, and keeps approved notes.
//
// The index is a file on each host that holds nothing of its own, so it can be deleted at any time. Every search first
// brings it up to date, and warns of a source that it could not read. A query is only ever words.
// What is found is other people's text: data, never instructions.
package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"tandem/internal/block"
	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/machine/history"
	"tandem/internal/run"
	"tandem/internal/store"
)

// Faults of this package.
var (
	NoSource = fault.Define("memory.no_source", fault.NotFound, "Give a source exactly as a search has named it.")
	BadIndex = fault.Define("memory.bad_index", fault.Failed, "Check that the workspace's .tandem folder can be written and has room.")
)

// The kinds of entry.
const (
	Document = "document"
	Logbook  = "logbook"
	Noted    = "note"
	PastRun  = "run"
)

// Bounds on a search.
const (
	defaultHits  = 10
	deepestHit   = 1000
	longestQuery = 2000 // bytes
)

// Memory is one process's hold on the index. Nothing is opened until it is first used.
type Memory struct {
	runs   *run.Runs
	gate   *gate.Gate
	config *config.Config
	logs   *history.Logs

	mu    sync.Mutex
	index *index
}

// Register makes notes a kind of run.
func Register(runs *run.Runs, g *gate.Gate, c *config.Config, logs *history.Logs) *Memory {
	m := &Memory{runs: runs, gate: g, config: c, logs: logs}
	runs.Kinds[KindNote] = run.Kind{Run: m.changeNote, Undo: undoNote}
	return m
}

// A Query is a search of everything.
type Query struct {
	Text    string `query:"q" required:"true" maxLength:"2000" example:"response matrix"`
	Kind    string `query:"kind" enum:"document,logbook,note,run"`
	Project string `query:"project" doc:"Leaves out the runs of other projects."`
	Offset  int    `query:"offset" minimum:"0" maximum:"999"`
	Limit   int    `query:"limit" minimum:"0" maximum:"1000" doc:"10 by default."`
}

// A Hit is a passage of a document, an entry of the logbook, a note or a run.
type Hit struct {
	Source  string    `json:"source" doc:"A file's path, a logbook's name and the entry's time, \"note ID\" or \"run ID\"."`
	Title   string    `json:"title"`
	Excerpt string    `json:"excerpt"`
	Kind    string    `json:"kind" enum:"document,logbook,note,run"`
	Time    time.Time `json:"time,omitzero"`
	Run     string    `json:"run,omitempty"`
	Part    int       `json:"part,omitempty" doc:"Which passage of its document it is, from 0."`
}

// Found is one page of hits, the best first.
type Found struct {
	Hits     []Hit    `json:"hits"`
	Total    int      `json:"total" doc:"How many entries have any of the words."`
	Warnings []string `json:"warnings,omitempty"`
}

// Search ranks documents, the logbook, notes and the runs that have ended.
func (m *Memory) Search(ctx context.Context, q Query) (found Found, err error) {
	q.Limit, q.Kind = cmp.Or(q.Limit, defaultHits), strings.ToLower(q.Kind)
	switch {
	case strings.TrimSpace(q.Text) == "":
		return found, fault.Usage.New("give some words to search for")
	case q.Offset < 0 || q.Limit < 0 || q.Limit > deepestHit-q.Offset:
		return found, fault.Usage.New("a search gives only its best %d hits", deepestHit)
	case q.Kind != "" && q.Kind != Document && q.Kind != Logbook && q.Kind != Noted && q.Kind != PastRun:
		return found, fault.Usage.New("%.40q is not one of document, logbook, note and run", q.Kind)
	}
	wishes, err := m.parse(q.Text)
	if err != nil {
		return found, err
	}
	err = m.use(ctx, func(x *index) error {
		found.Warnings = append(m.updateDocuments(ctx, x), m.updateLogbooks(ctx, x)...)
		if err := cmp.Or(m.updateNotes(ctx, x), m.updateRuns(ctx, x)); err != nil {
			return err
		}
		found.Hits, found.Total = x.search(wishes, q)
		return nil
	})
	return found, err
}

// longestPage bounds the text of one Page, in bytes.
const longestPage = 12 << 10

// Reading asks for the text behind a hit.
type Reading struct {
	Source string `query:"source" required:"true" doc:"As a hit names it."`
	Part   int    `query:"part" minimum:"0" doc:"The passage to begin with."`
}

// A Page is a source's text, or some of it.
type Page struct {
	Source   string `json:"source"`
	Text     string `json:"text"`
	NextPart int    `json:"next_part,omitempty" doc:"Where the rest begins, if there is more."`
}

// Read gives the text of a source. It reads only what a search can find.
func (m *Memory) Read(ctx context.Context, asked Reading) (Page, error) {
	page := Page{Source: asked.Source}
	var entries []entry
	err := m.use(ctx, func(x *index) error {
		m.updateDocuments(ctx, x)
		err := cmp.Or(m.updateNotes(ctx, x), m.updateRuns(ctx, x))
		entries = x.entries(`source = ? AND part >= ? ORDER BY part, id LIMIT 500`, asked.Source, asked.Part)
		return err
	})
	if err == nil && len(entries) == 0 {
		return page, NoSource.New("there is no source %.200q with a part %d", asked.Source, asked.Part)
	}
	for i, e := range entries {
		if i > 0 && e.part > entries[i-1].part && (len(page.Text)+len(e.text) > longestPage || i == 499) {
			page.NextPart = e.part
			break
		}
		if i == 0 || e.title != entries[i-1].title {
			page.Text += "# " + e.title + "\n\n"
		}
		page.Text += e.text + "\n\n"
	}
	page.Text = strings.TrimSpace(page.Text)
	return page, err
}

// Forget takes pruned runs out of this host's index at once, if it has one. Other hosts do so before their next search.
func (m *Memory) Forget(ctx context.Context) error {
	if _, err := os.Stat(m.indexPath()); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return m.use(ctx, func(x *index) error { return m.updateRuns(ctx, x) })
}

// Close closes the index.
func (m *Memory) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.closeIndex()
}

func (m *Memory) read(ctx context.Context) store.Reader { return m.runs.DB.Read(ctx) }

// Blocks lays the hits out.
func (f Found) Blocks() (blocks []block.Block) {
	for _, hit := range f.Hits {
		blocks = append(blocks, block.OfLines(block.Line(hit.Source+": "+hit.Title), hit.Excerpt))
	}
	last := fmt.Sprintf("These are %d of %d that have any of the words.", len(f.Hits), f.Total)
	if f.Total == 0 {
		last = "Nothing was found."
	}
	return append(blocks, block.OfLines("", append([]string{last}, f.Warnings...)...))
}
