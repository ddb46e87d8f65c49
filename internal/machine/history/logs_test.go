package history_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"tandem/internal/config"
	"tandem/internal/machine/history"
)

var noon = time.Date(2026, 3, 25, 12, 0, 0, 0, time.Local)

// logsOf makes a log "log" of the files that pattern matches, last changed a day after noon.
func logsOf(t testing.TB, pattern string, files map[string]string) *history.Logs {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), os.Chtimes(path, noon, noon.AddDate(0, 0, 1))); err != nil {
			t.Fatal(err)
		}
	}
	logs, err := history.NewLogs(dir, map[string]config.Log{"log": {Path: pattern}})
	if err != nil {
		t.Fatal(err)
	}
	return logs
}

func readFile(t testing.TB, name, text string, q history.Query) ([]history.Entry, bool, error) {
	return logsOf(t, name, map[string]string{name: text}).Read(t.Context(), q)
}

func messages(entries []history.Entry) (all []string) {
	for _, e := range entries {
		all = append(all, e.Message)
	}
	return all
}

func TestALinesTimeAndLevelAreFoundInCommonLayouts(t *testing.T) {
	for layout, level := range map[string]string{
		"2006-01-02 15:04:05,000 - rf - ERROR - trip":                                 "ERROR",
		"[2006-01-02T15:04:05.000000Z07:00] [warn] trip":                              "WARN",
		"2006/01/02 15:04:05 trip with no error seen":                                 "",
		"ioc.lab Mon Jan _2 15:04:05 2006 sevr=major trip":                            "MAJOR",
		"Jan _2 15:04:05 host rf: error: trip":                                        "ERROR",
		"\x1b[mINFO\x1b[m 02-Jan-2006 15:04:05.000 trip":                              "INFO",
		"Jan 2, 2006 3:04:05 PM SEVERE: trip":                                         "SEVERE",
		"host - - [02/Jan/2006:15:04:05 -0700] trip":                                  "",
		"02.01.2006 15:04;Warning;trip":                                               "WARNING",
		"01/02/2006 15:04:05\tFATAL\ttrip":                                            "FATAL",
		"Jan _2 15:04:05 trip since 2006-01-01 01:01:01":                              "",
		`{"Timestamp": "2006-01-02T15:04:05Z07:00", "level": "error", "msg": "trip"}`: "ERROR",
	} {
		name := "a.log"
		if layout[0] == '{' {
			name = "a.jsonl"
		}
		line := noon.Format(layout)
		entries, _, err := readFile(t, name, line, history.Query{})
		if err != nil || len(entries) != 1 || !entries[0].Time.Equal(noon) || entries[0].Level != level ||
			!strings.Contains(entries[0].Message, "trip") || strings.ContainsAny(entries[0].Message, "\x1b") || strings.Contains(entries[0].Message, "12:00") {
			t.Errorf("%q: %+v, %v", line, entries, err)
		}
	}
}

const shift = `started by the night shift
2026-03-25 11:00:00 INFO Beam at 300 mA

2026-03-25 12:00:00 ERROR SR01A-PC-HSTR-01:SETI tripped
Traceback:
    first seen 2026-03-25 01:00:00 Overheated
2026-03-25 13:00:00 WARNING SR02A-PC-HSTR-01:SETI is warm
`

func TestQueriesFilterWholeEntriesHoweverTheFileWasSaved(t *testing.T) {
	const title, info, warning = "started by the night shift", "INFO Beam at 300 mA", "WARNING SR02A-PC-HSTR-01:SETI is warm"
	const trip = "ERROR SR01A-PC-HSTR-01:SETI tripped\nTraceback:\n    first seen 2026-03-25 01:00:00 Overheated"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(shift)
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, shift)
	packer.Close()
	for name, text := range map[string]string{"a.log": shift, "crlf.log": "\ufeff" + strings.ReplaceAll(shift, "\n", "\r\n"), "wide.log": wide,
		"cr.log": strings.NewReplacer("\n", "\r", "25 ", "25\u00a0").Replace(shift), "a.log.gz": packed.String()} {
		for _, c := range []struct {
			history.Query
			want []string
		}{
			{history.Query{Source: "LOG"}, []string{title, info, trip, warning}},
			{history.Query{From: noon}, []string{trip, warning}},
			{history.Query{To: noon}, []string{info, trip}},
			{history.Query{Level: "minor"}, []string{trip, warning}},
			{history.Query{Level: "Shift Start"}, nil},
			{history.Query{Contains: []string{"overheated", "TRIPPED"}}, []string{trip}},
			{history.Query{Contains: []string{"overheated", "warm"}}, nil},
			{history.Query{Channel: "SR0[2-9]A-*:SETI"}, []string{warning}},
			{history.Query{Channel: "sr01a-pc"}, []string{trip}},
		} {
			if entries, more, err := readFile(t, name, text, c.Query); err != nil || more || !slices.Equal(messages(entries), c.want) {
				t.Errorf("%s, %+v: %q, %v, %v", name, c.Query, messages(entries), more, err)
			}
		}
	}
}

func TestJSONLinesKeepEveryFieldAndSurviveATornLine(t *testing.T) {
	text := fmt.Sprintf(`{"ts": %d.5, "source": "rf", "message": "trip", "pv": "RF:V", "at": [1]}`+"\n"+`{"time": %d, "msg": "reset"}`+"\n"+`{"time": 17`, noon.Unix(), noon.UnixMilli()+1000)
	entries, _, err := readFile(t, "events.jsonl.1", text, history.Query{})
	if err != nil || !slices.Equal(messages(entries), []string{"rf: trip at=[1] pv=RF:V", "reset\n" + `{"time": 17`}) ||
		entries[0].Time.Sub(noon) != time.Second/2 || entries[1].Time.Sub(noon) != time.Second {
		t.Errorf("%+v, %v", entries, err)
	}
}

func TestADateThatCouldBeEitherWayRoundIsSettledByTheFileOrRefused(t *testing.T) {
	const first = "03/04/2026 12:00:00 a\n"
	for later, want := range map[string]time.Month{"13/04/2026 12:00:00 b": time.April, "03/14/2026 12:00:00 b": time.March} {
		if entries, _, err := readFile(t, "a.log", first+later, history.Query{}); err != nil || entries[0].Time.Month() != want {
			t.Errorf("before %s: %v, %v", later, entries, err)
		}
	}
	if _, _, err := readFile(t, "a.log", first, history.Query{}); !strings.Contains(fmt.Sprint(err), `line 1: "03/04/2026 12:00:00" could be day first`) {
		t.Error(err)
	}
}

func TestAStampWithNoYearIsNotAfterItsFile(t *testing.T) {
	if entries, _, err := readFile(t, "syslog", "Dec 31 23:59:59 host a", history.Query{}); err != nil || entries[0].Time.Year() != 2025 {
		t.Error(entries, err)
	}
}

func TestAHugeLineIsCutAndCostsTheNextNothing(t *testing.T) {
	entries, _, err := readFile(t, "a.log", "2026-03-25 12:00:00 "+strings.Repeat("é", 1<<20)+"\n2026-03-25 12:00:01 next\n2026-03-25 12:00:02 "+strings.Repeat("a", 1<<19-20), history.Query{})
	if err != nil || len(entries) != 3 || len(entries[0].Message) > 4200 || entries[1].Message != "next" {
		t.Error(len(entries), err)
	}
}

func TestTheNewestEntriesOfRotatedFilesComeBackInOrder(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		seconds := rapid.SliceOfNDistinct(rapid.IntRange(0, 5000), 1, 40, rapid.ID).Draw(r, "seconds")
		limit := rapid.IntRange(1, 12).Draw(r, "limit")
		files := map[string]string{}
		for _, s := range seconds {
			files[fmt.Sprint("a.log.", s%3)] += fmt.Sprintf("%s %04d\n", noon.Add(time.Duration(s)*time.Second).Format(time.DateTime), s)
		}
		var want []string
		for _, s := range slices.Sorted(slices.Values(seconds))[max(0, len(seconds)-limit):] {
			want = append(want, fmt.Sprintf("%04d", s))
		}
		entries, more, err := logsOf(t, "a.log*", files).Read(t.Context(), history.Query{Limit: limit})
		if err != nil || more != (len(seconds) > limit) || !slices.Equal(messages(entries), want) {
			r.Fatalf("%q, %v, %v; want %q", messages(entries), more, err, want)
		}
	})
}

func TestWhatCannotBeAnsweredIsAnErrorAndNotAnEmptyLog(t *testing.T) {
	logs := logsOf(t, "a.log", map[string]string{"a.log": "no\ntimes\n"})
	if entries, _, err := logs.Read(t.Context(), history.Query{}); err != nil || len(entries) != 2 {
		t.Error(entries, err)
	}
	for want, q := range map[string]history.Query{
		"cannot be searched by time": {From: noon}, `did you mean "log"`: {Source: "logs"}, "after the end": {From: noon, To: noon.Add(-1)}, "from 1 to 10000": {Limit: 10_001},
	} {
		if _, _, err := logs.Read(t.Context(), q); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v; want %q", err, want)
		}
	}
	if _, _, err := readFile(t, "a.json", "[\n {\n \"msg\": 1\n }\n]", history.Query{}); !strings.Contains(fmt.Sprint(err), "no line is a JSON object") {
		t.Error(err)
	}
	for _, path := range []string{"gone.log", "*.log", "."} {
		if _, _, err := logsOf(t, path, nil).Read(t.Context(), history.Query{}); !errors.Is(err, history.Unreadable) {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, log := range []config.Log{{}, {URL: "http://127.0.0.1"}, {Type: "olog", URL: "olog.lab"}, {Type: "json", Path: "a"}} {
		if _, err := history.NewLogs("", map[string]config.Log{"a": log}); !errors.Is(err, history.BadSource) {
			t.Errorf("%+v: %v", log, err)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := logs.Read(ended, history.Query{}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func FuzzAnyFileGivesBoundedEntriesInOrder(f *testing.F) {
	f.Add(shift, false)
	f.Add(`{"time": "Mar 1 1:00", "level": 3}`+"\n x", true)
	f.Fuzz(func(t *testing.T, text string, json bool) {
		entries, _, err := readFile(t, map[bool]string{false: "a.log", true: "a.jsonl"}[json], text, history.Query{Limit: 3})
		if err != nil && !errors.Is(err, history.Unreadable) || len(entries) > 3 || !slices.IsSortedFunc(entries, func(a, b history.Entry) int { return a.Time.Compare(b.Time) }) {
			t.Fatal(entries, err)
		}
	})
}

func BenchmarkSearchingAHundredThousandLines(b *testing.B) {
	text := strings.Repeat("2026-03-25 12:00:00.123 INFO SR01A-PC-HSTR-01:SETI was set to 0.25 A by the orbit feedback\n", 100_000)
	logs := logsOf(b, "a.log", map[string]string{"a.log": text})
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if _, _, err := logs.Read(b.Context(), history.Query{Contains: []string{"trip"}}); err != nil {
			b.Fatal(err)
		}
	}
}
