package ops

import (
	"context"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/memory"
	"tandem/internal/run"
)

// Search ranks documents, the logbook, notes and past runs together.
var Search = define(Info{At: "GET /api/v1/search", ID: "search", Role: access.Viewer, Tag: "memory", Says: "Search documents, the logbook, notes and past runs"},
	func(ctx context.Context, s Session, q memory.Query) (memory.Found, error) {
		s.Read(ctx)
		return s.Memory.Search(ctx, q)
	})

// ReadSource gives the text behind a hit.
var ReadSource = define(Info{At: "GET /api/v1/search/text", ID: "read-source", Role: access.Viewer, Tag: "memory", Says: "Read the text behind a hit"},
	func(ctx context.Context, s Session, asked memory.Reading) (memory.Page, error) {
		return s.Memory.Read(ctx, asked)
	})

// Tagging is the input of TagRun.
type Tagging struct {
	ID   string `path:"id" maxLength:"100"`
	Body memory.Tagging
}

// TagRun adds tags to a run, and removes others.
var TagRun = define(Info{At: "POST /api/v1/runs/{id}/tags", ID: "tag-run", Role: access.Operator, Tag: "runs", Says: "Change a run's tags"},
	func(ctx context.Context, s Session, in Tagging) (run.Run, error) {
		return s.Memory.Tag(ctx, in.ID, in.Body, s.By)
	})

// TwoRuns is the input of CompareRuns.
type TwoRuns struct {
	ID   string `path:"id" maxLength:"100"`
	With string `query:"with" required:"true" maxLength:"100"`
}

// CompareRuns lists how two runs differ.
var CompareRuns = define(Info{At: "GET /api/v1/runs/{id}/compare", ID: "compare-runs", Role: access.Viewer, Tag: "runs", Says: "Compare two runs"},
	func(ctx context.Context, s Session, in TwoRuns) (memory.Comparison, error) {
		return s.Memory.Compare(ctx, in.ID, in.With)
	})

// ListNotes lists the approved notes.
var ListNotes = define(Info{At: "GET /api/v1/notes", ID: "list-notes", Role: access.Viewer, Tag: "memory", Says: "List the notes, newest first"},
	func(ctx context.Context, s Session, _ Nothing) ([]memory.Note, error) { return s.Memory.Notes(ctx) })

type newNote struct {
	Approving
	Project string `query:"project" maxLength:"100"`
	Body    memory.Draft
}

var proposeNote = define(Info{At: "POST /api/v1/notes", ID: "propose-note", Role: access.Agent, Tag: "memory", Status: accepted, Says: "Propose a note"},
	func(ctx context.Context, s Session, in newNote) (run.Run, error) {
		return s.startNote(ctx, memory.NoteRequest{Draft: in.Body}, in.Approving, in.Project)
	})

// ProposeNote starts the run that keeps a note, once that is approved.
func (s Service) ProposeNote(ctx context.Context, draft memory.Draft, how app.Start) (run.Run, error) {
	return proposeNote.Call(ctx, s, newNote{approving(how), how.Project, draft})
}

var removeNote = define(Info{At: "POST /api/v1/notes/{id}/remove", ID: "remove-note", Role: access.Agent, Tag: "memory", Status: accepted,
	Says: "Propose to remove a note"},
	func(ctx context.Context, s Session, in sequel) (run.Run, error) {
		return s.startNote(ctx, memory.NoteRequest{Remove: in.ID}, in.Approving, "")
	})

// RemoveNote starts the run that removes a note, once that is approved.
func (s Service) RemoveNote(ctx context.Context, id string, how app.Start) (run.Run, error) {
	return removeNote.Call(ctx, s, sequel{approving(how), id})
}

func (s Session) startNote(ctx context.Context, request memory.NoteRequest, how Approving, project string) (r run.Run, err error) {
	if request.ApprovedBy, err = s.approver(how); err != nil {
		return r, err
	}
	return s.Start(ctx, request.Spec(), how.Starting, project)
}
