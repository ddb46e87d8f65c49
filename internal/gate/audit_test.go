package gate

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"tandem/internal/run"
	"tandem/internal/store"
)

func (h *host) fillAudit(summary string) Head {
	h.exec(`DELETE FROM audit`)
	h.exec(`UPDATE audit_head SET seq = 0, hash = ''`)
	for i := range 4 {
		h.ok(h.db.Write(h.ctx, func(tx *store.Tx) error { return Audit(tx, ada, "test.entry", "r1", summary, map[string]int{"n": i}) }))
	}
	head, err := Verify(h.from(), "")
	if h.ok(err); head.Entries != 4 {
		h.Fatalf("the head is %+v", head)
	}
	return head
}

func TestVerifyNamesAChangedDeletedOrTruncatedEntry(t *testing.T) {
	both(t, func(h *host) {
		edits := map[string]string{
			`DELETE FROM audit WHERE seq = 1`:            "entry 1 is missing",
			`DELETE FROM audit WHERE seq = 3`:            "entry 3 is missing",
			`DELETE FROM audit WHERE seq > 2`:            "ends at entry 2, but 4 were written",
			`DELETE FROM audit`:                          "ends at entry 0",
			`DELETE FROM audit_head WHERE seq = 4`:       "0 heads",
			`UPDATE audit SET at = at + 1 WHERE seq = 2`: "entry 2 has been changed",
		}
		for _, column := range []string{"operator", "login", "action", "run", "summary", "detail", "hash"} {
			edits[`UPDATE audit SET `+column+` = '1' WHERE seq = 2`] = "entry 2 has been changed"
		}
		for edit, want := range edits {
			h.fillAudit("text with \x00, \xff and é")
			h.exec(edit)
			_, err := Verify(h.from(), "")
			if h.fails(err, Tampered); !strings.Contains(err.Error(), want) {
				h.Errorf("%s gave: %v", edit, err)
			}
			h.exec(`INSERT INTO audit_head SELECT 0, '' WHERE NOT EXISTS (SELECT 1 FROM audit_head)`)
		}
	})
}

func TestAHeadKeptElsewhereExposesARewrittenChain(t *testing.T) {
	both(t, func(h *host) {
		kept := h.fillAudit("true")
		h.pending()
		_, err := Verify(h.from(), kept.Hash)
		h.ok(err)
		h.fillAudit("false")
		_, err = Verify(h.from(), kept.Hash)
		h.fails(err, Tampered)
	})
}

func TestTheHashIsMadeAsDocumented(t *testing.T) {
	both(t, func(h *host) {
		h.fillAudit("é")
		entries, err := Entries(h.from(), AuditFilter{Action: "test", Operator: "ada", Before: 3})
		h.ok(err)
		input := fmt.Sprintf(`64:%s1:213:%d3:ada9:ada-login10:test.entry2:r12:é7:{"n":1}`, entries[1].Hash, entries[0].Time.UnixMilli())
		if want := fmt.Sprintf("%x", sha256.Sum256([]byte(input))); entries[0].Hash != want {
			h.Fatalf("the hash is %s, want %s", entries[0].Hash, want)
		}
	})
}

func TestNothingStartsIfTheAuditLogCannotBeWritten(t *testing.T) {
	both(t, func(h *host) {
		waiting, approved := h.pending(), h.pending()
		h.ok(h.decide(approved, bob, yes))
		inAdvance := h.submit(run.Spec{Kind: "job", Input: map[string]any{"ApprovedBy": ada}})
		h.start = func(tx *store.Tx) error { return Audit(tx, ada, "job.started", "", "", nil) }
		h.exec(`ALTER TABLE audit RENAME TO gone`)

		h.fails(h.decide(waiting, bob, yes), store.Unavailable)
		h.step(waiting.Run, run.Waiting)
		h.fails(h.runs.Execute(h.ctx, inAdvance), store.Unavailable)
		h.fails(h.runs.Execute(h.ctx, approved.Run), store.Unavailable)
		if h.started.Load() > 0 || !h.approval(approved.Run, Approved).Usable() {
			h.Fatal("work started, or its approval was used up")
		}
	})
}

func TestAChangeOfLimitsIsAuditedOnceAndAWorkerWithOthersIsRefused(t *testing.T) {
	both(t, func(h *host) {
		enforce := func(limit int, follower bool) error {
			return h.Enforce(h.ctx, ada, fmt.Sprint(limit), func() map[string]any { return map[string]any{"A": limit, "B": 0} }, follower)
		}
		for _, limit := range []int{1, 1, 2} {
			h.ok(enforce(limit, false))
		}
		h.ok(enforce(2, true))
		h.fails(enforce(1, true), LimitsDiffer)
		h.audited("", "ada:limits.loaded ada:limits.changed")
		entries, err := Entries(h.from(), AuditFilter{Limit: 1})
		if h.ok(err); string(entries[0].Detail) != `{"digest":"2","tables":{"A":{"after":2,"before":1}}}` {
			h.Fatalf("it audited %s", entries[0].Detail)
		}
	})
}
