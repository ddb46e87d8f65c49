package history

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tandem/internal/fault"
	"tandem/internal/machine/channel"
)

// Faults of the archiver.
var (
	NotArchived = fault.Define("history.not_archived", fault.NotFound, "Check the name with `tandem find`, and that the archiver records it.")
	TooMuch     = fault.Define("history.too_much", fault.Invalid, "Ask for a shorter time, or for bins.")
)

// MostValues is the most that one Series holds, counting each item of an array.
const MostValues = 1_000_000

// MostValuesInAll is the most that the series of one Span hold together.
const MostValuesInAll = 20 * MostValues

// TooMuchInAll is the fault of a Span that passes MostValuesInAll.
func TooMuchInAll() error {
	return TooMuch.New("those channels have more than %d values in that time", MostValuesInAll)
}

const largestSeries = 512 << 20 // bytes

// Archiver is an EPICS Archiver Appliance. It takes names without a scheme.
type Archiver struct {
	URL string // http://host:17668, or with the service's path, as in http://host:17668/retrieval
}

// ReadAll reads each of a span's channels. One that the archiver does not know, or refuses,
// has no samples and carries its own Err. Only if that is true of all does the call fail.
func (a Archiver) ReadAll(ctx context.Context, span Span) ([]Series, error) {
	var all []Series
	failures, values := 0, 0
	for _, name := range span.Channels {
		series, err := a.Read(ctx, name, span.From, span.To, time.Duration(span.Bin*float64(time.Second)))
		if err != nil && !concernsOneChannel(err) {
			return nil, err
		}
		if err != nil {
			series = Series{Channel: name, From: span.From, To: span.To, Samples: []Sample{}, Err: fault.From(err)}
			failures++
		}
		for _, sample := range series.Samples {
			values += sample.items()
		}
		if values > MostValuesInAll {
			return nil, TooMuchInAll()
		}
		all = append(all, series)
	}
	if failures > 0 && failures == len(all) {
		return nil, all[0].Err
	}
	return all, nil
}

func concernsOneChannel(err error) bool {
	_, refused := errors.AsType[*refusal](err)
	return refused || errors.Is(err, NotArchived) || errors.Is(err, channel.BadName)
}

// Read returns a channel's samples from from to to. The archiver usually puts the last
// one before from in front: it is the value that the channel had when the time began.
// With a bin, which is rounded up to whole seconds, each sample is the mean of a bin.
// Where the archiver had lost the channel there is a Disconnected sample.
// More than MostValues is a TooMuch fault, given as soon as the reply passes it.
func (a Archiver) Read(ctx context.Context, name string, from, to time.Time, bin time.Duration) (Series, error) {
	switch {
	case from.After(to):
		return Series{}, backwards(from, to)
	case bin < 0:
		return Series{}, BadQuery.New("a bin cannot be negative")
	}
	series := Series{Channel: name, From: from, To: to, BinSeconds: int(math.Ceil(bin.Seconds())), Samples: []Sample{}}
	values := 0
	reply := &reply{binned: bin > 0, visit: func(sample Sample) error {
		if values += sample.items(); values > MostValues {
			return TooMuch.New("%s has more than %d values in that time", name, MostValues)
		}
		if len(series.Samples) == 1 && series.Samples[0].Disconnected && !sample.Time.After(from) {
			series.Samples = series.Samples[:0] // that outage was over when the time began
		}
		if !sample.Disconnected || sample.Time.Before(to) {
			series.Samples = append(series.Samples, sample)
		}
		return nil
	}}
	if err := a.get(ctx, name, series.BinSeconds, from, to, reply); err != nil {
		return Series{}, err
	}
	series.Units = reply.units
	var err error
	if bin > 0 {
		err = a.mendEmptyBins(ctx, &series)
	} else {
		err = a.findLastOutage(ctx, &series, reply.pace)
	}
	if err != nil {
		return Series{}, err
	}
	return series, nil
}

// errEnough is how a visitor ends a reply early.
var errEnough = errors.New("the rest of the reply is not needed")

// get asks for a channel's samples, or for the means of bins if binSeconds is not 0.
func (a Archiver) get(ctx context.Context, name string, binSeconds int, from, to time.Time, into *reply) error {
	if name == "" || strings.ContainsAny(name, "(),") { // the server would read them as an operator
		return channel.BadName.New("the archiver cannot be asked for %q", name)
	}
	query := url.Values{"pv": {name}, "from": {archiverTime(from)}, "to": {archiverTime(to)}}
	if binSeconds > 0 {
		query.Set("pv", fmt.Sprintf("mean_%d(%s)", binSeconds, name))
	}
	request, err := newRequest(ctx, http.MethodGet, a.URL, "retrieval", "data/getData.json", query, nil)
	if err != nil {
		return err
	}
	err = exchange(request, func(body io.Reader) error { return into.decode(lenientDecoder(body, largestSeries)) })
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusNotFound {
		return NotArchived.New("the archiver at %s does not know %s", request.URL.Host+request.URL.Path, name)
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// At returns each channel's last archived value at a time, in order. One that has none carries
// its own Err. An enum is its index, and Time is when the value was taken, which may be long before.
func (a Archiver) At(ctx context.Context, names []string, at time.Time) ([]channel.Reading, error) {
	if at.After(time.Now()) {
		return nil, BadQuery.New("%s is in the future", at.Format(time.RFC3339))
	}
	events, err := a.eventsAt(ctx, names, at)
	if err != nil {
		return nil, err
	}
	readings := make([]channel.Reading, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i, name := range names {
		group.Go(func() (err error) {
			e, answered := events[name]
			s := e.sample(nil)
			if !answered {
				s, err = a.lastSample(ctx, name, at)
			}
			readings[i] = channel.Reading{Channel: name, Value: s.Value, Severity: s.Severity, Time: s.Time}
			if s.Value.IsZero() || s.Time.After(at) {
				readings[i] = channel.Failure(name, NotArchived.New("the archiver has no value of %s at %s", name, at.Format(time.RFC3339)))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return readings, nil
}

func (a Archiver) eventsAt(ctx context.Context, names []string, at time.Time) (events map[string]event, err error) {
	list, err := json.Marshal(append([]string{}, names...))
	if err != nil {
		return nil, err
	}
	// By default the server looks back about a month. It can subtract days from a time, but not months or years.
	daysSince1990 := max(1, int(at.Sub(time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC)).Hours()/24))
	query := url.Values{"at": {archiverTime(at)}, "searchPeriod": {fmt.Sprintf("P%dD", daysSince1990)}}
	request, err := newRequest(ctx, http.MethodPost, a.URL, "retrieval", "data/getDataAtTime", query, bytes.NewReader(list))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json") // the server compares it whole, so it has no charset
	err = exchange(request, func(body io.Reader) error { return lenientDecoder(body, largestReply).Decode(&events) })
	return events, err
}

// lastSample asks for one channel that getDataAtTime left out. That call answers for an alias under the
// record's name, passes over an appliance that fails, and knows searchPeriod only since 2024.
func (a Archiver) lastSample(ctx context.Context, name string, at time.Time) (last Sample, err error) {
	err = a.get(ctx, name, 0, at.Add(-time.Second), at, &reply{visit: func(s Sample) error {
		if s.Time.After(at) {
			return errEnough
		}
		last = s
		return nil
	}})
	if errors.Is(err, NotArchived) || errors.Is(err, channel.BadName) {
		return Sample{}, nil
	}
	last.Value = withoutLabel(last.Value)
	return last, err
}

// withoutLabel turns an enum into its index.
func withoutLabel(v channel.Value) channel.Value {
	if v.Kind == channel.KindEnum {
		return channel.Number(v.Number)
	}
	return v
}

func archiverTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
