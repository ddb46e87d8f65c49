package history

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"tandem/internal/fault"
)

// BadTime is the fault of a time that cannot be read, or can be read in two ways.
var BadTime = fault.Define("history.bad_time", fault.Invalid,
	`Write a span such as "8h" or "2 days ago", "yesterday 14:00", or a date such as "2026-03-01 14:00".`)

// ParseTime reads a moment as a person types it:
//
//	now, today, yesterday         the last two are midnight, unless a clock follows
//	8h, -90m, 2 days ago, last hour   that long before now; a day is 24 hours
//	14:30                         the latest such time
//	2026-03-01, 1 Mar 2026 14:30, 01.03.2026, 2026-03-01T14:30:00Z, 1772375400
//
// A time with no zone is in now's. It refuses what could mean two moments:
// 01/02/2026, months and years as spans, and an hour that the clocks repeat.
func ParseTime(text string, now time.Time) (time.Time, error) {
	plain := strings.ToLower(strings.Join(strings.Fields(text), " "))
	plain = strings.TrimPrefix(plain, "since ")
	if plain == "now" {
		return now, nil
	}
	if t, ok := epochTime(plain); ok {
		return t.In(now.Location()), nil
	}
	if span, ok := spanOf(plain); ok {
		return now.Add(-span), nil
	}
	s, ok := findStamp(plain, alone())
	if !ok {
		s, ok = recentStamp(plain, now)
	}
	if !ok {
		return time.Time{}, BadTime.New("%.60q is not a time", text)
	}
	t, err := s.time(now, unknownOrder)
	if err != nil {
		return time.Time{}, BadTime.New("%q %w", text, err)
	}
	for _, shift := range []time.Duration{-time.Hour, time.Hour} {
		if t.Add(shift).Format(time.DateTime) == t.Format(time.DateTime) {
			return time.Time{}, BadTime.New("%q comes twice, because the clocks go back; add its offset, such as %s", text, t.Format("-07:00"))
		}
	}
	return t, nil
}

// recentStamp reads "today" or "yesterday", a clock, or both.
func recentStamp(plain string, now time.Time) (s stamp, ok bool) {
	day, rest, _ := strings.Cut(plain, " ")
	named := day == "today" || day == "yesterday"
	if !named {
		rest = plain
	}
	if s, ok = findStamp(strings.TrimPrefix(rest, "at "), clockOnly()); !ok && (!named || rest != "") {
		return s, false
	}
	if s.zone != nil {
		now = now.In(s.zone)
	}
	if day == "yesterday" || !named && s.hour*3600+s.minute*60+s.second > now.Hour()*3600+now.Minute()*60+now.Second() {
		now = now.AddDate(0, 0, -1)
	}
	s.year, s.month, s.day = now.Year(), int(now.Month()), now.Day()
	return s, true
}

var spanPart = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d+(?:\.\d+)? ?|an? )(seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d|weeks?|w) ?`)
})

func spanOf(plain string) (span time.Duration, ok bool) {
	const longest = 200 * 365 * 24 * 3600 // seconds; a Duration holds more
	rest := strings.TrimSuffix(plain, " ago")
	for _, lead := range []string{"now", "-", "the ", "last ", "past "} {
		rest = strings.TrimPrefix(rest, lead)
	}
	if rest == "minute" || rest == "hour" || rest == "day" || rest == "week" {
		rest = "1" + rest
	}
	seconds := 0.0
	for ; rest != ""; ok = true {
		part := spanPart().FindStringSubmatch(rest)
		if part == nil {
			return 0, false
		}
		count := 1.0
		if part[1][0] != 'a' {
			count, _ = strconv.ParseFloat(strings.TrimSpace(part[1]), 64) // too many digits give +Inf, which is too long
		}
		seconds += count * [...]float64{1, 60, 3600, 86400, 7 * 86400}[strings.IndexByte("smhdw", part[2][0])]
		rest = rest[len(part[0]):]
	}
	return time.Duration(seconds * float64(time.Second)), ok && seconds <= longest
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
