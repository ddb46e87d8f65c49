package history_test

import (
	"errors"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"tandem/internal/machine/history"
)

func berlinNoon(t testing.TB) time.Time {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2026, 3, 10, 12, 0, 0, 0, berlin)
}

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	now := berlinNoon(t)
	for want, texts := range map[string][]string{
		"2026-03-10 12:00:00": {"now", " NOW ", "0s", "12:00", "12:00 PM", "11:00Z"},
		"2026-03-10 04:00:00": {"8h", "-8h", "8 Hours ago", "last 8 hours", "now-8h", "480m", "7h 60min", "4:00", "today at 04:00", "since 4:00am"},
		"2026-03-10 11:00:00": {"an hour ago", "last hour", "the past hour"},
		"2026-03-09 00:00:00": {"yesterday", "1.5d", "1d12h", "2026-03-09", "2026/3/9", "9 March 2026", "March 9th, 2026", "09.03.2026", "Mar 9", "9-Mar-2026", "yesterday 12:00 am"},
		"2026-03-09 14:30:00": {"14:30", "Yesterday 2:30 pm", "2026-03-09T13:30:00Z", "2026-03-09 08:30 -05:00", "2026-03-09 19:00+0530", "2026-03-09 15:30:00+02", "1773063000", "1773063000000"},
		"2025-12-25 00:00:00": {"25/12/2025", "12/25/2025", "25 Dec"},
		"2026-02-02 00:00:00": {"02/02/2026"},
	} {
		for _, text := range texts {
			if got, err := history.ParseTime(text, now); err != nil || got.In(now.Location()).Format(time.DateTime) != want {
				t.Errorf("%q: %v, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestATimeThatIsAmbiguousOrImpossibleIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"01/02/2026": "day first or month first", "2025-10-26 02:30": "comes twice", "2025-03-30 02:30": "exists", "2026-02-30": "exists",
		"25:00": "exists", "13:00 pm": "exists", "8": "not a time", "": "not a time", "2 months ago": "not a time", "1y": "not a time", "500ms": "not a time",
		"01/02/26": "not a time", "2026-03-01 12:00 EST": "not a time", "20260301": "not a time", "999999999999w": "not a time", "yesterday noon": "not a time",
	} {
		if got, err := history.ParseTime(text, berlinNoon(t)); !errors.Is(err, history.BadTime) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, %v; want %q", text, got, err, want)
		}
	}
}

func TestAnyMomentReadsBackFromItsCommonSpellings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", rapid.IntRange(-48, 56).Draw(t, "quarters")*900)
		moment := time.Unix(rapid.Int64Range(1e8, 4e9).Draw(t, "seconds"), 0).In(zone)
		for _, layout := range []string{time.RFC3339, time.RFC1123Z, time.ANSIC, time.RubyDate, time.DateTime, "January 2, 2006 3:04:05 PM", "02/Jan/2006:15:04:05 -0700", "02.01.2006 15:04:05"} {
			if got, err := history.ParseTime(moment.Format(layout), time.Now().In(zone)); err != nil || !got.Equal(moment) {
				t.Fatalf("%s: %v, %v", moment.Format(layout), got, err)
			}
		}
	})
}

func FuzzATimeIsReadOrRefusedWithItsFault(f *testing.F) {
	for _, text := range []string{"8h", "yesterday 2:30 pm", "2026-03-09T13:30:00.5+01:00", "1773063000.25", "9 Mar"} {
		f.Add(text)
	}
	now := berlinNoon(f)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := history.ParseTime(text, now)
		if err != nil && !errors.Is(err, history.BadTime) || err == nil && strings.HasSuffix(text, " ago") && got.After(now) {
			t.Fatal(got, err)
		}
	})
}
