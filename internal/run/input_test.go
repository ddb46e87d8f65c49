package run

import (
	"strings"
	"testing"

	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func TestTheRowThatEveryCommitRewritesDoesNotGrowWithTheInput(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		h := newHost(t, address, nil)
		large := strings.Repeat("x", 1<<20)
		id := h.submit(Spec{Kind: "test", Input: large})
		var input string
		if h.ok(h.is(id, Queued).Decode(&input)); input != large {
			t.Errorf("the input came back with %d bytes", len(input))
		}
		rows, err := h.DB.SQL.QueryContext(h.ctx, `SELECT * FROM runs`)
		h.ok(err)
		defer rows.Close()
		columns, err := rows.Columns()
		h.ok(err)
		h.ok(rows.Err())
		for _, column := range columns {
			size, err := store.Scalar[int](h.from(), `SELECT COALESCE(LENGTH(CAST(`+column+` AS TEXT)), 0) FROM runs`)
			if h.ok(err); size > 1000 {
				t.Errorf("runs.%s holds %d bytes", column, size)
			}
		}
	})
}
