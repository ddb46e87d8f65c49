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
	"strconv"
	"strings"
	"time"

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

const largestSeries = 512 << 20 // bytes

// Archiver is an EPICS Archiver Appliance. It takes names without a scheme.
type Archiver struct {
	URL string // http://host:17668, or with the service's path, as in http://host:17668/retrieval
}

// Read returns a channel's samples from from to to. The archiver usually puts the last
// one before from in front: it is the value that the channel had when the time began.
// With a bin, which is rounded up to whole seconds, each sample is the mean of a bin.
// More than MostValues is a TooMuch fault, given as soon as the reply passes it.
func (a Archiver) Read(ctx context.Context, name string, from, to time.Time, bin time.Duration) (Series, error) {
	switch {
	case name == "" || strings.ContainsAny(name, "(),"): // the server would read them as an operator
		return Series{}, channel.BadName.New("the archiver cannot be asked for %q", name)
	case from.After(to):
		return Series{}, backwards(from, to)
	case bin < 0:
		return Series{}, BadQuery.New("a bin cannot be negative")
	}
	series, pv := Series{Channel: name, From: from, To: to, Samples: []Sample{}}, name
	if bin > 0 {
		series.BinSeconds = int(math.Ceil(bin.Seconds()))
		pv = fmt.Sprintf("mean_%d(%s)", series.BinSeconds, name)
	}
	query := url.Values{"pv": {pv}, "from": {archiverTime(from)}, "to": {archiverTime(to)}}
	request, err := newRequest(ctx, http.MethodGet, a.URL, "retrieval", "data/getData.json", query, nil)
	if err == nil {
		err = exchange(request, func(body io.Reader) error { return series.decode(lenientDecoder(body, largestSeries)) })
	}
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusNotFound {
		return Series{}, NotArchived.New("the archiver at %s does not know %s", request.URL.Host+request.URL.Path, name)
	}
	if err != nil {
		return Series{}, err
	}
	return series, nil
}

// At returns each channel's last archived value at a time, in order. One that has none carries
// its own Err. An enum is its index, and Time is when the value was taken, which may be long before.
func (a Archiver) At(ctx context.Context, names []string, at time.Time) ([]channel.Reading, error) {
	if at.After(time.Now()) {
		return nil, BadQuery.New("%s is in the future", at.Format(time.RFC3339))
	}
	list, err := json.Marshal(append([]string{}, names...))
	if err != nil {
		return nil, err
	}
	request, err := newRequest(ctx, http.MethodPost, a.URL, "retrieval", "data/getDataAtTime", url.Values{"at": {archiverTime(at)}}, bytes.NewReader(list))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json") // the server compares it whole, so it has no charset
	var events map[string]event
	if err := exchange(request, func(body io.Reader) error { return lenientDecoder(body, largestReply).Decode(&events) }); err != nil {
		return nil, err
	}
	readings := make([]channel.Reading, len(names))
	for i, name := range names {
		s := events[name].sample(nil)
		readings[i] = channel.Reading{Channel: name, Value: s.Value, Severity: s.Severity, Time: s.Time}
		if s.Value.IsZero() || s.Time.After(at) {
			readings[i] = channel.Failure(name, NotArchived.New("the archiver has no value of %s at %s", name, at.Format(time.RFC3339)))
		}
	}
	return readings, nil
}

func archiverTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// An event is a sample as the archiver sends it.
type event struct {
	Secs, Nanos int64
	Severity    int
	Val         any
}

func (e event) sample(labels []string) Sample {
	s := Sample{Time: time.Unix(e.Secs, e.Nanos), Severity: channel.Invalid}
	s.Value, _ = channel.ValueOf(withFloats(e.Val)) // a structure has no Value, like a sample with no val
	if known := []channel.Severity{channel.NoAlarm, channel.Minor, channel.Major}; !s.Value.IsZero() && e.Severity >= 0 && e.Severity < len(known) {
		s.Severity = known[e.Severity]
	}
	if x := s.Value.Number; s.Value.Kind == channel.KindNumber && x == math.Trunc(x) && x >= 0 && x < float64(len(labels)) {
		s.Value = channel.Enum(int(x), labels)
	}
	return s
}

// decode reads [{"meta": {...}, "data": [event, ...]}] one event at a time.
func (s *Series) decode(d *json.Decoder) error {
	var labels []string
	values := 0
	readEvent := func() error {
		var e event
		if err := d.Decode(&e); err != nil {
			return err
		}
		if e.Secs < 0 || e.Secs > 1e11 || e.Nanos < 0 || e.Nanos >= 1e9 {
			return fmt.Errorf("it has a sample at %d s and %d ns, which is no time", e.Secs, e.Nanos)
		}
		sample := e.sample(labels)
		if values += max(1, len(sample.Value.Numbers)+len(sample.Value.Texts)); values > MostValues {
			return TooMuch.New("%s has more than %d values in that time", s.Channel, MostValues)
		}
		s.Samples = append(s.Samples, sample)
		return nil
	}
	readField := func() error {
		key, err := d.Token()
		if err != nil {
			return err
		}
		if key == "data" {
			return eachIn(d, '[', readEvent)
		}
		var other any
		err = d.Decode(&other)
		if meta, ok := other.(map[string]any); ok && key == "meta" {
			s.Units, _ = meta["EGU"].(string)
			if s.BinSeconds == 0 { // the mean of states is no state
				labels = labelsOf(meta)
			}
		}
		return err
	}
	return eachIn(d, '[', func() error { return eachIn(d, '{', readField) })
}

// eachIn calls read until the array or object that comes next has ended.
func eachIn(d *json.Decoder, opening json.Delim, read func() error) error {
	token, err := d.Token()
	if err == nil && token != opening {
		err = fmt.Errorf("it has %.20v where %v should be", token, opening)
	}
	for err == nil && d.More() {
		err = read()
	}
	if err == nil {
		_, err = d.Token()
	}
	return err
}

func labelsOf(meta map[string]any) (labels []string) {
	const mostStates = 16 // of an EPICS enum
	for i := range mostStates {
		if label, ok := meta["ENUM_"+strconv.Itoa(i)].(string); ok {
			labels = append(append(labels, make([]string, i-len(labels))...), label)
		}
	}
	return labels
}
