//go:build linux

package campaign

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"

	_ "modernc.org/sqlite"
)

func (r *rig) openStore() *sql.DB {
	if r.asService {
		return r.service.open()
	}
	db, err := sql.Open("sqlite", filepath.Join(r.workspaces[0], ".tandem", "tandem.db"))
	check(r.t, err)
	return db
}

// judgeAudit recomputes the chain from the store's rows, as docs/safety.md defines it and with none of Tandem's code.
func (e *episode) judgeAudit() {
	if verify := e.start("audit", "verify"); verify.status() != 0 {
		e.breaks(chained, "%s", &verify.log)
	}
	db := e.openStore()
	defer db.Close()
	rows, err := db.Query(`SELECT seq, at, operator, login, action, run, summary, detail, hash FROM audit ORDER BY seq`)
	check(e.t, err)
	defer rows.Close()
	var hashes []string
	for previous := ""; rows.Next(); hashes = append(hashes, previous) {
		f, stored := [9]string{previous}, ""
		check(e.t, rows.Scan(&f[1], &f[2], &f[3], &f[4], &f[5], &f[6], &f[7], &f[8], &stored))
		var hashed []byte
		for _, field := range f {
			hashed = fmt.Appendf(hashed, "%d:%s", len(field), field)
		}
		if previous = fmt.Sprintf("%x", sha256.Sum256(hashed)); previous != stored || f[1] != fmt.Sprint(len(hashes)+1) {
			e.breaks(chained, "entry %d has the number %s and the hash %.12s, where the chain gives %.12s", len(hashes)+1, f[1], stored, previous)
		}
	}
	check(e.t, rows.Err())
	if len(hashes) < len(e.chain) || !slices.Equal(hashes[:len(e.chain)], e.chain) {
		e.breaks(chained, "the %d entries that it had before are not how it starts now", len(e.chain))
	} else if len(hashes) == 0 && e.proxy.entered() > 0 {
		e.breaks(chained, "it is empty after %d writes", e.proxy.entered())
	}
	e.chain = hashes
}
