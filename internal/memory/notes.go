package memory

import (
	"cmp"
	"context"
	"strings"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/run"
	"tandem/internal/store"
)

// KindNote is the kind of run, and of approval, that adds a note, removes one or brings one back.
const KindNote = "note"

const (
	noteOrigin  = "note "
	longestNote = 8 << 10
)

// Faults of notes.
var (
	NoNote      = fault.Define("note.not_found", fault.NotFound, "List the notes with `tandem notes list`.")
	NoteChanged = fault.Define("note.changed", fault.Conflict, "Nothing is left to do.")
)

// A Note is something learned, which a person has approved. It outlasts the run that added it.
type Note struct {
	ID         string    `json:"id" doc:"That of the run that added it."`
	Title      string    `json:"title"`
	Text       string    `json:"text"`
	Operator   string    `json:"operator" doc:"Who wrote it, or in whose conversation a model did."`
	ByModel    bool      `json:"by_model"`
	ApprovedBy string    `json:"approved_by"`
	Time       time.Time `json:"time"`

	removed bool
}

// A Draft is a note that is proposed.
type Draft struct {
	Title string `json:"title"`
	Text  string `json:"text" jsonschema:"What was learned, with its evidence, channels and runs."`
}

// A NoteRequest is the input of a run of KindNote. It has a Draft, or the id of a note to remove, or that of a run to undo.
type NoteRequest struct {
	Draft
	Remove     string      `json:"remove,omitempty"`
	Undoes     string      `json:"undoes,omitempty"`
	ByModel    bool        `json:"by_model,omitempty"`
	ApprovedBy *run.Person `json:"approved_by,omitempty"`
}

// Spec describes its run.
func (r NoteRequest) Spec() run.Spec {
	spec := run.Spec{Kind: KindNote, Input: r, Subject: r.Undoes, Summary: "note: " + r.Title}
	if r.Remove != "" {
		spec.Summary = "remove note " + r.Remove
	} else if r.Undoes != "" {
		spec.Summary = "undo run " + r.Undoes
	}
	return spec
}

func undoNote(subject run.Run, by run.Undoer) run.Spec {
	return NoteRequest{Undoes: subject.ID, ByModel: by.Model, ApprovedBy: by.ApprovedBy}.Spec()
}

// A noteOrder is the payload of the approval, and the result of the run.
type noteOrder struct {
	Note    Note          `json:"note"`
	Removes bool          `json:"removes"`
	Blocks  []block.Block `json:"ui_blocks,omitempty"`
}

func selectNotes(from store.Reader, where string, args ...any) ([]Note, error) {
	return store.All(from, func(n *Note) []any {
		return []any{&n.ID, &n.Title, &n.Text, &n.Operator, &n.ByModel, &n.ApprovedBy, store.Time(&n.Time), &n.removed}
	}, `SELECT id, title, body, operator, by_model, approved_by, at, removed FROM notes WHERE `+where+` ORDER BY at DESC, id`, args...)
}

// Notes lists them, newest first.
func (m *Memory) Notes(ctx context.Context) ([]Note, error) {
	return selectNotes(m.read(ctx), `NOT removed`)
}

func (m *Memory) changeNote(ctx context.Context, a *run.Active) error {
	// A process that died just after the change must not have it asked for again.
	if done, err := selectNotes(m.read(ctx), `changed_by = $1`, a.ID); err != nil || len(done) > 0 {
		return err
	}
	var order noteOrder
	grant, err := m.gate.Obtain(ctx, a, KindNote, &order, func() (gate.Question, error) { return m.question(ctx, a) })
	if err != nil {
		return err
	}
	action, note := "note.added", order.Note
	a.Reply = "Note " + note.ID + " is kept, and searches will find it."
	if order.Removes {
		action, a.Reply = "note.removed", "Note "+note.ID+" is removed."
	}
	err = grant.Begin(action, map[string]any{"note": note.ID}, func(tx *store.Tx) error {
		if note.ID == a.ID {
			return tx.Exec(`INSERT INTO notes (id, title, body, operator, by_model, approved_by, at, removed, changed_by) VALUES ($1, $2, $3, $4, $5, $6, $7, FALSE, $1)`,
				note.ID, note.Title, note.Text, note.Operator, note.ByModel, grant.DecidedBy, tx.Now)
		}
		changed, err := tx.Count(`UPDATE notes SET removed = $2, changed_by = $3 WHERE id = $1 AND removed <> $2`, note.ID, order.Removes, a.ID)
		if err == nil && changed == 0 {
			return NoteChanged.New("another run has done that to note %s meanwhile", note.ID)
		}
		return err
	})
	if err != nil {
		a.Reply = ""
	}
	return err
}

func (m *Memory) question(ctx context.Context, a *run.Active) (q gate.Question, err error) {
	var request NoteRequest
	if err := a.Decode(&request); err != nil {
		return q, err
	}
	order, err := m.orderOf(ctx, a, request)
	if err != nil {
		return q, err
	}
	summary := "keep the note: " + order.Note.Title
	if order.Removes {
		summary = "remove the note: " + order.Note.Title
	}
	order.Blocks = []block.Block{block.OfLines(order.Note.Title, strings.Split(order.Note.Text, "\n")...)}
	return gate.Question{Summary: summary, Payload: order, ApprovedBy: request.ApprovedBy, Live: true}, nil
}

func (m *Memory) orderOf(ctx context.Context, a *run.Active, request NoteRequest) (noteOrder, error) {
	if request.Remove == "" && request.Undoes == "" {
		note := Note{ID: a.ID, Title: run.Headline(request.Title), Text: strings.TrimSpace(request.Text), Operator: a.Operator, ByModel: request.ByModel, Time: a.Created}
		if note.Title == "" || note.Text == "" || len(note.Text) > longestNote {
			return noteOrder{}, fault.Usage.New("a note needs a title, and a text of at most %d kB", longestNote>>10)
		}
		return noteOrder{Note: note}, nil
	}
	found, err := selectNotes(m.read(ctx), `id = $1 AND NOT removed OR changed_by = $2`, strings.ToLower(cmp.Or(request.Remove, request.Undoes)), request.Undoes)
	switch {
	case err != nil:
		return noteOrder{}, err
	case len(found) == 0 && request.Undoes != "":
		return noteOrder{}, NoteChanged.New("run %s changed no note, or that has been undone", request.Undoes)
	case len(found) == 0:
		return noteOrder{}, NoNote.New("there is no note %.60q", request.Remove)
	}
	return noteOrder{Note: found[0], Removes: !found[0].removed}, nil
}

// updateNotes relies on a note's text never changing.
func (m *Memory) updateNotes(ctx context.Context, x *index) error {
	ids, err := store.Column[string](m.read(ctx), `SELECT id FROM notes WHERE NOT removed ORDER BY at`)
	if err != nil {
		return err
	}
	gone := x.stamps(noteOrigin)
	for _, id := range ids {
		if _, indexed := gone[id]; indexed {
			delete(gone, id)
			continue
		}
		notes, err := selectNotes(m.read(ctx), `id = $1`, id)
		if err != nil {
			return err
		}
		for _, n := range notes {
			text := n.Text + "\n(Approved by " + n.ApprovedBy + ".)"
			x.replace(noteOrigin+id, "", []entry{{kind: Noted, source: noteOrigin + id, at: n.Time, title: n.Title, text: text}})
		}
	}
	x.drop(noteOrigin, gone)
	return nil
}
