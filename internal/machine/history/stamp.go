package history

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A stamp is a date and time as written, before it is known to exist.
type stamp struct {
	year, month, day     int // year is 0 if it was left out
	hour, minute, second int
	nanos                int
	zone                 *time.Location // nil if none was given
	slashed              bool           // day and month could be either way round
	start, end           int            // in the text
}

// An order says how to read a date such as 01/02/2026.
type order int

const (
	unknownOrder order = iota
	dayFirst
	monthFirst
)

var (
	errAmbiguous  = errors.New("could be day first or month first; write it as YYYY-MM-DD")
	errNoSuchTime = errors.New("is not a date and time that exists")
)

const (
	monthNames = "jan feb mar apr may jun jul aug sep oct nov dec"
	monthName  = `(?P<name>jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?`
	weekday    = `(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?`
	clock      = `(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9})\d*)?)?` +
		`(?: ?(?P<half>am|pm)\b)?(?: ?(?P<zone>z|utc|gmt)\b)?(?: ?(?P<offset>[+-](?:0\d|1[0-4]):?[0-5]\d)\b|(?P<offset>[+-](?:0\d|1[0-4]))\b)?`
)

// spellings are the ways to write a date. Each has %s where its clock goes.
var spellings = []string{
	`(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)%s`,
	weekday + monthName + ` +(?P<day>\d\d?)%s(?: [a-z]{3,4})? (?P<year>(?:19|20)\d\d)\b`,
	weekday + monthName + ` +(?P<day>\d\d?)(?:st|nd|rd|th)?(?:,? (?P<year>\d{4}))?%s`,
	weekday + `(?P<day>\d\d?)(?:st|nd|rd|th)?[-/ ]` + monthName + `(?:[-/ ](?P<year>\d{4}))?%s`,
	`(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})%s`,
	`(?P<day>\d\d?)(?P<slashed>[-/])(?P<month>\d\d?)[-/](?P<year>\d{4})%s`,
}

func compileSpellings(before, clock, after string) (all []*regexp.Regexp) {
	for _, spelling := range spellings {
		all = append(all, regexp.MustCompile(`(?i)^`+before+`(`+strings.Replace(spelling, "%s", clock, 1)+`)`+after))
	}
	return all
}

const dateToClock = `(?:[T_:]|,? +(?:at )?)`

var (
	// inLine finds a stamp that has a clock, after at most three words such as a host and a level.
	inLine = sync.OnceValue(func() []*regexp.Regexp { return compileSpellings(`(?:\S+\s+){0,3}?[\[(<]?`, dateToClock+clock, ``) })
	// alone matches a text that is a date and nothing else, with or without a clock.
	alone     = sync.OnceValue(func() []*regexp.Regexp { return compileSpellings(``, `(?:`+dateToClock+clock+`)?`, `$`) })
	clockOnly = sync.OnceValue(func() []*regexp.Regexp { return []*regexp.Regexp{regexp.MustCompile(`(?i)^(` + clock + `)$`)} })
)

// findStamp returns the stamp that begins earliest in text.
func findStamp(text string, expressions []*regexp.Regexp) (first stamp, found bool) {
	for _, expression := range expressions {
		if at := expression.FindStringSubmatchIndex(text); at != nil && (!found || at[2] < first.start) {
			if first, found = stampOf(text, expression.SubexpNames(), at), true; first.start <= 1 {
				break
			}
		}
	}
	return first, found
}

func stampOf(text string, names []string, at []int) stamp {
	s := stamp{start: at[2], end: at[3]}
	for i, name := range names {
		if name == "" || at[2*i] < 0 {
			continue
		}
		part := strings.ToLower(text[at[2*i]:at[2*i+1]])
		n := digits(part)
		switch name {
		case "year":
			s.year = n
		case "month":
			s.month = n
		case "name":
			s.month = strings.Index(monthNames, part)/4 + 1
		case "day":
			s.day = n
		case "slashed":
			s.slashed = true
		case "hour":
			s.hour = n
		case "minute":
			s.minute = n
		case "second":
			s.second = n
		case "fraction":
			s.nanos = digits((part + "00000000")[:9])
		case "half":
			if s.hour == 12 {
				s.hour = 0
			}
			if part == "pm" {
				s.hour += 12
			}
		case "zone":
			s.zone = time.UTC
		case "offset":
			hhmm := digits((strings.ReplaceAll(part, ":", "") + "00")[:5])
			s.zone = time.FixedZone("", hhmm/100*3600+hhmm%100*60)
		}
	}
	return s
}

// digits is 0 for a part that is a word.
func digits(text string) int {
	if text[0] > '9' {
		return 0
	}
	n, _ := strconv.Atoi(text)
	return n
}

// order is the only one that the stamp can be in, if there is one.
func (s stamp) order() order {
	switch {
	case s.slashed && s.day > 12:
		return dayFirst
	case s.slashed && s.month > 12:
		return monthFirst
	}
	return unknownOrder
}

// time places the stamp. With no zone it is in now's, and with no year it is the latest before tomorrow.
func (s stamp) time(now time.Time, assumed order) (time.Time, error) {
	if s.slashed && s.day != s.month {
		if s.order() == unknownOrder && assumed == unknownOrder {
			return time.Time{}, errAmbiguous
		}
		if s.order() == monthFirst || s.order() == unknownOrder && assumed == monthFirst {
			s.day, s.month = s.month, s.day
		}
	}
	if s.zone == nil {
		s.zone = now.Location()
	}
	in := func(year int) time.Time {
		return time.Date(year, time.Month(s.month), s.day, s.hour, s.minute, s.second, s.nanos, s.zone)
	}
	if s.year == 0 {
		if s.year = now.Year(); in(s.year).After(now.AddDate(0, 0, 1)) {
			s.year--
		}
	}
	t := in(s.year)
	if t.Day() != s.day || int(t.Month()) != s.month || t.Hour() != s.hour || t.Minute() != s.minute || s.second > 59 {
		return time.Time{}, errNoSuchTime
	}
	return t, nil
}

// epochTime reads seconds since 1970, or a thousandth, millionth or billionth of that unit.
// Numbers too small to be a time after 1973 are not times.
func epochTime(text string) (time.Time, bool) {
	whole, fraction, _ := strings.Cut(text, ".")
	if strings.Trim(whole+fraction, "0123456789") != "" || len(whole) < 9 || len(whole) > 19 || len(whole)%3 == 2 {
		return time.Time{}, false
	}
	cut := len(whole) - (len(whole)-9)/3*3
	seconds, err := strconv.ParseInt(whole[:cut], 10, 64)
	return time.Unix(seconds, int64(digits((whole[cut:] + fraction + "000000000")[:9]))), err == nil && seconds >= 1e8
}
