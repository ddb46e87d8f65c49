package memory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/machine/history"
	"tandem/internal/run"
)

const (
	logOrigin = "log "     // then a logbook's key and a day
	logStamps = "logbook " // then its key and what is noted
	day       = 24 * time.Hour

	// A service is asked for its last recentDays at every search, and for all of its entries once a day.
	recentDays   = 2
	recentWithin = 5 * time.Second
	// pagesWithin is how long one search goes on asking for older entries. The next takes up where it stopped.
	pagesWithin = 20 * time.Second
)

// A logbook is one that is being indexed. Its entries are replaced a day at a time.
type logbook struct {
	history.Logbook
	key string // differs if the name is given to another address
	x   *index
}

func (m *Memory) updateLogbooks(ctx context.Context, x *index) (warnings []string) {
	gone := x.stamps(logStamps)
	for _, source := range m.logs.Logbooks() {
		book := logbook{source, fmt.Sprintf("%.8x ", sha256.Sum256([]byte(source.Name+" "+source.Address))), x}
		maps.DeleteFunc(gone, func(name, _ string) bool { return strings.HasPrefix(name, book.key) })
		update := book.updateService
		if !source.Service {
			update = book.updateFiles
		}
		if err := update(ctx); err != nil {
			warnings = append(warnings, fmt.Sprintf("Entries of %s may be missing or out of date: %v.", source.Name, err))
		}
	}
	for name := range gone {
		key, _, _ := strings.Cut(name, " ")
		x.drop(logOrigin+key, x.stamps(logOrigin+key))
	}
	x.drop(logStamps, gone)
	return warnings
}

func (b logbook) updateFiles(ctx context.Context) error {
	var stamps []string
	for _, file := range b.Files() {
		stamps = append(stamps, stampOf(file))
	}
	stamp := strings.Join(stamps, ",")
	if stamp != "" && stamp == b.x.stamp(logStamps+b.key+"files") {
		return nil
	}
	entries, _, err := b.Entries(ctx, time.Time{}, time.Time{})
	if err != nil || slices.Contains(stamps, "") {
		stamp = ""
	}
	b.x.setStamp(logStamps+b.key+"files", stamp)
	b.replaceDays(entries, time.Time{}, time.Time{})
	return err
}

func (b logbook) noted(what string) time.Time {
	seconds, err := strconv.ParseInt(b.x.stamp(logStamps+b.key+what), 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

func (b logbook) note(what string, t time.Time) {
	b.x.setStamp(logStamps+b.key+what, strconv.FormatInt(t.Unix(), 10))
}

// updateService reads the recent days, and goes on with the walk through older ones if that is due.
func (b logbook) updateService(ctx context.Context) error {
	began := time.Now()
	recent := began.Truncate(day).Add(-(recentDays - 1) * day)
	soon, cancel := context.WithTimeout(ctx, recentWithin)
	defer cancel()
	if _, err := b.page(soon, recent, time.Time{}); err != nil {
		return err
	}
	if began.Sub(b.noted("walked")).Abs() > day {
		b.note("walked", began)
		b.note("reached", recent)
	}
	for reached := b.noted("reached"); !reached.IsZero(); {
		if time.Since(began) > pagesWithin {
			return fmt.Errorf("those before %s are still being read, so search again", reached.Format(time.DateOnly))
		}
		var err error
		b.x.flush()
		if reached, err = b.page(ctx, time.Time{}, reached); err != nil {
			return err
		}
		b.note("reached", reached)
	}
	return nil
}

// page replaces the whole days that one query gives, from before to on back. It returns the start of the oldest, or zero if there is no more.
func (b logbook) page(ctx context.Context, from, to time.Time) (reached time.Time, err error) {
	last := to
	if !to.IsZero() {
		last = to.Add(-time.Millisecond)
	}
	entries, more, err := b.Entries(ctx, from, last)
	if err != nil {
		return to, err
	}
	if more && len(entries) == 0 {
		return to, fmt.Errorf("it has more entries around %s than it will list", to.Format(time.DateOnly))
	}
	if more {
		from = entries[0].Time.Truncate(day)
		if next := from.Add(day); entries[len(entries)-1].Time.After(next) { // the oldest day may be cut short
			from = next
		}
		reached = from
	}
	b.replaceDays(entries, from, to)
	return reached, nil
}

// replaceDays makes the index hold just these entries for the days from from until to, of which either may be open.
func (b logbook) replaceDays(entries []history.Entry, from, to time.Time) {
	dayOf := func(t time.Time) string { return t.UTC().Format(time.DateOnly) }
	outside := func(date string) bool { return date < dayOf(from) || !to.IsZero() && date >= dayOf(to) }
	days := map[string][]entry{}
	for _, e := range entries {
		title, text, _ := strings.Cut(e.Message, "\n")
		if run.Headline(title) != title {
			text = e.Message
		}
		one := entry{kind: Logbook, source: b.Name, at: e.Time, title: run.Headline(title), text: text}
		if !e.Time.IsZero() {
			one.source += " " + e.Time.UTC().Format(time.RFC3339)
		}
		days[dayOf(e.Time)] = append(days[dayOf(e.Time)], one)
	}
	gone := b.x.stamps(logOrigin + b.key)
	for _, date := range slices.DeleteFunc(slices.Sorted(maps.Keys(days)), outside) {
		hash := sha256.New()
		for i, e := range days[date] {
			if i > 0 && e.source == days[date][i-1].source {
				days[date][i].part = days[date][i-1].part + 1
			}
			fmt.Fprintf(hash, "%s\x00%s\x00%s\x00", e.source, e.title, e.text)
		}
		if stamp := fmt.Sprintf("%.16x", hash.Sum(nil)); stamp != gone[date] {
			b.x.replace(logOrigin+b.key+date, stamp, days[date])
		}
		delete(gone, date)
	}
	maps.DeleteFunc(gone, func(date, _ string) bool { return outside(date) })
	b.x.drop(logOrigin+b.key, gone)
}
