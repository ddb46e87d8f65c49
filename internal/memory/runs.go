package memory

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/run"
	"tandem/internal/store"
)

const (
	runOrigin  = "run "
	runsAtOnce = 200
)

// A RunFilter picks runs, also by what only the index knows. Its zero fields pick all.
type RunFilter struct {
	run.Filter
	Search  string `query:"search" maxLength:"2000" doc:"Words that must all stand in it, or their synonyms."`
	Channel string `query:"channel" doc:"A channel that it wrote or read, or a pattern."`
}

// Runs lists the runs that match, newest first.
func (m *Memory) Runs(ctx context.Context, f RunFilter) ([]run.Run, error) {
	if strings.TrimSpace(f.Search+f.Channel) == "" {
		return run.List(m.read(ctx), f.Filter)
	}
	seqs, err := m.matching(ctx, f)
	found, wanted := []run.Run{}, cmp.Or(f.Limit, math.MaxInt)
	for some := range slices.Chunk(seqs, runsAtOnce) {
		if err != nil || len(found) >= wanted {
			break
		}
		var page []run.Run
		f.Seqs, f.Limit = some, wanted-len(found)
		page, err = run.List(m.read(ctx), f.Filter)
		found = append(found, page...)
	}
	return found, err
}

// matching gives the seqs of the runs that have a filter's words and channel, highest first.
func (m *Memory) matching(ctx context.Context, f RunFilter) (seqs []int64, err error) {
	wishes, err := m.parse(f.Search)
	if err != nil || len(wishes) == 0 && strings.TrimSpace(f.Search) != "" {
		return nil, err
	}
	term := channelTerm(f.Channel)
	var pattern channel.Pattern
	if channel.IsPattern(term) {
		if pattern, err = channel.CompilePattern(term); err != nil {
			return nil, err
		}
	}
	err = m.use(ctx, func(x *index) error {
		if err := m.updateRuns(ctx, x); err != nil {
			return err
		}
		x.flush()
		picked := x.having(kindMark + PastRun)
		for _, w := range wishes {
			picked.keepWithin(x.meeting(w, true))
		}
		if terms := []string{term}; term != channelMark {
			if channel.IsPattern(term) {
				terms = append(slices.DeleteFunc(x.terms(channelMark, channelMark), func(other string) bool { return !pattern.Match(other) }), term)
			}
			picked.keepWithin(x.having(terms...))
		}
		seqs = nil
		picked.each(func(seq int64, _ float32) {
			if f.Before == 0 || seq < f.Before {
				seqs = append(seqs, seq)
			}
		})
		return nil
	})
	slices.Sort(seqs)
	slices.Reverse(seqs)
	return seqs, err
}

// A cursor is how far the index has followed the store. Events tell of runs that have moved, and the audit log of tags and pruning.
type cursor struct {
	Store        string // its address, as a digest
	Event, Audit int64
	AuditHash    string
	Unread       int64 // the runs below this seq have yet to be read for the first time
}

func (x *index) saveCursor(c cursor) {
	text, _ := json.Marshal(c) // it holds only plain data
	x.setStamp("runs", string(text))
}

// updateRuns follows the store. It starts again if that is another one, or has been restored from a backup.
func (m *Memory) updateRuns(ctx context.Context, x *index) error {
	from := m.read(ctx)
	var was cursor
	_ = json.Unmarshal([]byte(x.stamp("runs")), &was) // a new index has none
	var hashThen string
	heads, err := store.All(from, func(c *cursor) []any { return []any{&c.Event, &c.Audit, &c.AuditHash, &hashThen} },
		`SELECT (SELECT COALESCE(MAX(seq), 0) FROM events), seq, hash, COALESCE((SELECT hash FROM audit WHERE seq = $1), '') FROM audit_head`, was.Audit)
	if err != nil || len(heads) == 0 {
		return err
	}
	now := heads[0]
	now.Store, now.Unread = digest(m.config.Store.URL), was.Unread
	if now == was && now.Unread == 0 {
		return nil
	}
	if now.Store != was.Store || now.Event < was.Event || hashThen != was.AuditHash {
		x.remove(`id < ?`, firstOther)
		now.Unread = firstOther
	} else if err := m.follow(ctx, x, was, now); err != nil {
		return err
	}
	for x.saveCursor(now); now.Unread > 0 && x.err == nil; x.checkpoint() {
		runs, err := run.List(from, run.Filter{Before: now.Unread, Limit: runsAtOnce})
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if now.Unread = 0; len(runs) == runsAtOnce {
			now.Unread = runs[len(runs)-1].Seq
		}
		if err := indexRuns(from, x, runs); err != nil {
			return err
		}
		x.saveCursor(now)
	}
	return nil
}

func (m *Memory) follow(ctx context.Context, x *index, was, now cursor) error {
	from := m.read(ctx)
	type pruning struct{ Runs []string }
	prunings, err := store.All(from, func(p *pruning) []any { return []any{store.JSON(p)} },
		`SELECT detail FROM audit WHERE seq > $1 AND seq <= $2 AND action = 'runs.pruned'`, was.Audit, now.Audit)
	if err != nil {
		return err
	}
	for _, p := range prunings {
		for _, id := range p.Runs {
			x.remove(`origin = ?`, runOrigin+id)
		}
	}
	moved, err := store.Column[int64](from, `SELECT seq FROM runs WHERE id IN (SELECT run FROM events WHERE seq > $1 AND type = $2
		UNION SELECT run FROM audit WHERE seq > $3 AND action = $4) ORDER BY seq`, was.Event, run.EventState, was.Audit, auditTagged)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(moved, runsAtOnce) {
		runs, err := run.List(from, run.Filter{Seqs: some})
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if err := indexRuns(from, x, runs); err != nil {
			return err
		}
		x.checkpoint()
	}
	x.flush() // the first reading, if that is not over, may come to the same runs
	return nil
}

func indexRuns(from store.Reader, x *index, runs []run.Run) error {
	for _, r := range runs {
		e, err := entryOfRun(from, r)
		if err != nil {
			return err
		}
		if x.remove(`id = ?`, r.Seq); e.id != 0 {
			x.add(e)
		}
	}
	return nil
}
