package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestEveryFormatGivesTheSameEntry(t *testing.T) {
	for source, text := range map[string]string{
		"a.csv":     "name,description,subsystem,units\nR:I,beam current,,mA",
		"b.CSV":     "\ufeffOur channels\r\n\r\nEGU;Desc;PV Name\r\nmA;beam current; R:I \r\n;;\r\n",
		"c.csv":     "name,pv,unit\nbeam current,R:I,mA",
		"d.csv":     "name,address,description,units\nR:I,0x20,beam current,mA",
		"a.json":    `[{"Name": "R:I", "Description": "beam current", "units": "mA"}, "R:I"]`,
		"b.json":    `{"version": 1, "channels": [{"channel": "Current", "address": "R:I", "desc": "beam current", "egu": "mA"}]}`,
		"c.json":    `{"_note": "ours", "R:I": {"description": "beam current", "units": "mA"}}`,
		"a.db?P=R:": `record(ai, "$(P)I") { field(DESC, "beam current") field(EGU, mA) }`,
	} {
		name, _, _ := strings.Cut(source, "?")
		c := open(t, Options{Dir: workspace(t, name, text), Sources: []string{source}})
		if got, _ := c.Lookup("R:I"); got != (Entry{Channel: "R:I", Description: "beam current", Units: "mA"}) || c.Len() != 1 {
			t.Errorf("%s: %+v among %d", source, got, c.Len())
		}
	}
}

func TestABadSourceIsRefusedWithItsCause(t *testing.T) {
	for _, c := range [][3]string{
		{"a.csv", "R:I,current", "has no header"},
		{"a.csv", "description\ncurrent", "a column called name"},
		{"a.csv", "name,description\n,current", "line 2 has no channel name"},
		{"a.csv", "name,description\nR:I,a,b", "line 2 has 3 cells"},
		{"a.json", "[\n{]", "line 2"},
		{"a.json", `[{"id": 1}]`, "item 1 has no channel name"},
		{"a.json", `{"list": []}`, `under "channels"`},
		{"a.xlsx", "", "is not a .csv"},
		{"glossary.toml", "a = 1", `"a" must be text`},
	} {
		if _, err := Open(t.Context(), Options{Dir: workspace(t, c[0], c[1]), Sources: c[:1]}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: %v", c[1], err)
		}
	}
}

func TestTheCacheIsUsedUntilASourceChangesOrAges(t *testing.T) {
	dir, asked := workspace(t, "a.db", `include "b.db"`, "b.db", `record(ai, "OLD")`), 0
	var down error
	o := Options{Dir: dir, CacheDir: filepath.Join(dir, "cache"), Sources: []string{"a.db", "tango://db"}, Lists: map[string]func(context.Context, string) ([]Entry, error){
		"tango": func(context.Context, string) ([]Entry, error) {
			asked++
			return []Entry{{Channel: "sr/vac/1/pressure"}}, down
		}}}
	expect := func(why, name string, asks int) error {
		t.Helper()
		c, err := Open(t.Context(), o)
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		if _, ok := c.Lookup(name); !ok || asked != asks || len(c.Search(Query{Text: "vacuum 1"})) != 1 {
			t.Fatalf("%s: found %v after %d requests", why, ok, asked)
		}
		return c.Stale
	}
	_ = expect("first", "OLD", 1)
	_ = expect("cached", "OLD", 1)
	write(t, dir, "b.db", `record(ai, "NEW")`)
	_ = expect("an include changed", "NEW", 2)
	saved, _ := os.ReadFile(filepath.Join(o.CacheDir, "catalog.index"))
	write(t, o.CacheDir, "catalog.index", strings.ReplaceAll(string(saved), "NEW", "BAD"))
	_ = expect("damaged", "NEW", 3)
	o.Refresh = true
	_ = expect("refreshed", "NEW", 4)
	o.Refresh, o.MaxAge = false, time.Nanosecond
	_ = expect("aged", "NEW", 5)
	down = errors.New("no route")
	if stale := expect("down", "NEW", 6); !errors.Is(stale, Unreachable) {
		t.Errorf("an old list passed for a fresh one: %v", stale)
	}
	o.Refresh = true
	if _, err := Open(t.Context(), o); !errors.Is(err, Unreachable) {
		t.Error(err)
	}
}

// The stand-in pages as ChannelFinderService's ChannelScroll does: an id is the last name, and null on the empty page.
func TestChannelFinderIsScrolledToItsEnd(t *testing.T) {
	names := []string{"A:1", "B{x}?#", "C:1", "D:1", "E:1"}
	scroll := func(w http.ResponseWriter, r *http.Request) {
		var id any
		page := []any{}
		for _, name := range names {
			if name > r.PathValue("after") && len(page) < 2 && r.FormValue("~tag") == "live" {
				id, page = name, append(page, map[string]any{"name": name, "properties": []any{map[string]string{"name": "recordDesc", "value": "about " + name}}})
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"id": id, "channels": page})
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ChannelFinder/resources/scroll", scroll)
	mux.HandleFunc("GET /ChannelFinder/resources/scroll/{after}", scroll)
	server := httptest.NewServer(mux)
	defer server.Close()
	c := open(t, Options{Sources: []string{"channelfinder+" + server.URL + "?~tag=live"}})
	if e, _ := c.Lookup("E:1"); c.Len() != len(names) || e.Description != "about E:1" {
		t.Errorf("%d channels, and %+v", c.Len(), e)
	}
	if _, err := Open(t.Context(), Options{Sources: []string{"channelfinder+" + server.URL + "/wrong"}}); !errors.Is(err, Unreachable) {
		t.Error(err)
	}
}
