//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/yuin/goldmark"
	markup "github.com/yuin/goldmark/renderer/html"

	"tandem/internal/llm/llmtest"
	"tandem/internal/machine/history"
	"tandem/internal/run"
)

// services stands in for an Archiver Appliance and an Olog.
type services struct {
	settings string

	mu     sync.Mutex
	asked  []string
	posted []posting
}

type posting struct {
	Title, Source string
	files         []string
}

func startServices(t *testing.T) *services {
	s, mux := &services{}, http.NewServeMux()
	mux.HandleFunc("GET /retrieval/data/getData.json", func(w http.ResponseWriter, r *http.Request) {
		s.asked = append(s.asked, r.FormValue("pv"))
		from, _ := time.Parse(time.RFC3339, r.FormValue("from"))
		to, _ := time.Parse(time.RFC3339, r.FormValue("to"))
		step := map[string]int64{"DCCT": 1, "mean_600(DCCT)": 600}[r.FormValue("pv")]
		if step == 0 {
			http.NotFound(w, r)
			return
		}
		var data []any
		for i := int64(0); i*step < int64(to.Sub(from).Round(time.Second).Seconds()); i++ {
			data = append(data, map[string]any{"secs": from.Unix() + 1 + i*step, "nanos": 0, "severity": 0, "val": 300 - i%100})
		}
		_ = json.NewEncoder(w).Encode([]any{map[string]any{"meta": map[string]string{"name": "DCCT", "EGU": "mA"}, "data": data}})
	})
	mux.HandleFunc("GET /Olog/logs/search", func(w http.ResponseWriter, r *http.Request) {
		logs := []any{}
		for i, title := range []string{"Beam back", "Cavity 2 tripped \x1b[2J"} { // one to a page
			if r.FormValue("from") == fmt.Sprint(i) {
				logs = append(logs, map[string]any{"id": 2 - i, "owner": "ops", "title": title, "createdDate": time.Now().Add(-time.Duration(i+1) * time.Minute).UnixMilli()})
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"hitCount": 2, "logs": logs})
	})
	mux.HandleFunc("PUT /Olog/logs/multipart", func(w http.ResponseWriter, r *http.Request) {
		var p posting
		if user, password, _ := r.BasicAuth(); user != "tandem" || password != "sesame" || json.Unmarshal([]byte(r.FormValue("logEntry")), &p) != nil {
			http.Error(w, "no", http.StatusUnauthorized)
			return
		}
		for _, file := range r.MultipartForm.File["files"] {
			p.files = append(p.files, file.Filename)
		}
		s.posted = append(s.posted, p)
		_, _ = fmt.Fprint(w, `{"id": 41}`)
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.settings = fmt.Sprintf("[archiver]\nurl = %q\n[logbook]\nurl = %[1]q\nlogbooks = [\"Operations\"]\nuser = \"tandem\"\npassword_env = \"OLOG\"\n", server.URL)
	return s
}

func (s *services) seen() (asked []string, posted []posting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked, s.posted
}

func TestHistoryIsBinnedSavedAndPlotted(t *testing.T) {
	s := startServices(t)
	w := demo(t, s.settings)
	series := ask[[]history.Series](w, 0, "history", "DCCT", "--since", "2h", "--bin", "10m", "--csv", "h.csv", "--png", "h.png")
	equal(t, "the bins", len(series[0].Samples), 12)
	equal(t, "the lines of the file", strings.Count(w.read("h.csv"), "\n"), 13)
	contains(t, w.read("h.png"), "\x89PNG")
	contains(t, w.run(0, "ask", "history of DCCT since 2h"), "DCCT (mA)", "7200")
	contains(t, ask[map[string]map[string]string](w, 2, "history", "NOPE")["error"]["code"], "history.not_archived")
	asked, _ := s.seen()
	equal(t, "what the archiver was asked", strings.Join(asked, " "), "mean_600(DCCT) DCCT NOPE")

	contains(t, w.run(0, "history", "NOPE", "DCCT"), "DCCT: 3600 samples", "NOPE has no history")

	w.write("tandem.toml", "")
	contains(t, w.run(0, "ask", "history of DCCT"), "archiver.url")
}

func TestAModelGetsASummaryOfHistoryAndEveryPageOfTheLogbook(t *testing.T) {
	model := llmtest.Start(t, llmtest.Call("read_history", `{"channels": ["DCCT"], "from": "8h"}`),
		llmtest.Call("read_log", `{"source": "logbook", "from": "1h"}`), llmtest.Say("A cavity tripped."))
	w := demo(t, modelAt(model, "openai")+startServices(t).settings)
	shown := w.run(0, "ask", "what happened?")
	if contains(t, shown, "Cavity 2 tripped"); strings.Contains(shown, "\x1b") {
		t.Errorf("an entry's control codes reached the terminal: %q", shown)
	}
	told := model.Requests()[1].Last().Text
	if contains(t, told, "28800", "201", "300"); len(told) > 1000 {
		t.Errorf("the summary has %d bytes", len(told))
	}
	files := decode[struct{ Data map[string]string }](t, told).Data
	equal(t, "the lines of the file", strings.Count(w.read(files["csv"]), "\n"), 28801)
	contains(t, w.read(files["plot"]), "\x89PNG")
	contains(t, model.Requests()[2].Last().Text, "Beam back", "Cavity 2 tripped")
}

func TestAReportIsPostedOnlyOnceApprovedAndItsTextStaysText(t *testing.T) {
	const nasty = "<script>x</script> ![a](http://b/c) ``` **d**"
	s := startServices(t)
	model := llmtest.Start(t, llmtest.Call("post_logbook", `{}`), llmtest.Say("It was not posted."))
	w := demo(t, modelAt(model, "openai")+s.settings).with("OLOG=sesame")
	w.write("scan.json", fmt.Sprintf(`{"description": %q, "actions": [{"type": "scan", "channel": %q, "start": 0, "stop": 0.1, "steps": 3, "read": ["SR0[12]C-DI-EBPM-01:SA:X"]}]}`, nasty, corrector))
	scan := ask[run.Run](w, 0, "plans", "run", "scan.json", "--approve")
	contains(t, w.read("runs/"+scan.ID+"/scan-1.csv"), corrector+",SR01C-DI-EBPM-01:SA:X,SR02C-DI-EBPM-01:SA:X,time\n")

	w.terminal("runs", "post", scan.ID).expect("Attached: scan-1.csv").expect("Approve?").press("n\r").exits(4)
	w.terminal("ask", "log it").expect("Attached: scan-1.csv").expect("Approve?").press("n\r").exits(4)
	p := w.start("runs", "post", scan.ID, "--comment", nasty, "--json")
	id := w.pending().ID
	_, posted := s.seen()
	equal(t, "the entries before any approval", len(posted), 0)
	w.run(0, "approvals", "approve", id)
	equal(t, "the entry", decode[run.Run](t, p.exits(0)).Scalars["entry"], any(41.0))

	if _, posted = s.seen(); len(posted) != 1 || len(posted[0].files) != 2 {
		t.Fatalf("posted %+v", posted)
	}
	var page bytes.Buffer
	if err := goldmark.New(goldmark.WithRendererOptions(markup.WithUnsafe())).Convert([]byte(posted[0].Source), &page); err != nil {
		t.Fatal(err)
	}
	contains(t, page.String(), html.EscapeString(nasty), "Approved by ada")
	for _, tag := range []string{"<script", "<img", "<strong>d"} {
		if strings.Contains(page.String(), tag) {
			t.Errorf("the entry has %s:\n%s", tag, &page)
		}
	}
}
