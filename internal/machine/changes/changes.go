// Package changes says what differs from an earlier time, and who did it. It writes to no channel.
//
// A channel that cannot be compared is never passed over as unchanged: it is reported with the reason.
// A writer is named only if the value that they wrote is the one that the channel has now.
package changes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
	"tandem/internal/machine/limits"
	"tandem/internal/store"
)

// Faults of this package.
var (
	NoPast = fault.Define("changes.no_past", fault.NotFound,
		"Set archiver.url in tandem.toml, or keep `tandem serve`, a worker or a chat open, which take baselines.")
	NoSettings = fault.Define("changes.no_settings", fault.Invalid, "List them in control.settings in tandem.toml, or name the channels.")
)

// Unknown is who changed a channel when no record says.
const Unknown = "unknown"

// defaultSpan is how far back a Query with no time looks: one shift.
const defaultSpan = 8 * time.Hour

// A Machine is what changes are looked for in.
type Machine struct {
	DB     *store.DB
	System string // of names without a scheme

	// Settings lists the settings among names and patterns, or all of them. Its notes say which could not be listed.
	Settings func(ctx context.Context, among []string) (names, notes []string, err error)
	// Channels is Settings for channels of every sort.
	Channels func(ctx context.Context, among []string) (names, notes []string, err error)
	Read     func(ctx context.Context, names []string) []channel.Reading
	Describe func(ctx context.Context, names []string) ([]Device, error)

	// Archived and History fail with NoArchiver where there is no archiver.
	Archived   func(ctx context.Context, names []string, at time.Time) ([]channel.Reading, error)
	History    func(ctx context.Context, span history.Span) ([]history.Series, error)
	NoArchiver error
	// Puts reads what caPutLog has logged.
	Puts func(ctx context.Context, since time.Time, wanted func(record string) bool) (entries []history.Entry, more bool, err error)
}

// A Device is what the server and the limits say of a channel.
type Device struct {
	ID        string   // the same for all of its names
	Spellings []string // without schemes
	Info      channel.Info
	Rule      limits.Rule // zero if the limits do not name it
}

// A Query asks what has changed.
type Query struct {
	Since    time.Time `json:"since,omitzero" doc:"By default eight hours ago."`
	Channels []string  `json:"channels,omitempty" doc:"Names and patterns; by default every setting."`
}

// A Change is a channel that differs, or that cannot be compared.
type Change struct {
	Channel string        `json:"channel"`
	Before  channel.Value `json:"before"`
	Now     channel.Value `json:"now"`
	By      string        `json:"by" doc:"An operator of Tandem, a user@host from caPutLog, or unknown."`
	Units   string        `json:"units,omitempty"`
	Size    float64       `json:"size,omitempty" doc:"The difference as a share of the channel's range or, with none, of its value. It is 1 for a state or a text."`
	Source  string        `json:"source,omitempty" enum:"archiver,baseline,audit log" doc:"Where before comes from."`
	AsOf    time.Time     `json:"as_of,omitzero" doc:"When the channel had that value."`

	Time       time.Time `json:"time,omitzero" doc:"Of the write that gave it its value, if that is known."`
	Run        string    `json:"run,omitempty" doc:"The run that made that write."`
	Writes     []Write   `json:"writes,omitempty" doc:"The latest writes on record, oldest first."`
	Restorable bool      `json:"restorable" doc:"The limits let Tandem write it, and before is a value to go back to."`
	Note       string    `json:"note,omitempty"`
	Problem    string    `json:"problem,omitempty" doc:"Why it cannot be compared. It may or may not have changed."`
}

// A Source is where the earlier values of some channels came from.
type Source struct {
	Name     string    `json:"name" enum:"archiver,baseline"`
	Time     time.Time `json:"time"`
	Channels int       `json:"channels"`
}

// A Report is what has changed since a time.
type Report struct {
	Since      time.Time `json:"since"`
	Until      time.Time `json:"until"`
	Settings   int       `json:"settings" doc:"How many were looked at."`
	Sources    []Source  `json:"sources"`
	Changes    []Change  `json:"changes" doc:"The largest first."`
	Uncompared []Change  `json:"uncompared"`
	Slight     []string  `json:"slight,omitempty" doc:"Channels that differ by less than their display precision."`
	Warnings   []string  `json:"warnings,omitempty"`
}

// Find compares settings with an earlier time.
func (m *Machine) Find(ctx context.Context, q Query) (Report, error) {
	now := time.Now()
	r := Report{Since: cmp.Or(q.Since, now.Add(-defaultSpan)), Until: now, Sources: []Source{}, Changes: []Change{}, Uncompared: []Change{}}
	if r.Since.After(now) {
		return r, fault.Usage.New("%s is in the future", clock(r.Since))
	}
	names, notes, err := m.Settings(ctx, q.Channels)
	if err != nil {
		return r, err
	}
	r.Settings, r.Warnings = len(names), notes
	earlier, err := m.past(ctx, names, &r)
	if err != nil {
		return r, err
	}
	own, err := m.ownWrites(ctx, r.oldest())
	if err != nil {
		return r, err
	}
	if filled := m.fillFromOwnWrites(earlier, own, r.Since); !filled && len(r.Sources) == 0 {
		return r, NoPast.New("nothing is known of the settings at %s: no archiver has them, and no baseline does%s", clock(r.Since), because(r.Warnings))
	}
	var differing []pair
	for _, reading := range m.Read(ctx, names) {
		p := pair{then: earlier[reading.Channel], now: reading}
		switch problem := p.problem(); {
		case problem != "":
			r.Uncompared = append(r.Uncompared, p.uncompared(problem))
		case !p.then.Value.Equal(reduced(reading.Setpoint())):
			differing = append(differing, p)
		default:
			r.addUnchanged(p)
		}
	}
	if differing, err = m.sift(ctx, differing, &r); err != nil {
		return r, err
	}
	puts := m.loggedPuts(ctx, differing, &r)
	for _, p := range differing {
		c := p.change()
		c.attribute(p, own.of(p.device.ID), puts[p.device.ID])
		r.Changes = append(r.Changes, c)
	}
	slices.SortStableFunc(r.Changes, func(a, b Change) int { return cmp.Compare(b.Size, a.Size) })
	m.date(ctx, &r)
	return r, ctx.Err()
}

// addUnchanged takes a channel that reads as it did, and reports it if that proves nothing.
func (r *Report) addUnchanged(p pair) {
	switch {
	case p.then.doubt != "":
		r.Uncompared = append(r.Uncompared, p.uncompared(p.then.doubt))
	case isInvalid(p.now) && !p.then.Invalid:
		r.Uncompared = append(r.Uncompared, p.uncompared("it reads as it did, but is INVALID now"))
	}
}

// oldest is the earliest time that any value is compared with.
func (r *Report) oldest() time.Time {
	oldest := r.Since
	for _, source := range r.Sources {
		if source.Time.Before(oldest) {
			oldest = source.Time
		}
	}
	return oldest
}

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func because(warnings []string) string {
	if len(warnings) == 0 {
		return ""
	}
	return ". " + block.Some(warnings, " ")
}

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

// Key is the same for those spellings of a name that can be told alike without asking a server.
func Key(name, system string) string {
	address, err := channel.Parse(name, system)
	if err != nil {
		return name
	}
	return address.System() + "://" + channel.Normalize(address.System(), address.Name)
}
