package incident

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tandem/internal/fault"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func TestASignatureIgnoresOnlyParticulars(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := func() string {
			return fmt.Sprintf("run %s: SR%02dA:SETI = %g is not %q after %s", rapid.StringMatching(`r[a-z2-7]{10}`).Draw(t, "id"), rapid.IntRange(0, 99).Draw(t, "cell"),
				rapid.Float64().Draw(t, "value"), rapid.String().Draw(t, "text"), time.Duration(rapid.Int64Range(0, 1e14).Draw(t, "time")))
		}
		if a, b := message(), message(); Signature("x", a) != Signature("x", b) {
			t.Fatalf("these differ:\n%s\n%s", a, b)
		}
	})
	if Signature("x", "Q1:SETI is lost") == Signature("x", "RF:SETI is lost") || Signature("x", "lost") == Signature("y", "lost") {
		t.Error("another device or code has the same signature")
	}
}

func FuzzWhatIsStoredIsBoundedText(f *testing.F) {
	f.Add(strings.Repeat("é", longestText) + " password=x")
	f.Fuzz(func(t *testing.T, text string) {
		if kept := storable(text); len(kept) > longestText || strings.ToValidUTF8(kept, "") != kept || len(Signature("x", kept)) != 9 {
			t.Fatalf("%q is stored as %q", text, kept)
		}
	})
}

func TestPatternsHaveTrendsAndRemediesVerdicts(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		db, now := storetest.Open(t, address), time.Now()
		const day = 24 * time.Hour
		met := func(message string, times int, ago time.Duration) {
			err := db.Write(t.Context(), func(tx *store.Tx) (err error) {
				for tx.Now = now.Add(-ago); times > 0 && err == nil; times-- {
					err = Record(tx, run.Run{}, "test", fault.Unexpected.New("%s", message), "")
				}
				return err
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		met("forgotten", 1, Kept+day)
		for message, counts := range map[string][2]int{"rising": {1, 12}, "falling": {12, 1}, "steady": {4, 6}, "new": {0, 2}, "cured": {3, 0}} {
			met(message, counts[0], 10*day)
			met(message, counts[1], time.Hour)
		}
		from := db.Read(t.Context())
		patterns, err := Patterns(from, now.Add(-7*day), now)
		if err != nil || len(patterns) != 4 || patterns[0].Count != 12 {
			t.Fatalf("%+v, %v", patterns, err)
		}
		for _, p := range patterns {
			if p.Trend != p.Latest.Message {
				t.Errorf("the trend of %q is %s", p.Latest.Message, p.Trend)
			}
		}
		if kept, _ := Latest(from, Signature("unexpected", "forgotten"), 1); len(kept) > 0 {
			t.Error("an old incident was kept")
		}
		for message, r := range map[string]Remedy{"cured": {Task: Stopped, Fixed: now.Add(-5 * day)}, "steady": {Task: Persists, Fixed: now.Add(-5 * day)},
			"new": {Task: TooEarly, Fixed: now}, "rising": {Task: Open}} {
			if r.Pattern = Signature("unexpected", message); db.Write(t.Context(), r.Save) != nil {
				t.Fatal("a remedy was not saved")
			}
		}
		remedies, err := Remedies(from, now)
		if err != nil || len(remedies) != 4 {
			t.Fatalf("%+v, %v", remedies, err)
		}
		for _, r := range remedies {
			if r.Verdict != r.Task {
				t.Errorf("the verdict is %q, not %q", r.Verdict, r.Task)
			}
		}
	})
}

func TestASecretOfNoKnownFormIsHiddenToo(t *testing.T) {
	t.Setenv("LOGBOOK_PASSWORD", "correct horse")
	if kept := storable("ada:correct horse is refused"); kept != "ada:[hidden] is refused" {
		t.Error(kept)
	}
}

func TestOnlyTheLatestAreKeptAndNoSecretOfTheirSource(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		db := storetest.Open(t, address)
		err := db.Write(t.Context(), func(tx *store.Tx) error {
			met := func(message string) error {
				return Record(tx, run.Run{}, "tool sk-abcdefghijklmnop", fault.Unexpected.New("%s", message), "")
			}
			return errors.Join(met("first"), met("second"), met("third"), tx.Exec(`UPDATE incidents SET seq = $1 WHERE seq = 3`, mostKept), met("fourth"))
		})
		kept, listed := selectIncidents(db.Read(t.Context()), `ORDER BY seq`)
		if err != nil || listed != nil || len(kept) != 3 || kept[0].Message != "second" || kept[2].Source != "tool [hidden]" {
			t.Fatalf("%+v, %v, %v", kept, err, listed)
		}
	})
}
