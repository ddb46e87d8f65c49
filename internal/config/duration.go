package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Duration is written as a string such as "2s" or "1h30m", or as a number of seconds.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = ParseDuration(string(text))
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// ParseDuration reads a Duration's text, which may not be negative.
func ParseDuration(text string) (time.Duration, error) {
	spelled := strings.ToLower(strings.NewReplacer(" ", "", "_", "").Replace(text))
	if seconds, err := strconv.ParseFloat(spelled, 64); err == nil {
		spelled = strconv.FormatFloat(seconds, 'f', -1, 64) + "s"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 {
		return 0, fmt.Errorf(`%q is not a duration: write seconds, or text such as "500ms", "2s", "30m" or "8h"`, text)
	}
	return d, nil
}
