package memory

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"tandem/internal/config"
	"tandem/internal/machine/history"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
	"tandem/internal/testenv"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, address string, files map[string]string, tables map[string]config.Log) *Memory {
	dir := testenv.WriteFiles(t, t.TempDir(), files)
	logs, err := history.NewLogs(dir, tables)
	must(t, err)
	runs := &run.Runs{DB: storetest.Open(t, address), Dir: dir, State: filepath.Join(dir, ".tandem"), Kinds: map[string]run.Kind{}}
	m := Register(runs, nil, &config.Config{Dir: dir, Agent: config.Agent{Documents: config.UsualDocuments()}}, logs)
	t.Cleanup(func() { must(t, m.Close()) })
	return m
}

func (m *Memory) expect(t *testing.T, query string, sources ...string) Found {
	t.Helper()
	found, err := m.Search(t.Context(), Query{Text: query})
	must(t, err)
	var got []string
	for _, hit := range found.Hits {
		got = append(got, hit.Source)
	}
	if !slices.Equal(got, sources) {
		t.Errorf("%q finds %q, not %q", query, got, sources)
	}
	return found
}

func TestDocumentsAreFoundByTheirWordsAsTheyAreNow(t *testing.T) {
	m := open(t, storetest.SQLite(t), map[string]string{
		"docs/orbit.MD":    "# Orbit\r\n\r\nIntro.\r\n\r\nBad monitors\r\n---\r\n" + strings.Repeat("Filler words. ", 100) + "Mask a beam position monitor that is reversed.\r\n```\r\n# no heading\r\n```",
		"docs/rf.html":     "<title>RF</title><style>p{color:teal}</style><h2>Trips</h2><p>Re<b>set</b> the cavity &amp; wait<script>teal()</script><td>left<td>right",
		"notes/straße.txt": "Die STRAHLLAGE in der Straße: ΤΈΛΟΣ, cafe\u0301, 真空度の悪化. See SR01A-PC-HSTR-01:SETI.",
		"notes/other.txt":  "SR01A-PC-HSTR-02:SETI is reversed, as is the KCK.",
		"docs/latin.txt":   "caf\xe9", "docs/.hidden/x.md": "reversed", "work/x.md": "reversed", "glossary.toml": `flipper = "KCK"`}, nil)
	found := m.expect(t, "which BPMs are reversed?", "docs/orbit.MD", "notes/other.txt")
	if hit := found.Hits[0]; hit.Title != "Orbit: Bad monitors" || !strings.Contains(hit.Excerpt, "Mask a beam") || !strings.Contains(fmt.Sprint(found.Warnings), "latin.txt") {
		t.Errorf("%+v", found)
	}
	for _, query := range []string{"strahllage", "STRASSE", "τέλος", "CAFÉ", "真空", "ca://sr01a-pc-hstr-01:seti.VAL", "HSTR-01:SETI"} {
		m.expect(t, query, "notes/straße.txt")
	}
	m.expect(t, "flipper", "notes/other.txt")
	m.expect(t, "teal")
	for _, query := range []string{`"left`, "left*", "NOT left", "title:left", "left'); DROP TABLE entries;--", "%left_ \x00\xff"} {
		m.expect(t, query, "docs/rf.html")
	}
	m.expect(t, "%")
	page, err := m.Read(t.Context(), Reading{Source: "docs/rf.html"})
	if must(t, err); !strings.HasSuffix(page.Text, "# RF: Trips\n\nReset the cavity & wait left right") {
		t.Errorf("%q", page.Text)
	}
	if _, err := m.Read(t.Context(), Reading{Source: "glossary.toml"}); err == nil {
		t.Error("a file that is no document was read")
	}

	testenv.WriteFiles(t, m.config.Dir, map[string]string{"notes/other.txt": "SR01A-PC-HSTR-02:SETI is repaired, as is the KCK."})
	must(t, os.Remove(m.config.Path("docs/orbit.MD")))
	m.expect(t, "reversed")
	m.expect(t, "repaired", "notes/other.txt")
	must(t, m.Close())
	must(t, os.WriteFile(m.indexPath(), []byte(strings.Repeat("damaged ", 1000)), 0o600))
	m.expect(t, "repaired", "notes/other.txt")
}

func TestAWikiIsSearchedAsItIsLinkedNamedAndSpelt(t *testing.T) {
	m := open(t, storetest.SQLite(t), map[string]string{"wiki/k.md": "klystron", "work/x/y.md": "klystron", "other.md": "klystron",
		"docs/septum-recovery.md": "---\nauthor: bob\n---\n# Steps\nAvoid the résonance. Use a ﬁlter, and de\u00adgauss."}, nil)
	for link, target := range map[string]string{"docs/wiki": "../wiki", "wiki/loop": "../docs", "docs/top": "..", "docs/made": "../work/x"} {
		must(t, os.Symlink(target, m.config.Path(link)))
	}
	m.expect(t, "klystron", "docs/wiki/k.md")
	must(t, m.use(t.Context(), func(x *index) error {
		x.replace("older", "", []entry{{kind: Document, source: "older", text: "septum"}})
		x.setStamp("terms", "1")
		return nil
	}))
	m.expect(t, "septum", "docs/septum-recovery.md")
	for _, query := range []string{"resonance", "Résonances", "filter", "degauss"} {
		if found := m.expect(t, query, "docs/septum-recovery.md"); len(found.Hits) > 0 && found.Hits[0].Title != "Steps" {
			t.Errorf("%+v", found)
		}
	}
}

func TestALogbookIsReadPastItsDeepestPageAndFollowed(t *testing.T) {
	const count = 10_500
	var mu sync.Mutex
	now, newest := time.Now(), "septum"
	olog := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		const layout = "2006-01-02 15:04:05.000"
		start, _ := time.Parse(layout, r.FormValue("start"))
		end, _ := time.Parse(layout, r.FormValue("end"))
		from, _ := strconv.Atoi(r.FormValue("from"))
		size, _ := strconv.Atoi(r.FormValue("size"))
		logs, hits := []any{}, 0
		for i := range count {
			if at := now.Add(-time.Duration(i) * 10 * time.Minute); !at.Before(start) && !at.After(end) {
				if hits++; hits > from && len(logs) < size {
					text := map[int]string{0: newest, count - 1: strings.Repeat("long ", 2000) + "klystron"}[i]
					logs = append(logs, map[string]any{"id": i, "owner": "grace", "title": "Shift", "description": text, "createdDate": at.UnixMilli()})
				}
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"hitCount": hits, "logs": logs})
	}))
	m := open(t, storetest.SQLite(t), nil, map[string]config.Log{"ops": {Type: "olog", URL: olog.URL}})
	found := Found{Warnings: []string{"still being read"}}
	for strings.Contains(fmt.Sprint(found.Warnings), "still being read") {
		var err error
		found, err = m.Search(t.Context(), Query{Text: "grace"})
		must(t, err)
	}
	if found.Total != count || len(found.Warnings) > 0 {
		t.Fatalf("%d entries, %v", found.Total, found.Warnings)
	}
	m.expect(t, "klystron", "ops "+now.Add(-(count-1)*10*time.Minute).UTC().Format(time.RFC3339))
	mu.Lock()
	newest = "undulator"
	mu.Unlock()
	m.expect(t, "septum")
	olog.Close()
	if found := m.expect(t, "undulator", "ops "+now.UTC().Format(time.RFC3339)); len(found.Warnings) != 1 {
		t.Errorf("with the logbook down: %v", found.Warnings)
	}
}

func TestRunsAreFoundByWordsChannelTagAndPersonPageByPage(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		m := open(t, address, nil, nil)
		var ids []string
		add := func(count int) {
			must(t, m.runs.DB.Write(t.Context(), func(tx *store.Tx) error {
				for range count {
					i := len(ids)
					input := map[string]any{"description": []string{"Größe des Strahls", "response matrix"}[i%2], "channel": fmt.Sprintf("SR-PC-%02d:SETI", i%50)}
					r, _, err := m.runs.Create(tx, run.Spec{Kind: "plan", Summary: "a plan", Input: input, By: run.Person{Name: []string{"ada", "Özge", "ada"}[i%3]}})
					must(t, err)
					ids = append(ids, r.ID)
				}
				return nil
			}))
		}
		expect := func(f RunFilter, want ...int) []run.Run {
			t.Helper()
			runs, err := m.Runs(t.Context(), f)
			must(t, err)
			var got []int
			for _, r := range runs {
				got = append(got, slices.Index(ids, r.ID))
			}
			if !slices.Equal(got, want) {
				t.Errorf("%+v finds %v, not %v", f, got, want)
			}
			return runs
		}
		add(runsAtOnce + 10)
		page := expect(RunFilter{Search: "GRÖSSE", Filter: run.Filter{Limit: 2}}, 208, 206)
		expect(RunFilter{Search: "GRÖSSE", Filter: run.Filter{Limit: 2, Before: page[1].Seq}}, 204, 202)
		expect(RunFilter{Search: "matrix strahls"})
		expect(RunFilter{Search: "SR-PC-77:SETI"})
		add(50)
		expect(RunFilter{Channel: "pva://sr-pc-01:seti.VAL"}, 251, 201, 151, 101, 51, 1)
		expect(RunFilter{Channel: "SR-PC-?1:*", Search: "matrix", Filter: run.Filter{Operator: "özge", Limit: 3}}, 241, 211, 181)
		_, err := m.Tag(t.Context(), ids[3], Tagging{Add: []string{"Golden  Orbit", "100%"}}, run.Person{Name: "ada"})
		must(t, err)
		if tags := expect(RunFilter{Filter: run.Filter{Tag: "GOLDEN ORBIT"}}, 3)[0].Tags; fmt.Sprint(tags) != "[100% golden orbit]" {
			t.Error(tags)
		}
		expect(RunFilter{Search: "golden"}, 3)
		m.expect(t, "golden") // it has not ended

		m.runs.DB = storetest.Open(t, storetest.SQLite(t)) // as after a restore
		add(4)
		expect(RunFilter{Search: "golden"})
	})
}
