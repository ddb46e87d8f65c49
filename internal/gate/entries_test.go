package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"tandem/internal/run"
	"tandem/internal/store"
)

func (h *host) find(f AuditFilter) []Entry {
	h.Helper()
	found, err := Entries(h.from(), f)
	h.ok(err)
	return found
}

func TestAChannelAndApprovedFindTheApproverOfALargePlan(t *testing.T) {
	both(t, func(h *host) {
		var targets []map[string]any
		for i := range 300 {
			targets = append(targets, map[string]any{"channel": fmt.Sprintf("M<%d>:SET", i), "id": fmt.Sprintf("epics://REAL%d:X", i), "chosen": i != 7})
		}
		r := h.job(map[string]any{"Payload": map[string]any{"targets": targets}}, run.Waiting)
		h.ok(h.decide(h.approval(r.ID, Pending), bob, yes))
		for _, format := range []string{"today's", "1"} {
			for words, want := range map[string]int{"m<299>:set approved": 1, "approved REAL250:X": 1, "M<7>:SET approved": 0} {
				if found := h.find(AuditFilter{Text: words}); len(found) != want || want > 0 && found[0].Operator != "bob" {
					h.Errorf("in format %s, %q found %d", format, words, len(found))
				}
			}
			h.exec(`UPDATE audit SET detail = $1 WHERE action = 'approval.approved'`, `{"approval":"`+h.approval(r.ID, Approved).ID+`"}`)
		}
	})
}

func TestASearchFoldsCaseBeyondASCIIAndPages(t *testing.T) {
	both(t, func(h *host) {
		h.ok(h.db.Write(h.ctx, func(tx *store.Tx) (err error) {
			for i := 0; i < searchPage+2 && err == nil; i++ {
				summary := "other"
				if i%searchPage == 0 {
					summary = "Überhöhung der Straße, ΟΔΟΣ 100%"
				}
				err = Audit(tx, ada, "test.entry", "", summary, nil)
			}
			return err
		}))
		for _, words := range []string{"überHÖHUNG", "U\u0308berho\u0308hung", "STRASSE οδος", "100%"} {
			if newest, oldest := h.find(AuditFilter{Text: words}), h.find(AuditFilter{Text: words, Oldest: true}); len(newest) != 2 || len(oldest) != 2 {
				h.Errorf("%q found %d and %d", words, len(newest), len(oldest))
			}
		}
		if found := h.find(AuditFilter{Text: "straße", Limit: 1}); len(found) != 1 || found[0].Seq != searchPage+1 {
			h.Errorf("a limit of 1 gave %v", found)
		}
	})
}

func TestOneDamagedEntryIsShownAsSuchInTheListAndInEveryExport(t *testing.T) {
	both(t, func(h *host) {
		for _, damage := range []string{`detail = '{"n":'`, `detail = ''`, `at = 9000000000000000`, `summary = 'forged'`, `hash = 'x'`} {
			h.fillAudit("sound")
			h.exec(`UPDATE audit SET ` + damage + ` WHERE seq = 2`)
			for _, e := range h.find(AuditFilter{}) {
				if (e.Damaged != "") != (e.Seq == 2) {
					h.Errorf("after %s, entry %d says %q", damage, e.Seq, e.Damaged)
				}
			}
			for _, format := range []string{"json", "jsonl", "csv"} {
				var out strings.Builder
				h.ok(Export(h.ctx, &out, format, AuditFilter{After: 1}, func(_ context.Context, f AuditFilter) ([]Entry, error) { return Entries(h.from(), f) }))
				text := out.String()
				if strings.Count(text, "test.entry") != 3 || strings.Count(text, "[damaged: ") != 1 || format == "json" && !json.Valid([]byte(text)) {
					h.Errorf("after %s, the export is %s", damage, text)
				}
			}
			_, err := Verify(h.from(), "")
			h.fails(err, Tampered)
		}
	})
}
