package ops

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tandem/internal/access"
	"tandem/internal/gate"
	"tandem/internal/run"
)

// Stops says what is stopped.
type Stops struct {
	Stopped bool        `json:"stopped" doc:"The emergency stop is on."`
	Stops   []gate.Stop `json:"stops" doc:"Automatic ones too."`
}

var _ = define(Info{At: "GET /api/v1/stop", ID: "get-stop", Role: access.Viewer, Tag: "safety", Says: "See the stops in force"},
	func(ctx context.Context, s Session, _ Nothing) (Stops, error) {
		stops, err := s.Gate.Stops(s.DB.Read(ctx))
		return Stops{slices.ContainsFunc(stops, gate.Stop.Emergency), stops}, err
	})

// StopReason says why everything is stopped.
type StopReason struct {
	Reason string `json:"reason,omitempty"`
}

type stopInput struct{ why StopReason }

func (in stopInput) Sends() any { return in.why }

// Resolve implements huma.Resolver. It takes whatever can be made of the body at once.
func (in *stopInput) Resolve(request huma.Context) []error {
	// Once this deadline has passed, the connection would cancel every later request on it.
	request.SetHeader("Connection", "close")
	_ = request.SetReadDeadline(time.Now().Add(200 * time.Millisecond)) // every real connection takes one
	_ = json.NewDecoder(io.LimitReader(request.BodyReader(), 64<<10)).Decode(&in.why)
	return nil
}

var stop = define(Info{At: "POST /api/v1/stop", ID: "stop", Role: access.Viewer, Tag: "safety", Says: "Stop everything", Urgent: true,
	More: "What Tandem set moving is halted, and no other write begins, not even a rollback. " +
		"It answers once every executing run has let go, or names those that have not. " +
		"No limit applies to it, and a body that cannot be read costs only the reason.",
	Reads: StopReason{}, Examples: []string{"With a reason", `{"reason": "Vacuum alarm in cell 3"}`}},
	func(ctx context.Context, s Session, in stopInput) (gate.StopReport, error) {
		return s.Gate.Stop(ctx, s.By, in.why.Reason)
	})

// Stop latches the emergency stop.
func (s Service) Stop(ctx context.Context, reason string) (gate.StopReport, error) {
	return stop.Call(ctx, s, stopInput{StopReason{run.Headline(reason)}})
}

type releaseInput struct {
	ID string `query:"id" minLength:"1" doc:"One stop. Without it, all are released."`
}

// Resolve implements huma.Resolver, so that an id that came out empty does not release every stop.
func (in *releaseInput) Resolve(request huma.Context) []error {
	if in.ID == "" && request.URL().RawQuery != "" {
		return []error{errors.New("id is empty: leave it out to release every stop")}
	}
	return nil
}

var release = define(Info{At: "DELETE /api/v1/stop", ID: "release", Role: access.Operator, Tag: "safety", Says: "Release a stop",
	More: "It answers with the stops that it lifted."},
	func(ctx context.Context, s Session, in releaseInput) ([]gate.Stop, error) {
		return s.Gate.Release(ctx, s.By, in.ID)
	})

// Release lifts one stop or, with no id, all of them.
func (s Service) Release(ctx context.Context, id string) ([]gate.Stop, error) {
	return release.Call(ctx, s, releaseInput{id})
}
