package history

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const alarmPage = 1000

// An alarm is one record of the Phoebus alarm logger: a change of state or configuration, or a command.
type alarm struct {
	PV, Config, Severity, Message, Value string
	User, Host, Command                  string
	CurrentSeverity                      string      `json:"current_severity"`
	ConfigMessage                        string      `json:"config_msg"`
	MessageTime                          serviceTime `json:"message_time"`
}

func (a alarm) entry() Entry {
	words := []string{cmp.Or(a.PV, a.Config), a.Severity, a.Message, a.Command, a.ConfigMessage}
	if a.Value != "" {
		words = append(words, "at "+a.Value)
	}
	if a.CurrentSeverity != "" && a.CurrentSeverity != a.Severity {
		words = append(words, "(now "+a.CurrentSeverity+")")
	}
	if a.User != "" {
		words = append(words, "by "+strings.TrimSuffix(a.User+"@"+a.Host, "@"))
	}
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	return Entry{Time: a.MessageTime.Time, Level: a.Severity, Message: strings.Join(words, " ")}
}

// searchAlarms pages by time, since the service takes no offset: each request ends at the
// oldest millisecond of the one before, and the records that it repeats are passed over.
func searchAlarms(ctx context.Context, address string, s *sieve) error {
	const layout = "2006-01-02T15:04:05.000Z"
	query := url.Values{"size": {strconv.Itoa(alarmPage)}, "start": {cmp.Or(s.From, time.Unix(0, 0)).UTC().Format(layout)}}
	if s.Channel != "" && !strings.ContainsAny(s.Channel, `/\[`) { // the server escapes slashes in names, and knows no [..]
		query.Set("pv", s.Channel)
	}
	end := cmp.Or(s.To, time.Now().Add(time.Hour)) // its clock may be ahead of ours
	repeats := map[Entry]int{}
	for examined := 0; !s.full() && !end.Before(s.From.Truncate(time.Millisecond)); {
		if examined >= deepestSearch {
			s.more = true
			break
		}
		var page []*alarm // null stands for a record that the server could not read
		query.Set("end", end.UTC().Format(layout))
		request, err := newRequest(ctx, http.MethodGet, address, "", "search/alarm", query, nil)
		if err == nil {
			err = exchangeJSON(request, &page)
		}
		if err != nil {
			return err
		}
		fresh, oldest, onPage := 0, time.Time{}, map[Entry]int{}
		for _, a := range page {
			if a == nil || a.MessageTime.IsZero() {
				continue
			}
			e := a.entry()
			e.Time = e.Time.UTC()
			if onPage[e]++; onPage[e] > repeats[e] {
				s.offer(e)
				fresh++
			}
			oldest = e.Time
		}
		if oldest.IsZero() {
			break
		}
		if end = oldest; fresh == 0 {
			// A full page of one millisecond may hide more of that millisecond.
			s.more = s.more || len(page) >= alarmPage
			end = oldest.Add(-time.Millisecond)
		}
		repeats, examined = onPage, examined+len(page)
	}
	return nil
}
