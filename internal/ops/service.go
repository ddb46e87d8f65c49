package ops

import (
	"context"
	"io"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
)

// A Service is Tandem as one person uses it, here or through a server. Give it to an operation's
// Call, or use its methods, which are shorthands for that. Work is started by one call, which
// returns its run at once, and is then followed.
type Service struct {
	Here   *Session // nil through a server
	server Server
}

// A Server carries out operations elsewhere. Its other methods are the streams, which are not one request and one answer.
type Server interface {
	// Send calls an operation's route, and decodes the answer into out.
	Send(ctx context.Context, op Info, in, out any) error
	Follow(ctx context.Context, id string, see func(run.Event) error) (run.Run, error)
	Watch(ctx context.Context, names []string) <-chan channel.Reading
	Artifact(ctx context.Context, id, name string) (io.ReadCloser, error)
}

// A Session is an open workspace, and the person for whom an operation acts on it.
type Session struct {
	app.Session
	Role access.Role
	Keys *access.Keys

	// AtHost says that the person can open the workspace's files, and has given no token.
	AtHost bool
	// Serving is set in a server, whose work all goes to the queue. It ends when the server takes no more.
	Serving context.Context
}

// Identity is the person and their role.
func (s Session) Identity() access.Identity { return access.Identity{Person: s.By, Role: s.Role} }

// Need refuses what takes a higher role than the operation's own. doing completes "may not".
func (s Session) Need(role access.Role, doing string) error { return s.Identity().Need(role, doing) }

// As is the service of a workspace for someone who has been identified.
func As(a *app.App, id access.Identity) Service {
	return Service{Here: &Session{Session: app.Session{App: a, By: id.Person}, Role: id.Role, Keys: &access.Keys{DB: a.DB}}}
}

// Console is the service of whoever can open the workspace's files, and so can do anything.
func Console(a *app.App) Service {
	s := As(a, access.Identity{Person: a.Console().By, Role: access.Admin})
	s.Here.AtHost = true
	return s
}

// Through is the service of a server.
func Through(server Server) Service { return Service{server: server} }

// Follow passes on, from their start, the events of a run and of the runs below it, and returns the
// run once they have all ended. Here it also executes those that are not detached, as run.Runs.Drive does.
func (s Service) Follow(ctx context.Context, id string, see func(run.Event) error) (run.Run, error) {
	if s.Here == nil {
		return s.server.Follow(ctx, id, see)
	}
	return s.Here.Runs.Attend(ctx, id, see)
}

// Watch sends the present reading of each channel and then its changes, until ctx ends. It takes no patterns.
func (s Service) Watch(ctx context.Context, names []string) <-chan channel.Reading {
	if s.Here == nil {
		return s.server.Watch(ctx, names)
	}
	return s.Here.Watch(ctx, names)
}

// Artifact reads one of a run's files.
func (s Service) Artifact(ctx context.Context, id, name string) (io.ReadCloser, error) {
	if s.Here == nil {
		return s.server.Artifact(ctx, id, name)
	}
	return s.Here.Runs.OpenArtifact(s.Here.DB.Read(ctx), id, name)
}
