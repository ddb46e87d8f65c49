package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"tandem/internal/block"
	"tandem/internal/fault"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
	"tandem/internal/machine/report"
)

const (
	defaultWithin = 5 * time.Minute
	longestWithin = 6 * time.Hour
	// quietWindows is the length of the time before the window that shows a channel's usual scatter, in half windows.
	quietWindows = 4
	// A channel has moved once it is this many times its usual scatter away from where it was.
	scatters = 2
	// mostTraced bounds the channels whose every sample is read, and tracedAtOnce those of one request.
	mostTraced   = 600
	tracedAtOnce = 20
)

// Around asks which channels moved near a time.
type Around struct {
	Time     time.Time `json:"time"`
	Seconds  float64   `json:"seconds,omitempty" minimum:"0" doc:"How far to look before and after it; 300 by default."`
	Channels []string  `json:"channels,omitempty" doc:"Names and patterns; by default every channel that is known."`
}

// A Move is a channel that left its usual scatter.
type Move struct {
	Channel  string        `json:"channel"`
	Time     time.Time     `json:"time,omitzero" doc:"Of its first sample outside that scatter. Baselines give none."`
	Before   channel.Value `json:"before"`
	Farthest channel.Value `json:"farthest"`
	After    channel.Value `json:"after"`
	Units    string        `json:"units,omitempty"`
	Setting  bool          `json:"setting,omitempty"`
}

// Moves are the channels that moved between two times.
type Moves struct {
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	Source   string    `json:"source" enum:"archiver,baseline"`
	Channels int       `json:"channels" doc:"How many were asked about."`
	Moves    []Move    `json:"moves" doc:"The settings first, and each sort in the order of moving."`
	Unknown  []string  `json:"unknown" doc:"Nothing is known of these for all or part of that time."`
	Warnings []string  `json:"warnings,omitempty"`
}

// Moved asks the archiver or, with none, compares the baselines on either side of the time.
func (m *Machine) Moved(ctx context.Context, q Around) (Moves, error) {
	now := time.Now()
	switch {
	case q.Time.IsZero() || q.Time.After(now):
		return Moves{}, fault.Usage.New("give a time in the past to look around")
	case !(q.Seconds >= 0 && q.Seconds <= longestWithin.Seconds()):
		return Moves{}, fault.Usage.New("look at most %g hours to either side of a time", longestWithin.Hours())
	}
	within := cmp.Or(time.Duration(q.Seconds*float64(time.Second)), defaultWithin)
	found := Moves{From: q.Time.Add(-within), To: q.Time.Add(min(within, now.Sub(q.Time))), Source: fromArchiver, Moves: []Move{}, Unknown: []string{}}
	names, notes, err := m.Channels(ctx, q.Channels)
	if err != nil {
		return found, err
	}
	found.Channels, found.Warnings = len(names), notes
	quiet := found.From.Add(-quietWindows * within)
	if len(names) > mostTraced {
		names, err = m.screen(ctx, names, quiet, &found)
	}
	if err == nil {
		err = m.trace(ctx, names, quiet, &found)
	}
	if errors.Is(err, m.NoArchiver) {
		return m.movedBetweenBaselines(ctx, q.Channels, found)
	}
	if err != nil {
		return found, err
	}
	settings, _, _ := m.Settings(ctx, nil) // without them, none is marked
	isSetting := map[string]bool{}
	for _, name := range settings {
		isSetting[Key(name, m.System)] = true
	}
	for i, move := range found.Moves {
		found.Moves[i].Setting = isSetting[Key(move.Channel, m.System)]
	}
	slices.SortStableFunc(found.Moves, func(a, b Move) int {
		switch {
		case a.Setting == b.Setting:
			return a.Time.Compare(b.Time)
		case a.Setting:
			return -1
		}
		return 1
	})
	return found, nil
}

// screen picks, of too many channels, those that stand out most at a few moments.
func (m *Machine) screen(ctx context.Context, names []string, quiet time.Time, found *Moves) ([]string, error) {
	const moments = 4
	var times []time.Time
	for i := moments; i >= 0; i-- { // the first must be From, which tells the channels that are archived
		times = append(times, quiet.Add(found.From.Sub(quiet)*time.Duration(i)/moments))
	}
	for i := 1; i <= moments; i++ {
		times = append(times, found.From.Add(found.To.Sub(found.From)*time.Duration(i)/moments))
	}
	samples := map[string][]history.Sample{}
	for i, at := range times {
		readings, err := m.Archived(ctx, names, at)
		if err != nil {
			return nil, err
		}
		for _, r := range readings {
			if r.Err == nil {
				samples[r.Channel] = append(samples[r.Channel], history.Sample{Time: at, Value: reduced(r.Value)})
			} else if i == 0 {
				found.Unknown = append(found.Unknown, r.Channel)
			}
		}
		if names = slices.Sorted(maps.Keys(samples)); len(names) == 0 {
			return nil, nil
		}
	}
	if len(names) <= mostTraced {
		return names, nil
	}
	scores := map[string]float64{}
	for name, own := range samples {
		slices.SortFunc(own, func(a, b history.Sample) int { return a.Time.Compare(b.Time) })
		_, scores[name] = moveOf(own, found.From, found.To)
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(scores[b], scores[a]) })
	found.Warnings = append(found.Warnings, fmt.Sprintf("Every sample was read of only the %d channels that stood out most at a few moments. "+
		"The other %d may have moved less, or briefly: name patterns to look at them.", mostTraced, len(names)-mostTraced))
	return names[:mostTraced], nil
}

func (m *Machine) trace(ctx context.Context, names []string, quiet time.Time, found *Moves) error {
	for some := range slices.Chunk(names, tracedAtOnce) {
		all, err := m.History(ctx, history.Span{Channels: some, From: quiet, To: found.To})
		switch tooMuch := errors.Is(err, history.TooMuch); {
		case tooMuch && len(some) > 1: // one camera must not hide its neighbours
			for _, name := range some {
				if err := m.trace(ctx, []string{name}, quiet, found); err != nil {
					return err
				}
			}
		case tooMuch || errors.Is(err, history.NotArchived) || errors.Is(err, channel.BadName):
			found.Unknown = append(found.Unknown, some...)
		case err != nil:
			return err
		}
		for i, series := range all {
			name := series.Channel
			if len(all) == len(some) {
				name = some[i]
			}
			move, score := moveOf(series.Samples, found.From, found.To)
			lost := slices.ContainsFunc(series.Samples, func(s history.Sample) bool { return s.Disconnected && s.Time.After(found.From) })
			if score > scatters {
				move.Channel, move.Units = name, series.Units
				found.Moves = append(found.Moves, move)
			} else if move.Before.IsZero() || lost {
				found.Unknown = append(found.Unknown, name)
			}
		}
	}
	return nil
}

// moveOf holds the samples after from against those up to it. The score is the farthest distance in units of their scatter.
func moveOf(samples []history.Sample, from, to time.Time) (move Move, score float64) {
	var usual scatter
	for _, s := range samples {
		if !s.Time.After(from) {
			move.Before, move.After = s.Value, s.Value
			usual.add(numbersOf(s.Value))
			continue
		}
		if s.Time.After(to) || move.Before.IsZero() || s.Value.IsZero() {
			continue
		}
		if move.After = s.Value; same(move.Before, s.Value, channel.Info{}) {
			continue
		}
		distance := usual.distance(numbersOf(move.Before), numbersOf(s.Value))
		if distance > scatters && move.Time.IsZero() {
			move.Time = s.Time
		}
		if distance > score {
			move.Farthest, score = s.Value, distance
		}
	}
	move.Before, move.Farthest, move.After = reduced(move.Before), reduced(move.Farthest), reduced(move.After)
	return move, score
}

// numbersOf gives a number, or the items of an array. It is nil for any other value, and unless all are finite.
func numbersOf(v channel.Value) []float64 {
	numbers := v.Numbers
	if v.Kind == channel.KindNumber {
		numbers = []float64{v.Number}
	}
	if slices.ContainsFunc(numbers, func(x float64) bool { return !channel.Finite(x) }) {
		return nil
	}
	return numbers
}

// A scatter is the range that a number, or each item of an array, has kept to.
type scatter struct {
	low, high []float64
	widest    float64
}

func (s *scatter) add(numbers []float64) {
	if len(numbers) == 0 {
		return
	}
	if len(numbers) != len(s.low) {
		*s = scatter{low: slices.Clone(numbers), high: slices.Clone(numbers)}
	}
	for i, x := range numbers {
		s.low[i], s.high[i] = min(s.low[i], x), max(s.high[i], x)
		s.widest = max(s.widest, s.high[i]-s.low[i])
	}
}

// distance is how far the item that moved most has gone, in units of the widest range.
func (s *scatter) distance(from, to []float64) (farthest float64) {
	if len(from) == 0 || len(from) != len(to) {
		return math.Inf(1)
	}
	for i, x := range from {
		farthest = max(farthest, math.Abs(to[i]-x)/max(s.widest, rounding*math.Abs(x), 1e-100))
	}
	return farthest
}

func (m *Machine) movedBetweenBaselines(ctx context.Context, among []string, found Moves) (Moves, error) {
	from := m.DB.Read(ctx)
	all, err := listBaselines(from)
	if err != nil {
		return found, err
	}
	if len(all) == 0 || all[0].first.After(found.To) {
		return found, NoPast.New("there is no archiver, and no baseline from before %s", clock(found.To))
	}
	names, notes, err := m.Settings(ctx, among)
	if err != nil {
		return found, err
	}
	first := all[max(0, lastUpTo(all, found.From))]
	before, err := first.values(from)
	if err != nil {
		return found, err
	}
	after := map[string]saved{}
	if next := slices.IndexFunc(all, func(b baseline) bool { return !b.last.Before(found.To) }); next >= 0 {
		found.To = all[next].nearest(found.To)
		if after, err = all[next].values(from); err != nil {
			return found, err
		}
	} else {
		found.To = time.Now()
		for _, r := range m.Read(ctx, names) {
			after[Key(r.Channel, m.System)] = savedOf(r)
		}
	}
	found.From, found.Source, found.Channels = first.nearest(found.From), fromBaseline, len(names)
	found.Warnings = slices.Concat(notes, []string{"With no archiver only settings are known, and only at those two times."})
	for _, name := range names {
		was, is := before[Key(name, m.System)].Value, after[Key(name, m.System)].Value
		if was.IsZero() || is.IsZero() {
			found.Unknown = append(found.Unknown, name)
		} else if !same(was, is, channel.Info{}) {
			found.Moves = append(found.Moves, Move{Channel: name, Before: was, Farthest: is, After: is, Setting: true})
		}
	}
	return found, nil
}

// Summary says how many moved, and by which source.
func (m Moves) Summary() string {
	text := fmt.Sprintf("Moved between %s and %s, by the %s: %d of %s.", clock(m.From), clock(m.To), m.Source, len(m.Moves), report.Count(m.Channels, "channel"))
	if len(m.Unknown) > 0 {
		text += fmt.Sprintf(" Not known for that time (%d): %s.", len(m.Unknown), block.Some(m.Unknown, ", "))
	}
	return text
}

// Blocks lays the moves out.
func (m Moves) Blocks() []block.Block {
	var rows [][]string
	for _, move := range m.Moves {
		row := []string{move.Channel, "", move.Before.String(), move.Farthest.String(), move.After.String(), move.Units, ""}
		if !move.Time.IsZero() {
			row[1] = clock(move.Time)
		}
		if move.Setting {
			row[6] = "setting"
		}
		rows = append(rows, row)
	}
	return laidOut([]string{"channel", "from", "before", "farthest", "after", "units", "role"}, rows, append([]string{m.Summary()}, m.Warnings...))
}
