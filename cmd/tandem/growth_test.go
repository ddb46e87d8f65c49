//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tandem/internal/gate"
	"tandem/internal/machine/plan"
	"tandem/internal/run"
	"tandem/internal/store"
	"tandem/internal/store/storetest"
	"tandem/internal/upkeep"
)

// store opens the team's store.
func (m *team) store() *store.DB {
	return storetest.Open(m.t, strings.TrimPrefix(m.env[len(m.env)-1], "TANDEM_STORE_URL="))
}

// age makes every run that has ended a week older.
func age(t *testing.T, db *store.DB) {
	t.Helper()
	equal(t, "the error", db.Write(t.Context(), func(tx *store.Tx) error {
		return tx.Exec(`UPDATE runs SET ended_at = ended_at - 604800000 WHERE ended_at > 0`)
	}), nil)
}

// crashed leaves a scan interrupted, with its locks and some stored progress.
func (m *team) crashed(db *store.DB) string {
	m.write("slow.yaml", `actions: [{type: scan, channel: "SR02A-PC-HSTR-01:SETI", start: 0.1, stop: 0.2, steps: 5001, dwell: 0.02}]`)
	before := m.latest().ID
	p := m.start("plans", "run", "slow.yaml", "--approve")
	until(m.t, "the scan's progress", func() bool { r := m.latest(); return r.ID != before && progressOf(m.t, db, r.ID) > 1 })
	_ = p.cmd.Process.Kill()
	return m.ends(m.latest().ID, run.Interrupted).ID
}

func progressOf(t *testing.T, db *store.DB, id string) int {
	t.Helper()
	events, err := run.Events(db.Read(t.Context()), run.EventFilter{Root: id, Type: plan.EventProgress})
	equal(t, "the error", err, nil)
	return len(events)
}

func TestProgressIsDroppedOnlyOnceARunIsDoneAndItsFollowersHaveHadTime(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		db := m.store()
		old := ask[run.Run](m.workspace, 0, "plans", "run", "scan.yaml", "--approve")
		interrupted := m.crashed(db)
		fresh := ask[run.Run](m.workspace, 0, "plans", "run", "scan.yaml", "--approve")
		equal(t, "the done scan has progress", progressOf(t, db, old.ID) > 0, true)
		shown := m.run(0, "--json", "runs", "show", old.ID)
		equal(t, "the error", db.Write(t.Context(), func(tx *store.Tx) error {
			return tx.Exec(`UPDATE runs SET ended_at = 1000 WHERE id <> $1`, fresh.ID)
		}), nil)
		until(t, "the progress is dropped", func() bool { return progressOf(t, db, old.ID) == 0 })
		equal(t, "the result", string(ask[run.Run](m.workspace, 0, "runs", "show", old.ID).Result), string(decode[run.Run](t, shown).Result))
		equal(t, "the interrupted scan has progress", progressOf(t, db, interrupted) > 0, true)
		equal(t, "the fresh scan has progress", progressOf(t, db, fresh.ID) > 0, true)
	})
}

func TestPruningShowsFirstAndLeavesTheAuditLogTheUsageAndWhatIsStillNeeded(t *testing.T) {
	eachTeam(t, "", func(t *testing.T, m *team) {
		db := m.store()
		scan := ask[run.Run](m.workspace, 0, "plans", "run", "scan.yaml", "--approve")
		task := m.submit("p", "delegate general trim it", "")
		m.approve("task", "plan", "response")
		m.ends(task, run.Done)
		talk := ask[run.Run](m.workspace, 0, "ask", "hello")
		m.write("set.yaml", `actions: [{type: write, channel: "`+corrector+`", value: 0.3}]`)
		undone := ask[run.Run](m.workspace, 0, "plans", "run", "set.yaml", "--approve")
		locking := m.crashed(db)
		age(t, db)
		m.run(0, "ask", "--thread", talk.Thread, "again")
		m.run(0, "undo", undone.ID, "--approve")
		usage, head := m.call(200, "GET", "/api/v1/usage", ""), ask[gate.Head](m.workspace, 0, "audit", "verify")

		contains(t, m.run(0, "runs", "prune", "--before", "1d"), scan.ID, "Nothing has been removed", "run "+locking+" holds locks")
		m.read(scan.Artifacts[0])
		m.run(2, "runs", "prune")
		m.afar(m.url, "oscar", "operator").run(3, "runs", "prune", "--before", "1d", "--yes")
		pruned := ask[upkeep.Pruning](m.afar(m.url, "alan", "admin"), 0, "runs", "prune", "--before", "1d", "--yes")
		equal(t, "the runs removed", len(pruned.Runs), 4)
		equal(t, "the old runs kept", len(pruned.Kept), 3)
		for _, r := range pruned.Runs {
			m.run(2, "runs", "show", r.ID)
			_, err := os.Stat(filepath.Join(m.dir, "runs", r.ID))
			equal(t, "its folder is gone", os.IsNotExist(err), true)
		}
		for _, id := range []string{talk.ID, undone.ID, locking} {
			m.run(0, "runs", "show", id)
		}
		equal(t, "the usage", m.call(200, "GET", "/api/v1/usage", ""), usage)
		m.run(0, "audit", "verify", "--anchor", head.Hash)
		contains(t, m.run(0, "audit", "list", "--action", "runs.pruned"), "alan")

		// Only the logs of what happened may still name a run that is gone.
		from, query := db.Read(t.Context()), `SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = 'run'`
		if db.Postgres {
			query = `SELECT table_name FROM information_schema.columns WHERE column_name = 'run' AND table_schema = current_schema()`
		}
		tables, err := store.Column[string](from, query)
		equal(t, "the tables were listed", err == nil && len(tables) > 5, true)
		for _, table := range tables {
			left, err := store.Scalar[int](from, `SELECT COUNT(*) FROM `+table+` WHERE run <> '' AND run NOT IN (SELECT id FROM runs)`)
			if err != nil || left > 0 && table != "audit" && table != "incidents" {
				t.Errorf("%s has %d rows of pruned runs (%v)", table, left, err)
			}
		}
	})
}

func TestEveryWritableChannelIsNeverFewerBecauseTheCatalogIsMissing(t *testing.T) {
	w, _ := ring(t, "")
	w.write("safety_limits.toml", "[\"COR:SETI\"]\nmin = -1\nmax = 1\n[\"M:*\"]\nmin = -9\nmax = 9\n")
	for catalog, code := range map[string]string{"": "catalog.not_configured", `catalog = ["gone.csv"]`: "gone.csv"} {
		w.write("tandem.toml", "[control]\nsystem = \"epics\"\n"+catalog)
		contains(t, w.run(2, "--json", "snapshots", "save", "all.snp"), code, "M:*")
	}
	w.write("safety_limits.toml", "[\"COR:SETI\"]\nmin = -1\nmax = 1\n[\"M:*\"]\nwritable = false\n")
	contains(t, w.run(0, "snapshots", "save", "all.snp"), "Saved 1 of 1")
}
