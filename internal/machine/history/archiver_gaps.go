package history

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// The archiver marks an outage only on the sample that ends it, and fills an empty bin with the
// mean of the bin before. This file asks for the raw samples that show what such times really held.

// follow visits a channel's raw samples from a time on, until visit has had enough.
func (a Archiver) follow(ctx context.Context, name string, from time.Time, known pace, visit func(Sample) error) error {
	return a.get(ctx, name, 0, from, latest(from, time.Now()), &reply{visit: visit, pace: known})
}

// findLastOutage adds an outage that began within the series and ended after it.
func (a Archiver) findLastOutage(ctx context.Context, s *Series, known pace) error {
	if len(s.Samples) == 0 || time.Since(s.To) < time.Minute {
		return nil
	}
	last := s.Samples[len(s.Samples)-1]
	if last.Disconnected {
		return nil
	}
	var outage []Sample
	err := a.follow(ctx, s.Channel, s.To, known, func(next Sample) error {
		if !next.Time.Before(s.To) {
			return errEnough
		}
		if next.Disconnected && !next.Time.Before(last.Time) {
			outage = []Sample{next}
		}
		return nil
	})
	s.Samples = append(s.Samples, outage...)
	return err
}

// mendEmptyBins gives each bin that had no sample the value that held then, or marks it Disconnected.
func (a Archiver) mendEmptyBins(ctx context.Context, s *Series) error {
	half := s.halfBin()
	for _, bins := range repeatedStretches(s.Samples) {
		var held Sample   // the raw sample before the one being visited
		var own time.Time // of the latest raw sample that was no outage
		mendUpTo := func(next Sample) {
			for ; len(bins) > 0 && bins[0].Time.Before(next.Time); bins = bins[1:] {
				bin := &bins[0]
				hasSamples := !own.Before(bin.Time.Add(-half)) || !next.Disconnected && next.Time.Before(bin.Time.Add(half))
				if !hasSamples && !held.Time.IsZero() {
					bin.Value, bin.Severity, bin.Disconnected = withoutLabel(held.Value), held.Severity, held.Disconnected
				}
			}
		}
		// The bin before them shows the channel's pace.
		err := a.follow(ctx, s.Channel, bins[0].Time.Add(-3*half), pace{}, func(next Sample) error {
			if mendUpTo(next); len(bins) == 0 {
				return errEnough
			}
			if held = next; !next.Disconnected {
				own = next.Time
			}
			return nil
		})
		if err != nil {
			return err
		}
		mendUpTo(Sample{Time: time.Unix(lastSecond+1, 0)})
	}
	return nil
}

// repeatedStretches covers the bins that repeat the one before, as empty ones do, with a few parts
// of bins. Each part costs a request, so those that are nearest to each other are joined.
func repeatedStretches(bins []Sample) (stretches [][]Sample) {
	const mostStretches = 16
	var repeats []int
	for i := 1; i < len(bins); i++ {
		if bins[i].Value.Equal(bins[i-1].Value) {
			repeats = append(repeats, i)
		}
	}
	if repeats == nil {
		return nil
	}
	var cuts []int // places in repeats at which a stretch begins
	distance := func(i int) int { return repeats[i] - repeats[i-1] }
	for i := 1; i < len(repeats); i++ {
		if distance(i) > 1 {
			cuts = append(cuts, i)
		}
	}
	slices.SortStableFunc(cuts, func(a, b int) int { return cmp.Compare(distance(b), distance(a)) })
	cuts = cuts[:min(len(cuts), mostStretches-1)]
	slices.Sort(cuts)
	start := 0
	for _, end := range append(cuts, len(repeats)) {
		stretches, start = append(stretches, bins[repeats[start]:repeats[end-1]+1]), end
	}
	return stretches
}
