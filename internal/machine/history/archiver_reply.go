package history

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"tandem/internal/machine/channel"
)

// An event is a sample as the archiver sends it.
type event struct {
	Secs, Nanos int64
	Severity    int
	Val         any
	Fields      map[string]any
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

// A reply reads what getData.json sends, and hands each sample to visit, oldest first.
// Where an outage began it adds a Disconnected one.
type reply struct {
	binned bool
	visit  func(Sample) error

	units     string
	labels    []string
	last      Sample
	lostSince time.Time // of a channel that the archiver still lacks
	pace      pace
}

// A pace sums up the pauses between a channel's samples, outages aside.
type pace struct {
	pauses  int
	longest time.Duration
}

func (p pace) brokenBy(silence time.Duration) bool { return p.pauses >= 3 && silence/10 > p.longest }

// decode reads [{"meta": {...}, "data": [event, ...]}] one event at a time.
func (r *reply) decode(d *json.Decoder) error {
	readField := func() error {
		key, err := d.Token()
		if err != nil {
			return err
		}
		if key == "data" {
			return eachIn(d, '[', func() error { return r.readEvent(d) })
		}
		var other any
		err = d.Decode(&other)
		if meta, ok := other.(map[string]any); ok && key == "meta" {
			r.readMeta(meta)
		}
		return err
	}
	if err := eachIn(d, '[', func() error { return eachIn(d, '{', readField) }); err != nil {
		return err
	}
	if r.binned || r.lostSince.IsZero() || !r.lostSince.After(r.last.Time.Add(-time.Second)) {
		return nil
	}
	return r.visit(r.outageFrom(r.lostSince))
}

func (r *reply) readMeta(meta map[string]any) {
	if units, ok := meta["EGU"].(string); ok {
		r.units = units
	}
	if !r.binned { // the mean of states is no state
		r.labels = labelsOf(meta)
	}
	r.lostSince, _ = lostAt(meta)
}

func (r *reply) readEvent(d *json.Decoder) error {
	var e event
	if err := d.Decode(&e); err != nil {
		return err
	}
	if e.Secs < 0 || e.Secs > lastSecond || e.Nanos < 0 || e.Nanos >= 1e9 {
		return fmt.Errorf("it has a sample at %d s and %d ns, which is no time", e.Secs, e.Nanos)
	}
	sample := e.sample(r.labels)
	if outage, found := r.outageBefore(sample, e.Fields); found {
		if err := r.visit(outage); err != nil {
			return err
		}
	} else if !r.last.Time.IsZero() {
		r.pace = pace{r.pace.pauses + 1, max(r.pace.longest, sample.Time.Sub(r.last.Time))}
	}
	r.last = sample
	return r.visit(sample)
}

// outageBefore reads the mark that the archiver puts on the first sample after it has regained a channel.
func (r *reply) outageBefore(sample Sample, fields map[string]any) (outage Sample, found bool) {
	lost, marked := lostAt(fields)
	if !marked {
		return outage, false
	}
	// After its own restart the archiver gives no time, and marks a channel's next change, however much later
	// that is. So the silence before is an outage only for a channel that had never been silent for nearly as long.
	if lost.IsZero() && (r.last.Time.IsZero() || !r.pace.brokenBy(sample.Time.Sub(r.last.Time))) {
		return outage, false
	}
	outage = r.outageFrom(lost)
	return outage, outage.Time.Before(sample.Time)
}

// outageFrom allows for lost being in whole seconds, and on another clock than the samples.
func (r *reply) outageFrom(lost time.Time) Sample {
	return Sample{Time: latest(lost, r.last.Time), Severity: channel.Invalid, Disconnected: true}
}

const lastSecond = 1e11 // since 1970, of a time that can be written as JSON

// lostAt is when the archiver lost a channel, or zero if the fields mark a loss and give it no time.
func lostAt(fields map[string]any) (lost time.Time, marked bool) {
	field, marked := fields["cnxlostepsecs"]
	if !marked {
		return lost, false
	}
	if seconds, err := strconv.ParseInt(fmt.Sprint(field), 10, 64); err == nil && seconds > 0 && seconds <= lastSecond {
		lost = time.Unix(seconds, 0)
	}
	return lost, true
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
