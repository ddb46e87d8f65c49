package history_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tandem/internal/machine/channel"
	"tandem/internal/machine/history"
)

// archiverOf is a stand-in, modelled on the appliance's DataRetrievalServlet and JSONResponse.
func archiverOf(t testing.TB, replies map[string]string) history.Archiver {
	return history.Archiver{URL: serve(t, "GET /retrieval/data/getData.json", func(w http.ResponseWriter, r *http.Request) {
		_, err := time.Parse(time.RFC3339, r.FormValue("from"))
		if reply, ok := replies[r.FormValue("pv")]; ok && err == nil && strings.HasSuffix(r.FormValue("to"), "Z") {
			fmt.Fprint(w, reply)
			return
		}
		http.NotFound(w, r)
	})}
}

// seriesOf has a sample a second from 1000 s after 1970; each of events is its other fields.
func seriesOf(meta string, events ...string) string {
	for i := range events {
		events[i] = fmt.Sprintf(`{ "secs": %d, "nanos": 0, "status":0, %s }`, 1000+i, events[i])
	}
	return "[ \n{ \"meta\": { \"name\": \"X\" " + meta + "},\n\"data\": [ \n" + strings.Join(events, ",\n") + "\n] }\n ]\n"
}

func TestArchivedValuesOfEveryKindAreRead(t *testing.T) {
	for reply, want := range map[string]string{
		seriesOf(``, `"val": 1.5E-9`, `"val": NaN`, `"val": -Infinity`, `"severity": 0`, `"val": 2, "severity": 2`, `"val": 0, "severity": 3904`): "1.5e-09 NO_ALARM,NaN NO_ALARM,-Infinity NO_ALARM, INVALID,2 MAJOR,0 INVALID",
		seriesOf(`, "ENUM_2": "User", "ENUM_0": "Off"`, `"val": 2`, `"val": 1`, `"val": 7`):                                                       "User NO_ALARM,1 NO_ALARM,7 NO_ALARM",
		seriesOf(``, `"val": "a \" NaN \\"`, `"val": [1,NaN]`, `"val": ["I"], "fields": {"DESC": "Infinity"}`):                                    `a " NaN \ NO_ALARM,[1, NaN] NO_ALARM,["I"] NO_ALARM`,
		"[ \n ]": "",
	} {
		series, err := archiverOf(t, map[string]string{"A{B}+C&d": reply}).Read(t.Context(), "A{B}+C&d", time.Unix(0, 0), noon, 0)
		var got []string
		for _, s := range series.Samples {
			got = append(got, s.Value.String()+" "+string(s.Severity))
		}
		if _, encoding := json.Marshal([]any{series, series.Summary()}); err != nil || encoding != nil || strings.Join(got, ",") != want {
			t.Errorf("%q, %v, %v; want %q", got, err, encoding, want)
		}
	}
}

func TestAnyTextAndNumberSurviveTheRespellingOfNaN(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{`"`, `\`, "NaN", "Infinity", " "})).Draw(r, "text"), "")
		x := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)})).Draw(r, "x")
		padding := strings.Repeat(" ", rapid.IntRange(3850, 4000).Draw(r, "padding")) // to straddle the end of a buffer
		reply := seriesOf(padding, fmt.Sprintf(`"val": %q`, text), `"val": `+channel.FormatNumber(x))
		series, err := archiverOf(t, map[string]string{"X": reply}).Read(t.Context(), "X", time.Unix(0, 0), noon, 0)
		if err != nil || series.Samples[0].Value.Text != text || !series.Samples[1].Value.Equal(channel.Number(x)) {
			r.Fatal(series, err)
		}
	})
}

func TestASummaryWeighsSamplesByHowLongTheyHeld(t *testing.T) {
	reply := seriesOf(`, "EGU": "mA"`, `"val": 100`, `"val": 99, "severity": 3`, `"val": NaN`, `"val": 300, "severity": 1`)
	series, err := archiverOf(t, map[string]string{"X": reply}).Read(t.Context(), "X", time.Unix(1000, 0), time.Unix(1006, 0), 0)
	if err != nil {
		t.Fatal(err)
	}
	s := series.Summary()
	if *s.Mean != 250 || math.Abs(*s.Deviation-math.Sqrt(7500)) > 1e-9 || s.Unusable != 2 || s.Alarms != 1 || s.Changes != 1 || !strings.Contains(s.String(), "lowest 100 mA at") {
		t.Error(s)
	}
}

func TestAnArchiverReplyThatIsCutOffOrTooLargeGivesNoSeries(t *testing.T) {
	whole := seriesOf(``, `"val": 1`, `"val": 2`)
	archiver := archiverOf(t, map[string]string{
		"cut": strings.TrimSuffix(whole, " ]\n"), "empty": "", "page": "<html>", "object": "{}",
		"huge": seriesOf(``, `"val": 1`, `"val": [`+strings.Repeat("0,", history.MostValues-1)+"0]"),
	})
	for name, want := range map[string]error{
		"cut": history.ServiceFailed, "empty": history.ServiceFailed, "page": history.ServiceFailed, "object": history.ServiceFailed,
		"huge": history.TooMuch, "unknown": history.NotArchived, "max_1(X)": channel.BadName,
	} {
		if series, err := archiver.Read(t.Context(), name, time.Unix(0, 0), noon, 0); !errors.Is(err, want) || series.Samples != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestValuesAtATimeComeInOrderAndAMissingOneIsNeverZero(t *testing.T) {
	url := serve(t, "POST /retrieval/data/getDataAtTime", func(w http.ResponseWriter, r *http.Request) {
		var names []string
		if json.NewDecoder(r.Body).Decode(&names) != nil || len(names) != 5 || r.Header.Get("Content-Type") != "application/json" || r.FormValue("at") != "1970-01-01T00:20:00Z" {
			t.Errorf("asked for %q at %s", names, r.URL)
		}
		fmt.Fprint(w, `{"A": {"secs": 1000, "val": 0, "severity": 0}, "B": {"secs": 1000, "val": 5, "severity": 3}, "null": {"secs": 1000, "val": null}, "later": {"secs": 1201, "val": 1}}`)
	})
	got, err := history.Archiver{URL: url + "/retrieval"}.At(t.Context(), []string{"B", "A", "null", "later", "absent"}, time.Unix(1200, 0))
	if err != nil {
		t.Fatal(err)
	}
	if got[0].Severity != channel.Invalid || got[0].Value.Number != 5 || got[1].Err != nil || !got[1].Value.Equal(channel.Number(0)) || got[1].Time.Unix() != 1000 {
		t.Errorf("%+v", got[:2])
	}
	for _, reading := range got[2:] {
		if reading.Err == nil || !reading.Value.IsZero() {
			t.Errorf("%+v", reading)
		}
	}
}

func FuzzAnyArchiverReplyGivesAFaultOrASeriesThatEncodes(f *testing.F) {
	f.Add(seriesOf(`, "ENUM_1": "On"`, `"val": NaN`, `"val": [1e308]`, `"val": 1e308`, `"val": -1e308`))
	f.Add(seriesOf(`, "cnxlostepsecs": "1009"`, `"val": 1`, `"val": 1`, `"val": 1, "fields": {"cnxlostepsecs": "1001"}`))
	var current atomic.Pointer[string]
	archiver := history.Archiver{URL: serve(f, "/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, *current.Load()) })}
	f.Fuzz(func(t *testing.T, reply string) {
		current.Store(&reply)
		for _, bin := range []time.Duration{0, time.Second} {
			series, err := archiver.Read(t.Context(), "X", time.Unix(0, 0), noon, bin)
			_, encoding := json.Marshal([]any{series, series.Summary(), history.Chart([]history.Series{series})})
			if err != nil && !errors.Is(err, history.ServiceFailed) || encoding != nil {
				t.Fatal(err, encoding)
			}
		}
	})
}
