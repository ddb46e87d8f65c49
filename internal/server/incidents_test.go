package server

import (
	"path/filepath"
	"testing"
	"time"

	"tandem/internal/access"
	"tandem/internal/store"
)

func TestFailingRequestsCannotFillTheStore(t *testing.T) {
	l := newLab(t, filepath.Join(t.TempDir(), "tandem.db"), "")
	stored := func() int { return must(store.Scalar[int](l.app.DB.Read(l.ctx), `SELECT COUNT(*) FROM incidents`)) }
	equal(t, "a stranger's answer", l.stranger("GET /api/v1/runs/nope", "").status, 401)
	equal(t, "a stranger's errors", stored(), 0)

	eve, began := l.user("eve", access.Viewer), time.Now()
	for range 100 {
		equal(t, "the answer", eve.do("GET /api/v1/runs/nope", "").status, 404)
	}
	count := stored()
	if most := burstSeconds + 1 + int(time.Since(began).Seconds()); count == 0 || count > most {
		t.Errorf("%d errors were stored, not 1 to %d", count, most)
	}
	l.user("ada", access.Viewer).do("GET /api/v1/runs/nope", "")
	equal(t, "the errors with another person's", stored(), count+1)
}
