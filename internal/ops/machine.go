package ops

import (
	"context"
	"time"

	"tandem/internal/access"
	"tandem/internal/app"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/handover"
	"tandem/internal/machine/history"
	"tandem/internal/machine/limits/convert"
)

// reads describes an operation that only reads the machine. Those that take a list of channels are posts, since it can outgrow a URL.
func reads(at, id, says string, examples ...string) Info {
	return Info{At: at, ID: id, Role: access.Viewer, Tag: "machine", Says: says, Examples: examples}
}

// Channels names channels or patterns.
type Channels struct {
	Channels []string `json:"channels"`
}

var readChannels = define(reads("POST /api/v1/channels/read", "read-channels", "Read channels afresh",
	"A name and a pattern", `{"channels": ["SR-DI-DCCT-01:SIGNAL", "SR01C-DI-EBPM-*:SA:X"]}`),
	func(ctx context.Context, s Session, in Document[Channels]) ([]channel.Reading, error) {
		return s.Get(ctx, in.Body.Channels)
	})

// Get reads channels and patterns afresh. One that cannot be read carries its own error.
func (s Service) Get(ctx context.Context, names []string) ([]channel.Reading, error) {
	return readChannels.Call(ctx, s, Document[Channels]{Channels{names}})
}

var describeChannels = define(reads("POST /api/v1/channels/describe", "describe-channels", "See channels' types, and whether they can be written"),
	func(ctx context.Context, s Session, in Document[Channels]) ([]channel.Info, error) {
		return s.Describe(ctx, in.Body.Channels)
	})

// Describe gives each channel's type and whether it can be written.
func (s Service) Describe(ctx context.Context, names []string) ([]channel.Info, error) {
	return describeChannels.Call(ctx, s, Document[Channels]{Channels{names}})
}

var surveyChannels = define(reads("POST /api/v1/channels/survey", "survey-channels", "See which channels are settings, with their readbacks and drive limits"),
	func(ctx context.Context, s Session, in Document[Channels]) ([]convert.Device, error) {
		return s.Survey(ctx, in.Body.Channels)
	})

// Survey says what the catalog and the servers know of channels and patterns.
func (s Service) Survey(ctx context.Context, names []string) ([]convert.Device, error) {
	return surveyChannels.Call(ctx, s, Document[Channels]{Channels{names}})
}

var writableChannels = define(reads("POST /api/v1/channels/writable", "writable-channels",
	"Keep the channels that can be written and restored; with none, list all"),
	func(ctx context.Context, s Session, in Document[Channels]) ([]string, error) {
		return s.Writable(ctx, in.Body.Channels)
	})

// Writable keeps the settings that the limits allow to be written and written back. With no names it lists all that it knows.
func (s Service) Writable(ctx context.Context, names []string) ([]string, error) {
	return writableChannels.Call(ctx, s, Document[Channels]{Channels{names}})
}

var readHistory = define(reads("POST /api/v1/channels/history", "read-history", "Read archived samples"),
	func(ctx context.Context, s Session, in Document[history.Span]) ([]history.Series, error) {
		return s.History(ctx, in.Body)
	})

// History reads archived samples.
func (s Service) History(ctx context.Context, span history.Span) ([]history.Series, error) {
	return readHistory.Call(ctx, s, Document[history.Span]{span})
}

// ChannelsAt asks for the values that channels had.
type ChannelsAt struct {
	Channels []string  `json:"channels"`
	Time     time.Time `json:"time"`
}

var readArchived = define(reads("POST /api/v1/channels/archived", "read-archived", "Read the values of a past time"),
	func(ctx context.Context, s Session, in Document[ChannelsAt]) ([]channel.Reading, error) {
		return s.Archived(ctx, in.Body.Channels, in.Body.Time)
	})

// Archived gives the values that channels and patterns had at a past time.
func (s Service) Archived(ctx context.Context, names []string, at time.Time) ([]channel.Reading, error) {
	return readArchived.Call(ctx, s, Document[ChannelsAt]{ChannelsAt{names, at}})
}

var findChannels = define(reads("GET /api/v1/catalog", "find-channels", "Search the catalog"),
	func(ctx context.Context, s Session, search app.Search) (app.Found, error) { return s.Find(ctx, search) })

// Find searches the catalog.
func (s Service) Find(ctx context.Context, search app.Search) (app.Found, error) {
	return findChannels.Call(ctx, s, search)
}

type oneChannel struct {
	Channel string `query:"channel" required:"true" example:"SR01A-PC-HSTR-01:SETI"`
}

var getLimits = define(reads("GET /api/v1/limits", "get-limits", "See what may be written to a channel"),
	func(ctx context.Context, s Session, in oneChannel) (app.Limits, error) {
		return s.Limits(ctx, in.Channel)
	})

// Limits explains what may be written to one channel.
func (s Service) Limits(ctx context.Context, name string) (app.Limits, error) {
	return getLimits.Call(ctx, s, oneChannel{name})
}

// Period is the time from Since until now.
type Period struct {
	Since time.Time `query:"since" required:"true"`
}

var getReport = define(reads("GET /api/v1/report", "get-report", "See what has changed since a time"),
	func(ctx context.Context, s Session, in Period) (handover.Report, error) {
		return s.Report(ctx, in.Since)
	})

// Report says who has changed what.
func (s Service) Report(ctx context.Context, since time.Time) (handover.Report, error) {
	return getReport.Call(ctx, s, Period{since})
}
