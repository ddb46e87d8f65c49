package server

import (
	"context"
	"time"

	"tandem/internal/app"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/history"
	"tandem/internal/server/access"
	"tandem/internal/server/api"
)

// addMachine adds the routes that read. Those that take a list of channels are posts, since it can outgrow a URL.
func (s *Server) addMachine() {
	reads := func(at, id, says string) op {
		return op{at: at, id: id, role: access.Viewer, tag: "machine", says: says}
	}
	examples(answer(s, reads("POST /api/v1/channels/read", "read-channels", "Read channels afresh"),
		func(ctx context.Context, c caller, in *document[api.Channels]) ([]channel.Reading, error) {
			return c.Get(ctx, in.Body.Channels)
		}), "A name and a pattern", `{"channels": ["SR-DI-DCCT-01:SIGNAL", "SR01C-DI-EBPM-*:SA:X"]}`)
	answer(s, reads("POST /api/v1/channels/describe", "describe-channels", "See channels' types, and whether they can be written"),
		func(ctx context.Context, c caller, in *document[api.Channels]) ([]channel.Info, error) {
			return c.Describe(ctx, in.Body.Channels)
		})
	answer(s, reads("POST /api/v1/channels/writable", "writable-channels", "Keep the channels that can be written and restored; with none, list all"),
		func(ctx context.Context, c caller, in *document[api.Channels]) ([]string, error) {
			return c.Writable(ctx, in.Body.Channels)
		})
	answer(s, reads("POST /api/v1/channels/history", "read-history", "Read archived samples"),
		func(ctx context.Context, c caller, in *document[history.Span]) ([]history.Series, error) {
			return c.History(ctx, in.Body)
		})
	answer(s, reads("POST /api/v1/channels/archived", "read-archived", "Read the values of a past time"),
		func(ctx context.Context, c caller, in *document[api.ChannelsAt]) ([]channel.Reading, error) {
			return c.Archived(ctx, in.Body.Channels, in.Body.Time)
		})
	answer(s, reads("GET /api/v1/catalog", "find-channels", "Search the catalog"),
		func(ctx context.Context, c caller, in *struct {
			Text      string `query:"q" example:"beam current"`
			Subsystem string `query:"subsystem"`
			Limit     int    `query:"limit" minimum:"0" maximum:"100000"`
			Families  bool   `query:"families" doc:"Group the hits that fit well."`
			Browse    bool   `query:"browse" doc:"List how names go on from q."`
			Refresh   bool   `query:"refresh" doc:"Read the catalog's sources again."`
		}) (app.Found, error) {
			return c.Find(ctx, app.Search{Text: in.Text, Subsystem: in.Subsystem, Limit: in.Limit, Families: in.Families, Browse: in.Browse, Refresh: in.Refresh})
		})
	answer(s, reads("GET /api/v1/limits", "get-limits", "See what may be written to a channel"),
		func(ctx context.Context, c caller, in *struct {
			Channel string `query:"channel" required:"true" example:"SR01A-PC-HSTR-01:SETI"`
		}) (app.Limits, error) {
			return c.Limits(ctx, in.Channel)
		})
	answer(s, reads("GET /api/v1/report", "get-report", "See what has changed since a time"),
		func(ctx context.Context, c caller, in *struct {
			Since time.Time `query:"since" required:"true"`
		}) (handover.Report, error) {
			return c.Report(ctx, in.Since)
		})
}
