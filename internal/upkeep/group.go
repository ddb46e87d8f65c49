package upkeep

import (
	"slices"
	"time"

	"tandem/internal/coding"
	"tandem/internal/run"
	"tandem/internal/store"
)

// A member is what pruning needs to know of a run.
type member struct {
	Listed
	root, subject, thread string
	locks                 bool
}

// A group is runs that go or stay together: a tree, a conversation, a run with what undid or continued it, and a push with
// the job that wrote its change. Without all of them, a conversation could not go on, or a run would look as if it had never been undone.
type group []member

func readGroups(from store.Reader) ([]group, error) {
	members, err := store.All(from, func(m *member) []any {
		return []any{&m.ID, &m.Kind, &m.State, &m.Summary, store.Time(&m.Ended), &m.root, &m.subject, &m.thread, &m.locks}
	}, `SELECT id, kind, state, summary, ended_at, root, subject, thread, EXISTS (SELECT 1 FROM locks WHERE locks.run = runs.id) FROM runs ORDER BY seq`)
	if err != nil {
		return nil, err
	}
	jobs, err := coding.JobsOfPushes(from)
	if err != nil {
		return nil, err
	}
	sets := disjointSets{}
	for push, job := range jobs {
		sets.join(push, job)
	}
	for _, m := range members {
		sets.join(m.ID, m.root)
		if m.subject != "" {
			sets.join(m.ID, m.subject)
		}
		if m.thread != "" {
			sets.join(m.ID, "thread "+m.thread)
		}
	}
	var groups []group
	places := map[string]int{}
	for _, m := range members {
		name := sets.find(m.ID)
		if _, seen := places[name]; !seen {
			places[name], groups = len(groups), append(groups, nil)
		}
		groups[places[name]] = append(groups[places[name]], m)
	}
	return groups, nil
}

// disjointSets leads from each name to another of its set, and from the one that stands for the set to "".
type disjointSets map[string]string

func (s disjointSets) find(name string) string {
	for s[name] != "" {
		if above := s[s[name]]; above != "" {
			s[name] = above
		}
		name = s[name]
	}
	return name
}

func (s disjointSets) join(a, b string) {
	if a, b = s.find(a), s.find(b); a != b {
		s[a] = b
	}
}

func (m member) endedBefore(t time.Time) bool { return m.State.Ended() && m.Ended.Before(t) }

// whyKept is "" for a group that can go.
func (g group) whyKept(before time.Time) string {
	if at := slices.IndexFunc(g, func(m member) bool { return m.locks }); at >= 0 {
		return "run " + g[at].ID + " holds locks"
	}
	if at := slices.IndexFunc(g, func(m member) bool { return !m.endedBefore(before) }); at >= 0 {
		return "it belongs with run " + g[at].ID + ", which is open or newer"
	}
	return ""
}

func (g group) threads() []string {
	var threads []string
	for _, m := range g {
		if m.thread != "" {
			threads = append(threads, m.thread)
		}
	}
	slices.Sort(threads)
	return slices.Compact(threads)
}

// unchanged reports whether the group is still as it was read: no undo and no turn has joined it, and nobody has pruned it.
func (g group) unchanged(tx *store.Tx) (bool, error) {
	ids := map[string]bool{}
	var related []string
	for _, m := range g {
		found, err := store.Column[string](tx, `SELECT id FROM runs WHERE id = $1 OR subject = $1`, m.ID)
		if err != nil || len(found) == 0 {
			return false, err
		}
		ids[m.ID], related = true, append(related, found...)
	}
	for _, thread := range g.threads() {
		found, err := store.Column[string](tx, `SELECT id FROM runs WHERE thread = $1`, thread)
		if err != nil {
			return false, err
		}
		related = append(related, found...)
	}
	return !slices.ContainsFunc(related, func(id string) bool { return !ids[id] }), nil
}

// A Listed is a run in a Pruning.
type Listed struct {
	ID      string    `json:"id"`
	Kind    string    `json:"kind"`
	State   run.State `json:"state"`
	Summary string    `json:"summary"`
	Ended   time.Time `json:"ended"`
	Bytes   int64     `json:"bytes" doc:"Of its files on this host."`
	Why     string    `json:"why,omitempty" doc:"Why it is kept."`
}
