package memory

import (
	"strings"
	"testing"

	"tandem/internal/run"
	"tandem/internal/store/storetest"
	"tandem/internal/watch"
)

func TestAHitInADiagnosisIsNeverTakenForAFact(t *testing.T) {
	from := storetest.Open(t, storetest.SQLite(t)).Read(t.Context())
	r := run.Run{ID: "r1", Kind: watch.KindDiagnosis, State: run.Done, Summary: "diagnose low-beam"}
	r.Reply = "The cavity tripped."
	e, err := entryOfRun(from, r)
	if must(t, err); !strings.Contains(e.title, "guess") || !strings.Contains(e.text, "The cavity tripped.") {
		t.Errorf("%+v", e)
	}
}
