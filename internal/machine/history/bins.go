package history

import (
	"time"

	"tandem/internal/machine/channel"
)

// Binned gives a series of numbers as the archiver would in bins of whole seconds: each sample is the mean
// of a bin over time, and is stamped with its middle. INVALID samples count only in a bin that has no others.
// A series of anything but numbers is returned as it is.
func (s Series) Binned(bin time.Duration) (Series, error) {
	if len(s.Samples) == 0 || s.Samples[0].Value.Kind != channel.KindNumber {
		return s, nil
	}
	now := time.Now()
	first, _ := s.held(0, now)
	if min(s.To.Sub(first), now.Sub(first))/bin > MostValues {
		return s, TooMuch.New("%s has more than %d bins in that time", s.Channel, MostValues)
	}
	binned := s
	binned.BinSeconds, binned.Samples = int(bin/time.Second), []Sample{}
	var weight float64 // of the latest bin, in seconds
	for i, sample := range s.Samples {
		start, length := s.held(i, now)
		for end := start.Add(length); start.Before(end); start = start.Truncate(bin).Add(bin) {
			middle := start.Truncate(bin).Add(bin / 2)
			if n := len(binned.Samples); n == 0 || !binned.Samples[n-1].Time.Equal(middle) {
				binned.Samples, weight = append(binned.Samples, Sample{Time: middle, Value: sample.Value, Severity: sample.Severity}), 0
			}
			if sample.Severity == channel.Invalid {
				continue
			}
			mean := &binned.Samples[len(binned.Samples)-1]
			if weight == 0 {
				mean.Value, mean.Severity = sample.Value, sample.Severity
			} else if sample.Severity != channel.NoAlarm && mean.Severity != channel.Major {
				mean.Severity = sample.Severity
			}
			held := min(end.Sub(start), middle.Add(bin/2).Sub(start)).Seconds()
			weight += held
			mean.Value.Number += (sample.Value.Number - mean.Value.Number) * held / weight
		}
	}
	return binned, nil
}
