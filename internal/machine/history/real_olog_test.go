//go:build olog

package history_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"tandem/internal/fault"
	"tandem/internal/machine/history"
	"tandem/internal/testenv/olog"
)

// askOlog speaks to the server without Tandem's client.
func askOlog(t *testing.T, method, address string, entry any) []byte {
	t.Helper()
	var body []byte
	if entry != nil {
		body, _ = json.Marshal(entry)
	}
	request, _ := http.NewRequestWithContext(t.Context(), method, address, bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(olog.User, olog.Password)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if body, err = io.ReadAll(reply.Body); err != nil || reply.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v: %s", address, reply.Status, err, body)
	}
	return body
}

func TestARealOlog(t *testing.T) {
	address := olog.Start(t, "Pacific/Auckland")
	client := history.Olog{URL: address, User: olog.User, Password: olog.Password}
	write := func(t *testing.T, title, level string) {
		askOlog(t, http.MethodPut, address+"/Olog/logs", map[string]any{
			"title": title, "description": "seen", "level": level, "logbooks": []any{map[string]string{"name": "operations"}},
		})
	}

	t.Run("APostArrivesWholeAndIsFound", func(t *testing.T) {
		const text = "```\n![x](http://127.0.0.1/x.png) <script>a</script> 5 µA"
		files := []history.Attachment{{Name: "scan 1.csv", Data: []byte("a,b\n")}, {Name: "größe.png", Data: []byte("\x89PNG\r\n\x1a\n\x00\xff")}}
		id, err := client.Post(t.Context(), history.Post{Title: "Scan of SR01A-PC", Logbooks: []string{"operations"}, Tags: []string{"alarm"},
			Markdown: "# Report", Text: text, Attachments: files})
		if err != nil {
			t.Fatal(err)
		}
		var entry struct {
			Title, Source, Owner string
			Tags                 []struct{ Name string }
		}
		err = json.Unmarshal(askOlog(t, http.MethodGet, fmt.Sprint(address, "/Olog/logs/", id), nil), &entry)
		if err != nil || entry.Title != "Scan of SR01A-PC" || entry.Owner != olog.User || len(entry.Tags) != 1 || !strings.Contains(entry.Source, text) {
			t.Errorf("%+v, %v", entry, err)
		}
		for _, file := range files {
			if got := askOlog(t, http.MethodGet, fmt.Sprint(address, "/Olog/logs/attachments/", id, "/", url.PathEscape(file.Name)), nil); !bytes.Equal(got, file.Data) {
				t.Errorf("%s holds %q", file.Name, got)
			}
		}
		got, _, err := readService(t, "olog", address, history.Query{Channel: "SR01A", Contains: []string{"µA"}, From: time.Now().Add(-time.Hour)})
		if err != nil || len(got) != 1 {
			t.Error(got, err)
		}
		if got, _, err = readService(t, "olog", address, history.Query{To: time.Now().Add(-time.Hour)}); err != nil || got != nil {
			t.Error(got, err)
		}
	})

	t.Run("ARefusalSaysWhatToCorrect", func(t *testing.T) {
		refusesUnknownNames(t, client)
		post := history.Post{Title: "a", Logbooks: []string{"operations"}}
		if _, err := (history.Olog{URL: address, User: olog.User, Password: "wrong"}).Post(t.Context(), post); err == nil || !strings.Contains(fault.From(err).Hint, "password") {
			t.Errorf("%#v", err)
		}
		post.Attachments = []history.Attachment{{Name: "large.csv", Data: make([]byte, 16<<20)}}
		if _, err := client.Post(t.Context(), post); !errors.Is(err, history.BadPost) {
			t.Errorf("%#v", err)
		}
		if got, _, err := readService(t, "olog", address, history.Query{}); err != nil || len(got) != 1 {
			t.Errorf("a refused entry was made: %q, %v", got, err)
		}
	})

	t.Run("ErrorsIncludeUrgentAndProblem", func(t *testing.T) {
		for _, level := range []string{"Urgent", "Suggestion", "Info", "Request", "Problem"} {
			write(t, level, level)
		}
		got, _, err := readService(t, "olog", address, history.Query{Level: "error"})
		if err != nil || !slices.Equal(got, []string{"Urgent (user)\nseen", "Problem (user)\nseen"}) {
			t.Errorf("%q, %v", got, err)
		}
	})

	t.Run("EveryPageIsRead", func(t *testing.T) {
		const count = 520 // more than a page
		var want []string
		for i := range count {
			write(t, fmt.Sprint("Note ", i), "Info")
			want = append(want, fmt.Sprintf("Note %d (user)\nseen", i))
		}
		got, more, err := readService(t, "olog", address, history.Query{Contains: []string{"note"}, Limit: 1000})
		if err != nil || more || !slices.Equal(got, want) {
			t.Errorf("%d entries, %v, %v", len(got), more, err)
		}
		if got, more, err = readService(t, "olog", address, history.Query{Limit: 3}); err != nil || !more || !slices.Equal(got, want[count-3:]) {
			t.Error(got, more, err)
		}
		if got, _, err = readService(t, "olog", address, history.Query{Level: "critical"}); err != nil || len(got) != 1 {
			t.Error(got, err)
		}
	})
}
