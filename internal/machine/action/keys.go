package action

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/envelope"
	"tandem/internal/machine/measure"
)

// Sampling is the keys that say how a point is read.
type Sampling struct {
	Dwell    envelope.Seconds `json:"dwell,omitempty" edit:"yes"`
	Samples  *int             `json:"samples,omitempty" edit:"yes"`
	Interval envelope.Seconds `json:"interval,omitempty" edit:"yes"`
	Settle   *bool            `json:"settle,omitempty"`
}

func (s Sampling) samples() int { return valueOr(s.Samples, 1) }

func (s Sampling) validate() error {
	if s.samples() < 1 || s.samples() > mostSamples {
		return fmt.Errorf(`"samples" must be from 1 to %d`, mostSamples)
	}
	return cmp.Or(CheckTime("dwell", s.Dwell), CheckTime("interval", s.Interval))
}

// takes is the least time of one point, once its move is made.
func (s Sampling) takes() envelope.Seconds {
	return s.Dwell + s.Interval*envelope.Seconds(s.samples()-1)
}

func (s Sampling) request(names []string) measure.Request {
	return measure.Request{Names: names, Dwell: s.Dwell.Duration(), Samples: s.samples(), Interval: s.Interval.Duration(), Settle: valueOr(s.Settle, true)}
}

// describe lists the keys that differ from their defaults, in words.
func (s Sampling) describe() (parts []string) {
	if s.Dwell > 0 {
		parts = append(parts, "dwell "+s.Dwell.String())
	}
	if s.samples() > 1 {
		parts = append(parts, fmt.Sprintf("%d samples a point", s.samples()))
	}
	if !valueOr(s.Settle, true) {
		parts = append(parts, "without waiting for the readings to follow")
	}
	return parts
}

// CheckTime refuses a time that is negative or absurdly long.
func CheckTime(key string, s envelope.Seconds) error {
	if s >= 0 && s <= mostSeconds {
		return nil
	}
	return fmt.Errorf("%q must be from 0 seconds to 7 days", key)
}

// CheckName refuses a pattern where one channel is needed. Brackets may be part of a name, so only * and ? count.
func CheckName(key, name, instead string) error {
	if strings.ContainsAny(name, "*?") {
		return fmt.Errorf("%q is the pattern %s, where one channel is needed%s", key, name, instead)
	}
	return nil
}

// subjects are the channels that a write, a scan or a cycle applies to, one after another.
func subjects(one string, each []string) []string {
	if one != "" {
		return []string{one}
	}
	return each
}

func checkSubjects(action, one string, each []string) error {
	if (one == "") == (len(each) == 0) {
		return errors.New("a " + action + ` needs either "channel" or "for_each"`)
	}
	return CheckName("channel", one, `; "for_each" takes a pattern`)
}

func describeSubjects(one string, each []string) string {
	switch {
	case one != "":
		return one
	case len(each) == 1 && channel.IsPattern(each[0]):
		return "each of " + each[0]
	case len(each) == 1:
		return each[0]
	}
	return fmt.Sprintf("each of %d channels", len(each))
}

func valueOr[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}
