package watch

import (
	"context"
	"strings"
	"time"

	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/store"
)

// The events of a watch. The data of each is the Firing, without its samples.
const (
	EventFired     = "watch.fired"
	EventDiagnosed = "watch.diagnosed" // its diagnosis has ended, with findings or without
)

// The kinds of firing.
const (
	Met     = "met"
	Lost    = "lost"
	Invalid = "invalid"
	Due     = "due"
)

// The states of a diagnosis.
const (
	Skipped    = "skipped"
	Working    = "working"
	Failed     = "failed"
	Unreviewed = "unreviewed"
	Accepted   = "accepted"
	Dismissed  = "dismissed"
)

// Each watch keeps its latest firings, besides those that were diagnosed. The latest of all watches keep their samples.
const (
	keptFirings = 100
	keptSamples = 2000
)

// A Firing is one event of a watch.
type Firing struct {
	ID      string        `json:"id"`
	Seq     int64         `json:"seq" doc:"That of its watch.fired event."`
	Told    int64         `json:"told" doc:"The seq of its latest event."`
	Watch   string        `json:"watch"`
	When    string        `json:"when" doc:"The watch's condition or schedule."`
	Kind    string        `json:"kind" enum:"met,lost,invalid,due"`
	Time    time.Time     `json:"time" doc:"On the carrier's clock."`
	Channel string        `json:"channel,omitempty"`
	Value   channel.Value `json:"value"`
	Units   string        `json:"units,omitempty"`
	Stamp   time.Time     `json:"stamp,omitzero" doc:"The server's own time for that value."`
	Cause   string        `json:"cause,omitempty" doc:"Why the channel is lost or invalid."`
	Since   time.Time     `json:"since,omitzero" doc:"When a condition with a duration began to hold, or a schedule was due."`
	Already bool          `json:"already,omitempty" doc:"It was so at the first reading, so it may have begun earlier."`
	Missed  int           `json:"missed,omitempty" doc:"Further times of a schedule that passed while nothing carried it."`

	Others   []Other `json:"others,omitempty" doc:"The watch's channels that did the same within a second."`
	Unlisted int     `json:"unlisted,omitempty" doc:"How many more did."`

	Ended   time.Time     `json:"ended,omitzero" doc:"When the channel was seen to be back."`
	Extreme channel.Value `json:"extreme,omitzero" doc:"The value furthest past the bound, once it has ended."`
	Repeats int           `json:"repeats,omitempty" doc:"How often it crossed again before it ended."`

	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	Samples   []Sample   `json:"samples,omitempty" doc:"The minute before it. Lists leave them out."`
}

// An Other is a further channel of a firing.
type Other struct {
	Channel string        `json:"channel"`
	Time    time.Time     `json:"time"`
	Value   channel.Value `json:"value"`
}

// A Diagnosis is what a model made of a firing.
type Diagnosis struct {
	State      string    `json:"state" enum:"skipped,working,failed,unreviewed,accepted,dismissed"`
	Why        string    `json:"why,omitempty" doc:"Why it was skipped, or failed."`
	Run        string    `json:"run,omitempty"`
	Findings   string    `json:"findings,omitempty" doc:"The model's own words, as Markdown."`
	Proposals  []string  `json:"proposals,omitempty" doc:"The runs of the plans that it put to a person."`
	ReviewedBy string    `json:"reviewed_by,omitempty"`
	Reviewed   time.Time `json:"reviewed,omitzero"`
	Comment    string    `json:"comment,omitempty"`
}

func selectFirings(from store.Reader, where string, args ...any) ([]Firing, error) {
	return store.All(from, func(f *Firing) []any { return []any{store.JSON(f)} }, `SELECT firing FROM firings `+where, args...)
}

func getFiring(from store.Reader, id string) (Firing, error) {
	found, err := selectFirings(from, `WHERE id = $1`, strings.ToLower(id))
	if err != nil {
		return Firing{}, err
	}
	if len(found) == 0 {
		return Firing{}, NoFiring.New("there is no firing %.60q", id)
	}
	return found[0], nil
}

// GetFiring returns one firing, with its samples.
func GetFiring(from store.Reader, id string) (Firing, error) {
	f, err := getFiring(from, id)
	if err != nil {
		return f, err
	}
	found, err := store.All(from, func(s *[]Sample) []any { return []any{store.JSON(s)} }, `SELECT samples FROM firing_samples WHERE seq = $1`, f.Seq)
	if len(found) > 0 {
		f.Samples = found[0]
	}
	return f, err
}

// A Filter picks firings. Its zero fields pick all.
type Filter struct {
	Watch      string `query:"watch" maxLength:"100" doc:"Only this watch's."`
	Unreviewed bool   `query:"unreviewed" doc:"Only those whose findings wait for a person."`
	ToldAfter  int64  `query:"told_after" minimum:"0" doc:"Only those that fired, or were diagnosed, after the event with this seq."`
	Before     int64  `query:"before" minimum:"0" doc:"Only items whose seq is lower."`
	Limit      int    `query:"limit" default:"100" minimum:"1" maximum:"1000"`
}

// Firings returns those that match, newest first, without their samples.
func Firings(from store.Reader, f Filter) ([]Firing, error) {
	var where store.Where
	if f.Watch != "" {
		w, err := named(from, f.Watch)
		if err != nil {
			return nil, err
		}
		where.If(true, `watch = ?`, w.ID)
	}
	where.If(f.Unreviewed, `review = ?`, Unreviewed)
	where.If(f.Before > 0, `seq < ?`, f.Before)
	where.If(f.ToldAfter > 0, `id IN (SELECT id FROM firings WHERE told > ?)`, f.ToldAfter) // as a subquery it uses its index
	query := where.String() + ` ORDER BY seq DESC` + where.Limit(f.Limit)
	return selectFirings(from, query, where.Args...)
}

// storeFiring stores a new firing with its event, and starts its diagnosis.
func (ws *Watches) storeFiring(tx *store.Tx, w Watch, f Firing) error {
	if stored, err := store.Scalar[bool](tx, `SELECT TRUE FROM firings WHERE id = $1`, f.ID); stored || err != nil {
		return err // a commit that got no answer was made
	}
	samples := f.Samples
	f.Samples = nil
	var err error
	if f.Diagnosis, err = ws.startDiagnosis(tx, w, f); err != nil {
		return err
	}
	if f.Seq, err = run.LastEvent(tx); err != nil {
		return err
	}
	f.Seq++
	err = tx.Exec(`INSERT INTO firings (id, seq, told, told_at, watch, run, review, firing) VALUES ($1, $2, 0, 0, $3, '', '', '')`, f.ID, f.Seq, w.ID)
	if err != nil {
		return err
	}
	if err := tell(tx, run.Run{}, EventFired, f); err != nil {
		return err
	}
	if len(samples) > 0 {
		if err := tx.Exec(`INSERT INTO firing_samples (seq, samples) VALUES ($1, $2)`, f.Seq, store.JSON(samples)); err != nil {
			return err
		}
	}
	err = tx.Exec(`DELETE FROM firing_samples WHERE seq <= (SELECT seq FROM firings ORDER BY seq DESC LIMIT 1 OFFSET $1)`, keptSamples)
	if err != nil {
		return err
	}
	return forgetFirings(tx, `watch = $1 AND run = '' AND seq <= (SELECT seq FROM firings WHERE watch = $1 ORDER BY seq DESC LIMIT 1 OFFSET $2)`,
		w.ID, keptFirings)
}

// tell saves a firing, and sends it as an event of r.
func tell(tx *store.Tx, r run.Run, event string, f Firing) error {
	last, err := run.LastEvent(tx)
	if err != nil {
		return err
	}
	f.Told = last + 1
	if err := run.Emit(tx, r, event, f); err != nil {
		return err
	}
	if err := tx.Exec(`UPDATE firings SET told = $2, told_at = $3 WHERE id = $1`, f.ID, f.Told, tx.Now); err != nil {
		return err
	}
	return saveFiring(tx, f)
}

func saveFiring(tx *store.Tx, f Firing) error {
	var d Diagnosis
	if f.Diagnosis != nil {
		d = *f.Diagnosis
	}
	return tx.Exec(`UPDATE firings SET run = $2, review = $3, firing = $4 WHERE id = $1`, f.ID, d.Run, d.State, store.JSON(f))
}

// forgetFirings removes firings with their events. The newest event stays, so that no later one gets a seq that a follower has seen.
func forgetFirings(tx *store.Tx, where string, args ...any) error {
	err := tx.Exec(`DELETE FROM events WHERE seq IN (SELECT seq FROM firings WHERE `+where+`) AND seq < (SELECT MAX(seq) FROM events)`, args...)
	if err != nil {
		return err
	}
	return tx.Exec(`DELETE FROM firings WHERE `+where, args...)
}

// Review records, once, whether a person accepts a diagnosis's findings. It approves none of its proposals.
func (ws *Watches) Review(ctx context.Context, id string, by run.Person, accept bool, comment string) (f Firing, err error) {
	err = ws.db.Write(ctx, func(tx *store.Tx) error {
		if f, err = getFiring(tx, id); err != nil {
			return err
		}
		d := f.Diagnosis
		if d == nil || d.State != Unreviewed {
			return NoReview.New("firing %s has no findings that wait for a review: %s", f.ID, d.Standing())
		}
		d.State, d.ReviewedBy, d.Reviewed, d.Comment = Dismissed, by.Name, tx.Now, comment
		if accept {
			d.State = Accepted
		}
		if err := saveFiring(tx, f); err != nil {
			return err
		}
		detail := map[string]string{"watch": f.Watch, "firing": f.ID, "comment": comment}
		return gate.Audit(tx, by, "findings."+d.State, d.Run, run.Headline(d.Findings), detail)
	})
	return f, err
}
