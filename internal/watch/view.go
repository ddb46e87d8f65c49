package watch

import (
	"errors"
	"slices"
	"time"

	"tandem/internal/fault"
	"tandem/internal/gate"
	"tandem/internal/store"
)

// NotCarried is what people and models are told while no process carries the watches.
const NotCarried = "NOTHING IS CARRYING THE WATCHES, so none can fire. Start `tandem serve` or `tandem worker`, or keep a chat open."

// Bounds on what a Summary lists.
const (
	recentFor  = 24 * time.Hour
	mostRecent = 10
)

// A View is a watch, and how it stands.
type View struct {
	Watch
	State   string    `json:"state" enum:"not_carried,starting,quiet,met,lost,invalid" doc:"Of its channels, the worst."`
	Carrier string    `json:"carrier,omitempty" doc:"The process that carries it."`
	Warning string    `json:"warning,omitempty"`
	Next    time.Time `json:"next,omitzero" doc:"When a schedule fires next."`

	Standing    *gate.Standing `json:"standing,omitempty" doc:"The approval of its diagnoses, once that is given."`
	Pending     string         `json:"pending_approval,omitempty" doc:"That approval, while it waits for a person."`
	NoDiagnosis string         `json:"no_diagnosis,omitempty" doc:"Why its next firing would not be diagnosed."`

	Firings []Firing `json:"firings" doc:"Oldest first. The last has its samples. In a list of watches there is only the last, without them."`
}

// Show returns one watch, with the firings that are kept.
func (ws *Watches) Show(from store.Reader, name string) (View, error) {
	s, err := named(from, name)
	if err != nil {
		return View{}, err
	}
	views, err := ws.views(from, []stored{s})
	if err != nil {
		return View{}, err
	}
	v := views[0]
	if v.Firings, err = selectFirings(from, `WHERE watch = $1 ORDER BY seq`, s.ID); err != nil || len(v.Firings) == 0 {
		return v, err
	}
	last := &v.Firings[len(v.Firings)-1]
	*last, err = GetFiring(from, last.ID)
	return v, err
}

// List returns every watch, in the order of their names.
func (ws *Watches) List(from store.Reader) ([]View, error) {
	all, err := selectWatches(from, `ORDER BY folded_name`)
	if err != nil {
		return nil, err
	}
	latest, err := selectFirings(from, `WHERE seq IN (SELECT MAX(seq) FROM firings GROUP BY watch)`)
	if err != nil {
		return nil, err
	}
	byName := map[string][]Firing{}
	for _, f := range latest {
		byName[f.Watch] = []Firing{f}
	}
	views, err := ws.views(from, all)
	for i := range views {
		views[i].Firings = append([]Firing{}, byName[views[i].Name]...)
	}
	return views, err
}

func (ws *Watches) views(from store.Reader, watches []stored) ([]View, error) {
	carrier, err := ws.carrierNow(from)
	if err != nil {
		return nil, err
	}
	open, err := openEpisodes(from)
	if err != nil {
		return nil, err
	}
	order, worst := []string{"quiet", Met, Invalid, Lost}, map[string]int{}
	for key := range open {
		worst[key.watch] = max(worst[key.watch], slices.Index(order, key.kind))
	}
	views := make([]View, len(watches))
	for i, s := range watches {
		v := View{Watch: s.Watch, State: order[worst[s.ID]], Carrier: carrier, Next: s.next}
		if carrier == "" {
			v.State, v.Warning = "not_carried", NotCarried
		} else if !s.armed {
			v.State, v.Warning = "starting", "Its carrier has not taken it up yet, so it cannot fire."
		}
		if err := v.addApproval(from); err != nil {
			return nil, err
		}
		views[i] = v
	}
	return views, nil
}

func (v *View) addApproval(from store.Reader) error {
	if v.Mandate == nil {
		return nil
	}
	standing, pending, err := approvalOf(from, v.Watch)
	if v.Pending = pending; err == nil {
		v.Standing, err = &standing, standing.Open(time.Now())
	}
	if !errors.Is(err, gate.NotStanding) {
		return err
	}
	v.NoDiagnosis = fault.From(err).Message
	return nil
}

// A Summary is what `status` says of the watches.
type Summary struct {
	Count      int      `json:"count"`
	Carrier    string   `json:"carrier,omitempty" doc:"The process that carries them."`
	Warning    string   `json:"warning,omitempty" doc:"Set if there are watches, and nothing carries them."`
	Open       int      `json:"open" doc:"The watches whose condition holds, or that have a lost or invalid channel."`
	Unreviewed int      `json:"unreviewed" doc:"The diagnoses whose findings wait for a person."`
	Recent     []Firing `json:"recent" doc:"The latest firings of the past day, newest first."`
	Told       int64    `json:"told" doc:"Give this as told_after to get the firings from now on."`
}

// Summarise says how the watches stand.
func (ws *Watches) Summarise(from store.Reader) (Summary, error) {
	found, err := store.All(from, func(s *Summary) []any { return []any{&s.Count, &s.Open, &s.Unreviewed, &s.Told} },
		`SELECT (SELECT COUNT(*) FROM watches), (SELECT COUNT(DISTINCT watch) FROM watch_episodes),
			(SELECT COUNT(*) FROM firings WHERE review = $1), (SELECT COALESCE(MAX(told), 0) FROM firings)`, Unreviewed)
	if err != nil {
		return Summary{}, err
	}
	s := found[0]
	if s.Carrier, err = ws.carrierNow(from); err != nil {
		return s, err
	}
	if s.Count > 0 && s.Carrier == "" {
		s.Warning = NotCarried
	}
	s.Recent, err = selectFirings(from, `WHERE told_at > $1 ORDER BY seq DESC LIMIT $2`, time.Now().Add(-recentFor), mostRecent)
	return s, err
}
