package history_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tandem/internal/machine/history"
)

// The lines follow caPutLogTask.c, caPutJsonLogTask.cpp and iocLogServer.c.

const received = "ioc1.lab:40312 Wed Mar 25 12:00:05 2026 "

func TestAPutIsReadWithItsOwnTimeAndItsWriter(t *testing.T) {
	const inJSON = `{"date":"2026-03-25","time":"12:00:00.000","host":"ws1","user":"ada","pv":"PS:I.VAL",`
	for line, want := range map[string]string{
		`25-Mar-26 12:00:00 ws1 ada PS:I.VAL new=5 old=3`:                            "ada@ws1 wrote PS:I.VAL = 5 (was 3)",
		received + `ring225-Mar-26 12:00:00 ws1 ada PS:I.VAL new=5 old=3`:            "ada@ws1 wrote PS:I.VAL = 5 (was 3), logged by ioc1.lab:40312 ring2",
		`25-Mar-26 12:00:00.000000 ws1 ada PS:I new=5 old=3 min=-1 max=9 burst=4`:    "ada@ws1 wrote PS:I = 5 (was 3) min=-1 max=9 burst=4",
		received + `ring2026-03-25 12:00:00.000000 ws1 ada PS:I new=1e-05 old=nan`:   "ada@ws1 wrote PS:I = 1e-05 (was nan), logged by ioc1.lab:40312 ring",
		`Wed Mar 25 12:00:00 2026 ws1 ada PS:I.VAL new="a old=\"b\" ERROR" old=""`:   `ada@ws1 wrote PS:I.VAL = "a old=\"b\" ERROR" (was "")`,
		`25-Mar-26 12:00:00 ws1 ada PS:I.VAL new=since 11:59:00 today old=`:          "ada@ws1 wrote PS:I.VAL = since 11:59:00 today (was )",
		inJSON + `"new":77.5,"old":"Nan"}`:                                           `ada@ws1 wrote PS:I.VAL = 77.5 (was "Nan")`,
		received + "ring" + inJSON + `"new":[1,2],"new-size":2,"old":[],"area":"A"}`: "ada@ws1 wrote PS:I.VAL = [1,2] (was []) area=A new-size=2, logged by ioc1.lab:40312 ring",
	} {
		for _, file := range []string{"put.log", "put.json"} {
			entries, _, err := readFile(t, file, line+"\r\n"+line+"\n", history.Query{From: noon, To: noon, Channel: "PS:I", Contains: []string{"ada"}})
			if err != nil || len(entries) != 2 || entries[0].Message != want || entries[0].Level != "" {
				t.Fatalf("%s in %s: %+v, %v", line, file, entries, err)
			}
			if p := entries[0].Put; p.Channel != "PS:I" || p.User != "ada" || p.Host != "ws1" {
				t.Errorf("%s: %+v", line, p)
			}
		}
	}
}

func TestOtherLinesAmongPutsKeepTheirMeaning(t *testing.T) {
	text := received + "25-Mar-26 12:00:00 ws1 Ada King PS:I.DRVH new=5 old=3\n" +
		"2026-03-25 12:01:00 ERROR gain changed new=1 old=0\n" +
		"2026-03-25 12:02:00 rf: the gain new=1 old=0\n" +
		received + "?? 12:00:00 ws1 bob PS:I new=1 old=5\n"
	entries, _, err := readFile(t, "ioc.log", text, history.Query{})
	if err != nil || len(entries) != 4 {
		t.Fatal(entries, err)
	}
	if p := entries[0].Put; p == nil || p.User != "Ada King" || p.Channel != "PS:I.DRVH" {
		t.Errorf("%+v", p)
	}
	if e := entries[1]; e.Put == nil || e.Put.User != "bob" || !e.Time.Equal(noon.Add(5*time.Second)) {
		t.Errorf("a put whose own time cannot be read: %+v", e)
	}
	if entries[2].Put != nil || entries[2].Level != "ERROR" || entries[3].Put != nil {
		t.Errorf("%+v", entries[2:])
	}
}

func TestAnyPutSurvivesBothFormats(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := func(label string) string {
			pieces := rapid.SampledFrom([]string{" old=", " new=", `"`, `\`, " 12:00:00 ", "x", " min=1 max=2", "{", `"pv"`})
			return strconv.Quote(strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(r, label), ""))
		}
		want := history.Put{
			Channel: rapid.StringMatching(`[A-Z][A-Z0-9:{}-]{0,20}`).Draw(r, "channel"), User: rapid.StringMatching(`u[a-z0-9._]{0,3}`).Draw(r, "user"),
			Host: rapid.StringMatching(`h[a-z0-9.-]{0,9}|10\.0\.0\.[1-9]`).Draw(r, "host"), New: text("new"), Old: text("old"),
		}
		at := time.Date(2026, 1, rapid.IntRange(1, 60).Draw(r, "day"), 12, 0, rapid.IntRange(0, 9999).Draw(r, "second"), 0, time.Local)
		head := rapid.SampledFrom([]string{"", "ioc20", "ioc=a ", received, received + "b"}).Draw(r, "head")
		lines := fmt.Sprintf("%s%s %s %s %s new=%s old=%s\n", head, at.Format("02-Jan-06 15:04:05"), want.Host, want.User, want.Channel, want.New, want.Old) +
			fmt.Sprintf(`%s{"date":%q,"time":%q,"host":%q,"user":%q,"pv":%q,"new":%s,"old":%s}`,
				head, at.Format(time.DateOnly), at.Format("15:04:05.000"), want.Host, want.User, want.Channel, want.New, want.Old)
		entries, _, err := readFile(t, "put.log", lines, history.Query{})
		if err != nil || len(entries) != 2 {
			r.Fatal(entries, err)
		}
		for _, e := range entries {
			if e.Put == nil || *e.Put != want || !e.Time.Equal(at) {
				r.Fatalf("%s\ngave %+v, %+v", lines, e, e.Put)
			}
		}
	})
}

func FuzzAnyPutLogIsReadOrRefused(f *testing.F) {
	f.Add(received + `25-Mar-26 12:00:00 ws1 ada PS:I new="a" old=3 min=1 max=2`)
	f.Add(`a{"date":"2026-03-25","time":"12:00:00.1","host":"h","user":"u","pv":"p","new":1,"old":2}`)
	f.Fuzz(func(t *testing.T, text string) {
		entries, _, _ := readFile(t, "put.log", text, history.Query{})
		if _, err := json.Marshal(entries); err != nil {
			t.Fatal(err)
		}
		for _, e := range entries {
			if e.Put != nil && !strings.Contains(e.Message, " wrote ") && len(text) < 1000 {
				t.Fatalf("%+v", e)
			}
		}
	})
}
