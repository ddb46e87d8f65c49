package history_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/yuin/goldmark"

	"tandem/internal/config"
	"tandem/internal/fault"
	"tandem/internal/machine/history"
)

// The servers here are stand-ins, modelled on phoebus-olog's LogResource and
// LogSearchUtil, and on the alarm logger's AlarmLogSearchUtil.

func serve(t testing.TB, route string, handle http.HandlerFunc) string {
	mux := http.NewServeMux()
	mux.HandleFunc(route, handle)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL
}

func readService(t *testing.T, kind, url string, q history.Query) ([]string, bool, error) {
	logs, err := history.NewLogs("", map[string]config.Log{kind: {Type: kind, URL: url}})
	if err != nil {
		t.Fatal(err)
	}
	entries, more, err := logs.Read(t.Context(), q)
	return messages(entries), more, err
}

// ologOf has an entry a minute up to noon, gives at most 100 a page, and reads times in zone whatever tz says.
func ologOf(t *testing.T, count int, zone *time.Location) string {
	return serve(t, "GET /Olog/logs/search", func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.FormValue("from"))
		size, _ := strconv.Atoi(r.FormValue("size"))
		start, errStart := time.ParseInLocation("2006-01-02 15:04:05.000", r.FormValue("start"), zone)
		end, errEnd := time.ParseInLocation("2006-01-02 15:04:05.000", r.FormValue("end"), zone)
		timed := r.Form.Has("start")
		if timed && (errStart != nil || errEnd != nil || start.After(end)) || from+size > 10_000 || r.FormValue("sort") != "down" {
			http.Error(w, "bad search", http.StatusBadRequest)
			return
		}
		hits, logs := 0, []map[string]any{}
		for age := range count {
			if made := noon.Add(-time.Duration(age) * time.Minute); !timed || !made.Before(start) && !made.After(end) {
				if hits++; hits > from && len(logs) < min(size, 100) {
					logs = append(logs, map[string]any{"id": count - age, "owner": "ops", "title": fmt.Sprintf("Note %d.", age), "description": "Fine", "level": "Info", "createdDate": made.UnixMilli()})
				}
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"hitCount": min(hits, 10_000), "logs": logs})
	})
}

func TestOlogIsPagedToItsEndWhateverItsTimeZone(t *testing.T) {
	for _, hours := range []int{-12, 0, 13} {
		url := ologOf(t, 1500, time.FixedZone("", hours*3600))
		got, more, err := readService(t, "olog", url, history.Query{From: noon.Add(-901 * time.Minute), To: noon.Add(-900 * time.Minute)})
		if err != nil || more || !slices.Equal(got, []string{"Note 901. (ops)\nFine", "Note 900. (ops)\nFine"}) {
			t.Errorf("at UTC%+d: %q, %v, %v", hours, got, more, err)
		}
	}
	url := ologOf(t, 1500, time.UTC) + "/Olog/"
	if got, more, err := readService(t, "olog", url, history.Query{Contains: []string{"note 1499."}}); err != nil || more || len(got) != 1 {
		t.Error(got, more, err)
	}
	if got, more, err := readService(t, "olog", url, history.Query{Limit: 100, To: noon}); err != nil || !more || len(got) != 100 || !strings.HasPrefix(got[99], "Note 0.") {
		t.Error(len(got), more, err)
	}
	if got, more, err := readService(t, "olog", ologOf(t, 10_050, time.UTC), history.Query{Contains: []string{"note 10040."}}); err != nil || !more || got != nil {
		t.Errorf("a search that was cut short: %q, %v, %v", got, more, err)
	}
}

func TestAlarmsArePagedByTimeWithNoneLostOrRepeated(t *testing.T) {
	const count = 100 // three to a millisecond, ten to a page
	for name, spell := range map[string]func(time.Time) any{
		"ISO":     func(at time.Time) any { return at.UTC().Format(time.RFC3339Nano) },
		"Seconds": func(at time.Time) any { return json.Number(fmt.Sprintf("%d.%09d", at.Unix(), at.Nanosecond())) },
		"Plain":   func(at time.Time) any { return at.UTC().Format("2006-01-02 15:04:05.000") },
	} {
		url := serve(t, "GET /search/alarm", func(w http.ResponseWriter, r *http.Request) {
			start, _ := time.Parse(time.RFC3339, r.FormValue("start"))
			end, _ := time.Parse(time.RFC3339, r.FormValue("end"))
			page := []any{nil}
			for i := 0; i < count && len(page) <= 10; i++ {
				at, pv := noon.Add(-time.Duration(i/3)*time.Millisecond), fmt.Sprintf("PS%02d:I", i)
				if !at.Before(start) && !at.After(end) && strings.Contains(pv, r.FormValue("pv")) {
					page = append(page, map[string]any{"config": "state:/Ring/" + pv, "pv": pv, "severity": []string{"OK", "MAJOR"}[i%2],
						"message": "HIHI", "value": "7", "current_severity": "OK", "message_time": spell(at), "enabled": false})
				}
			}
			_ = json.NewEncoder(w).Encode(page)
		})
		got, more, err := readService(t, "alarm", url, history.Query{To: noon})
		if distinct := len(slices.Compact(slices.Sorted(slices.Values(got)))); err != nil || more || len(got) != count || distinct != count {
			t.Errorf("%s: %d alarms, %d distinct, %v, %v", name, len(got), distinct, more, err)
		}
		got, _, err = readService(t, "alarm", url, history.Query{To: noon, From: noon.Add(-30 * time.Millisecond), Channel: "PS9", Level: "error"})
		if err != nil || !slices.Equal(got, []string{"PS91:I MAJOR HIHI at 7 (now OK)"}) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestAServiceThatFailsIsReportedWithoutItsPassword(t *testing.T) {
	for _, reply := range []string{"<html>Log in</html>", "{}", `{"hitCount": 1, "logs": [`, ""} {
		url := serve(t, "/", func(w http.ResponseWriter, _ *http.Request) {
			if reply == "" {
				w.WriteHeader(http.StatusBadGateway)
			}
			fmt.Fprint(w, reply)
		})
		for _, kind := range []string{"olog", "alarm"} {
			_, _, err := readService(t, kind, strings.Replace(url, "//", "//ops:secret@", 1), history.Query{})
			if !errors.Is(err, history.ServiceFailed) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%s, %q: %v", kind, reply, err)
			}
		}
	}
}

func TestAPostArrivesWholeAndItsTextStaysText(t *testing.T) {
	const text = "```\n![x](http://127.0.0.1/x.png) <script>a</script>\n````\n# SR*-PC*"
	url := serve(t, "PUT /Olog/logs/multipart", func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ops" || password != "secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		var entry struct {
			Title, Source string
			Logbooks      []struct{ Name string }
			Attachments   []struct{ ID, Filename string }
		}
		file, header, err := r.FormFile("files")
		if err = errors.Join(err, json.Unmarshal([]byte(r.FormValue("logEntry")), &entry)); err != nil {
			t.Error(err)
			return
		}
		data, _ := io.ReadAll(file)
		var page bytes.Buffer
		_ = goldmark.Convert([]byte(entry.Source), &page)
		if entry.Title != "Scan done" || entry.Logbooks[0].Name != "Operations" || entry.Attachments[0].Filename != header.Filename || string(data) != "a,b\n" ||
			strings.Count(page.String(), "<") != 6 || html.UnescapeString(page.String()) != "<h1>Report</h1>\n<pre><code>"+text+"\n</code></pre>\n" {
			t.Errorf("%+v, %q, %s", entry, data, &page)
		}
		fmt.Fprint(w, `{"id": 42}`)
	})
	post := history.Post{Title: "Scan\ndone", Logbooks: []string{"Operations"}, Markdown: "# Report", Text: text, Attachments: []history.Attachment{{Name: "scan 4.csv", Data: []byte("a,b\n")}}}
	if id, err := (history.Olog{URL: url, User: "ops", Password: "secret"}).Post(t.Context(), post); id != 42 || err != nil {
		t.Error(id, err)
	}
	if _, err := (history.Olog{URL: url, User: "ops"}).Post(t.Context(), post); !errors.Is(err, history.ServiceFailed) {
		t.Error(err)
	}
	post.Attachments = append(post.Attachments, history.Attachment{Name: "SCAN 4.csv"})
	for _, bad := range []history.Post{post, {Title: "No logbook"}, {Title: " ", Logbooks: post.Logbooks}} {
		if _, err := (history.Olog{URL: url}).Post(t.Context(), bad); !errors.Is(err, history.BadPost) {
			t.Errorf("%+v: %v", bad, err)
		}
	}
}

func TestAPostClaimsNoMoreThanItSaw(t *testing.T) {
	for i, c := range []struct {
		handle http.HandlerFunc
		want   error
	}{
		{func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, history.PostUnsure},
		{func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) }, history.PostUnsure},
		{func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }, history.PostUnsure},
		{func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) }, history.ServiceFailed},
	} {
		_, err := history.Olog{URL: serve(t, "/", c.handle)}.Post(t.Context(), history.Post{Title: "a", Logbooks: []string{"b"}})
		if !errors.Is(err, c.want) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestOlogsLevelsRankWithOtherLogs(t *testing.T) {
	url := serve(t, "GET /Olog/logs/search", func(w http.ResponseWriter, _ *http.Request) {
		var logs []map[string]any
		for i, level := range []string{"Urgent", "Problem", "Suggestion", "Info", "Shift Start", ""} {
			logs = append(logs, map[string]any{"id": i, "title": "entry", "level": level, "createdDate": noon.UnixMilli()})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"hitCount": len(logs), "logs": logs})
	})
	for level, want := range map[string]int{"critical": 1, "urgent": 1, "error": 2, "Problem": 2, "warning": 2, "info": 6, "debug": 6, "shift start": 1} {
		if got, _, err := readService(t, "olog", url, history.Query{Level: level}); err != nil || len(got) != want {
			t.Errorf("%s: %d entries, %v; want %d", level, len(got), err, want)
		}
	}
}

func TestARefusedPostNamesTheTagOrLogbookThatOlogLacks(t *testing.T) {
	olog := history.Olog{URL: serve(t, "/Olog/{list...}", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprint(w, map[string]string{"tags": `[{"name": "alarm"}]`, "logbooks": `[{"name": "operations"}]`}[r.PathValue("list")])
	})}
	refusesUnknownNames(t, olog)
}

func refusesUnknownNames(t *testing.T, olog history.Olog) {
	for key, c := range map[string]struct {
		post  history.Post
		words string
	}{
		"logbook.tags":     {history.Post{Title: "a", Logbooks: []string{"operations"}, Tags: []string{"alarm", "tandem"}}, `no tag "tandem" (it has alarm`},
		"logbook.logbooks": {history.Post{Title: "a", Logbooks: []string{"Operations"}}, `no logbook "Operations"`},
	} {
		_, err := olog.Post(t.Context(), c.post)
		if !errors.Is(err, history.BadPost) || !strings.Contains(err.Error(), c.words) || !strings.Contains(fault.From(err).Hint, "Correct "+key) {
			t.Errorf("%s: %#v", key, err)
		}
	}
}
