package changes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tandem/internal/gate"
	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
	"tandem/internal/machine/writer"
	"tandem/internal/run"
	"tandem/internal/store"
)

const (
	// mostWrites bounds the writes that one Change lists.
	mostWrites = 5
	// clockSlack allows for caPutLog's whole seconds, and for an IOC's clock.
	clockSlack = 2 * time.Second
)

// A Write is a change that is on record: a run's, from start to end, or a put that caPutLog logged.
type Write struct {
	Time time.Time     `json:"time"`
	By   string        `json:"by"`
	Run  string        `json:"run,omitempty"`
	From channel.Value `json:"from"`
	To   channel.Value `json:"to" doc:"Null if the run could not tell, or has not ended."`
}

// An ownWrite is what one run did to one channel.
type ownWrite struct {
	Write
	began time.Time
}

func (w ownWrite) moved() bool { return !w.To.Equal(w.From) }

// made reports whether a logged put can be one of this run's own.
func (w ownWrite) made(put Write, now channel.Value) bool {
	during := !put.Time.Before(w.began.Add(-clockSlack)) && !put.Time.After(w.Time.Add(clockSlack))
	return during && (logsAs(w.To, put.To) || !logsAs(now, put.To))
}

// ownWrites holds Tandem's writes, oldest first, under each channel's ID and under the Key of the name that the run used.
type ownWrites map[string][]ownWrite

func (o ownWrites) of(id string) []ownWrite { return o[id] }

// ownWrites reads the audit log, which outlasts pruning, and the journals of the runs that have not lived to end there.
func (m *Machine) ownWrites(ctx context.Context, since time.Time) (ownWrites, error) {
	from, own := m.DB.Read(ctx), ownWrites{}
	add := func(e writer.Entry, w ownWrite) {
		w.From, w.To = e.Old, e.Last
		for _, id := range channel.Distinct([]string{e.ID, Key(e.Channel, m.System)}) {
			own[id] = append(own[id], w)
		}
	}
	ended, err := gate.Entries(from, gate.AuditFilter{Action: "plan.ended", Since: since, Oldest: true})
	if err != nil {
		return nil, err
	}
	audited := map[string]bool{}
	for _, entry := range ended {
		var detail struct{ Channels []writer.Entry }
		if entry.Damaged != "" || json.Unmarshal(entry.Detail, &detail) != nil {
			continue
		}
		w := ownWrite{Write: Write{Time: entry.Time, By: entry.Operator, Run: entry.Run}}
		if w.began, err = firstWrite(from, entry.Run, entry.Time); err != nil {
			return nil, err
		}
		audited[entry.Run] = true
		for _, e := range detail.Channels {
			if e.Touched {
				add(e, w)
			}
		}
	}
	unfinished, err := store.All(from, func(r *run.Run) []any { return []any{&r.ID, &r.Operator, store.Time(&r.Ended)} },
		`SELECT id, operator, ended_at FROM runs WHERE effects AND (state IN ('queued', 'waiting', 'running', 'paused') OR state = 'interrupted' AND ended_at >= $1)`, since)
	if err != nil {
		return nil, err
	}
	for _, r := range slices.DeleteFunc(unfinished, func(r run.Run) bool { return audited[r.ID] }) {
		entries, err := writer.ReadJournal(from, r.ID)
		if err != nil {
			return nil, err
		}
		w := ownWrite{Write: Write{Time: cmp.Or(r.Ended, time.Now()), By: r.Operator, Run: r.ID}}
		if w.began, err = firstWrite(from, r.ID, w.Time); err != nil {
			return nil, err
		}
		for _, e := range entries {
			e.Last = channel.Value{}
			add(e, w)
		}
	}
	for _, writes := range own {
		slices.SortStableFunc(writes, func(a, b ownWrite) int { return a.Time.Compare(b.Time) })
	}
	return own, nil
}

// firstWrite is when a run began to write, or else otherwise.
func firstWrite(from store.Reader, id string, otherwise time.Time) (time.Time, error) {
	times, err := store.All(from, func(t *time.Time) []any { return []any{store.Time(t)} },
		`SELECT at FROM audit WHERE run = $1 AND action = 'plan.action' ORDER BY seq LIMIT 1`, id)
	return append(times, otherwise)[0], err
}

// loggedPuts gives caPutLog's entries for some channels, oldest first, by ID.
func (m *Machine) loggedPuts(ctx context.Context, pairs []pair, r *Report) map[string][]Write {
	ids := map[string]string{}
	for _, p := range pairs {
		for _, spelling := range p.device.Spellings {
			ids[channel.Normalize("epics", spelling)] = p.device.ID
		}
	}
	if len(ids) == 0 {
		return nil
	}
	entries, more, err := m.Puts(ctx, r.oldest().Add(-clockSlack), func(record string) bool { return ids[record] != "" })
	if err != nil {
		r.warn("Not every log could be read, so a writer may be missing: %v.", err)
	}
	if more {
		r.warn("Only the latest %d logged puts were read, so a writer may be missing.", history.LargestLimit)
	}
	puts := map[string][]Write{}
	for _, e := range entries {
		id, by := ids[e.Put.Channel], strings.Trim(e.Put.User+"@"+e.Put.Host, "@")
		puts[id] = append(puts[id], Write{Time: e.Time, By: cmp.Or(by, Unknown), From: loggedValue(e.Put.Old), To: loggedValue(e.Put.New)})
	}
	return puts
}

// loggedValue reads a value as caPutLog spells it. Older versions put no quotes around text.
func loggedValue(text string) (v channel.Value) {
	if json.Unmarshal([]byte(text), &v) != nil {
		return channel.Text(text)
	}
	return v
}

// logsAs reports whether caPutLog would spell a value so. It gives a state's index, and may give as few as six digits.
func logsAs(v, logged channel.Value) bool {
	const sixDigits = 5.1e-6
	switch {
	case v.IsZero():
		return false
	case logged.Kind == channel.KindNumber && (v.Kind == channel.KindNumber || v.Kind == channel.KindEnum):
		short, _ := strconv.ParseFloat(strconv.FormatFloat(logged.Number, 'g', 6, 64), 64) // FormatFloat's text always parses
		slack := sixDigits
		if short != logged.Number {
			slack = 1e-7 // more digits were logged, if only those of a 32-bit float
		}
		return math.Abs(v.Number-logged.Number) <= slack*math.Abs(v.Number)
	case logged.Kind == channel.KindTexts && len(logged.Texts) == 1 && v.Kind == channel.KindText: // a long string
		return v.Text == logged.Texts[0]
	}
	return v.Equal(logged) || v.String() == logged.String() && logged.Kind == channel.KindNumber
}

// attribute names the last writer, if the channel still has their value, and says what else is on record.
func (c *Change) attribute(p pair, own []ownWrite, puts []Write) {
	now, info := p.now.Setpoint(), p.device.Info
	var writes []Write
	for _, w := range own {
		if w.moved() && !w.Time.Before(c.AsOf) {
			writes = append(writes, w.Write)
		}
	}
	for _, put := range puts {
		ours := slices.ContainsFunc(own, func(w ownWrite) bool {
			w.To = asState(w.To, info)
			return w.made(put, now)
		})
		// Whoever writes the value that is there has changed nothing, unless the change is too small for the log's digits.
		repeats := put.To.Equal(put.From) && (len(writes) > 0 || !logsAs(asState(c.Before, info), put.From))
		if ours || repeats || put.Time.Before(c.AsOf.Add(-clockSlack)) {
			continue
		}
		// A put that starts from a run's value came after that run, whatever the clocks say.
		place := len(writes)
		for place > 0 && writes[place-1].Run != "" && writes[place-1].Time.After(put.Time) && !logsAs(asState(writes[place-1].To, info), put.From) {
			place--
		}
		writes = slices.Insert(writes, place, put)
	}
	if len(writes) == 0 {
		return
	}
	first, last := writes[0], writes[len(writes)-1]
	switch {
	case last.Run != "" && last.To.IsZero():
		c.addNote(fmt.Sprintf("run %s of %s was writing it, and has not said how it left it", last.Run, last.By))
	case last.Run != "" && same(last.To, now, info), last.Run == "" && logsAs(now, last.To):
		c.By, c.Time, c.Run = last.By, last.Time, last.Run
		if first.Run != "" && !same(reduced(first.From), c.Before, info) {
			c.addNote(fmt.Sprintf("someone unknown had changed it to %s before run %s", first.From, first.Run))
		} else if first.By != last.By {
			c.addNote(first.writer() + " changed it earlier")
		}
	case last.Run == "" && isFirstItem(last.To, now):
		c.addNote(fmt.Sprintf("%s wrote it at %s, but the log has only its first item", last.By, clock(last.Time)))
	default:
		c.addNote(fmt.Sprintf("%s set it to %s at %s, and it has been changed since", last.writer(), last.To, clock(last.Time)))
	}
	c.Writes = writes[max(0, len(writes)-mostWrites):]
	for i, w := range c.Writes {
		c.Writes[i].From, c.Writes[i].To = reduced(w.From), reduced(w.To)
	}
}

// isFirstItem reports whether a logged value is the start of an array, which is all that caPutLog's text has of one.
func isFirstItem(logged, array channel.Value) bool {
	return len(array.Numbers) > 0 && logsAs(channel.Number(array.Numbers[0]), logged) ||
		len(array.Texts) > 0 && logsAs(channel.Text(array.Texts[0]), logged)
}

// asState gives its index back to a state that was stored as its label.
func asState(v channel.Value, info channel.Info) channel.Value {
	if at := slices.Index(info.Labels, v.Text); v.Kind == channel.KindText && at >= 0 {
		return channel.Enum(at, info.Labels)
	}
	return v
}

func (w Write) writer() string {
	if w.Run == "" {
		return w.By
	}
	return w.By + " (run " + w.Run + ")"
}
