package store_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"tandem/internal/store"
	"tandem/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exec(t *testing.T, db *store.DB, statement string, args ...any) {
	t.Helper()
	ok(t, db.Write(t.Context(), func(tx *store.Tx) error { return tx.Exec(statement, args...) }))
}

func TestConcurrentFirstOpensMigrateOnceAndWritersTakeTurns(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		const processes, each = 8, 10
		var all sync.WaitGroup
		for range processes {
			db := storetest.Open(t, address)
			all.Go(func() {
				for range each {
					err := db.Write(t.Context(), func(tx *store.Tx) error {
						seen, err := store.Scalar[int64](tx, `SELECT seq FROM audit_head`)
						return errors.Join(err, tx.Exec(`UPDATE audit_head SET seq = $1`, seen+1))
					})
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		all.Wait()
		counts, err := store.Column[int](storetest.Open(t, address).Read(t.Context()), `SELECT seq FROM audit_head`)
		if err != nil || !slices.Equal(counts, []int{processes * each}) {
			t.Fatalf("the counter is %v (%v)", counts, err)
		}
	})
}

func TestOnlyACommitIsSeenOrSignalled(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		db := storetest.Open(t, address)
		changed, refusal := db.Changed(), errors.New("no")
		err := db.Write(t.Context(), func(tx *store.Tx) error {
			ok(t, tx.Exec(`UPDATE audit_head SET seq = 7`))
			return refusal
		})
		if seq, _ := store.Scalar[int](db.Read(t.Context()), `SELECT seq FROM audit_head`); !errors.Is(err, refusal) || seq != 0 {
			t.Fatalf("a failed change gave %v and left %d", err, seq)
		}
		select {
		case <-changed:
			t.Fatal("a rollback was signalled")
		default:
		}
		ctx, cancel := context.WithCancel(t.Context())
		ok(t, db.Write(ctx, func(tx *store.Tx) error {
			cancel()
			return tx.Exec(`UPDATE audit_head SET seq = 8`)
		}))
		<-changed
	})
}

func TestTextTimesAndJSONComeBackAlikeFromBothDatabases(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		db := storetest.Open(t, address)
		at := time.UnixMilli(1_800_000_000_123).UTC()
		exec(t, db, `INSERT INTO events VALUES (1, $1, '', '', $2, $3), (2, '', '', '', $4, 'null')`,
			"a\x00b\xff'; --", at, store.JSON([]string{"x\x00"}), time.Time{})
		type row struct {
			text string
			at   time.Time
			data []string
		}
		rows, err := store.All(db.Read(t.Context()), func(r *row) []any { return []any{&r.text, store.Time(&r.at), store.JSON(&r.data)} },
			`SELECT run, at, data FROM events ORDER BY seq`)
		ok(t, err)
		if got := rows[0]; got.text != "a\uFFFDb\uFFFD'; --" || got.at != at || got.data[0] != "x\x00" || !rows[1].at.IsZero() || rows[1].data != nil {
			t.Fatalf("got %+v", rows)
		}
	})
}

func TestAStoreFromALaterReleaseIsRefused(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		exec(t, storetest.Open(t, address), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)`)
		if err := storetest.Open(t, address).Ready(t.Context()); !errors.Is(err, store.TooNew) {
			t.Fatalf("got %v", err)
		}
	})
}

func TestAFileThatIsNoStoreIsReportedAndLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.db")
	const notes = "the shift's notes, which are long enough to be taken for a header"
	ok(t, os.WriteFile(path, []byte(notes), 0o600))
	err := storetest.Open(t, path).Ready(t.Context())
	if left, _ := os.ReadFile(path); !errors.Is(err, store.Unavailable) || string(left) != notes {
		t.Fatalf("got %v, and the file holds %q", err, left)
	}
}

func TestABackupOpensAsAStoreWhateverItsPath(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "a b?#%20é")
	db := storetest.Open(t, filepath.Join(folder, "tandem.db"))
	exec(t, db, `UPDATE audit_head SET seq = 5`)
	ok(t, db.Backup(t.Context(), filepath.Join(folder, "copy.db")))
	if seq, err := store.Scalar[int](storetest.Open(t, filepath.Join(folder, "copy.db")).Read(t.Context()), `SELECT seq FROM audit_head`); seq != 5 {
		t.Fatalf("the copy holds %d (%v)", seq, err)
	}
}

func TestAProcessThatWritesWithoutABreakLetsOthersIn(t *testing.T) {
	storetest.Each(t, func(t *testing.T, address string) {
		hog, other := storetest.Open(t, address), storetest.Open(t, address)
		ok(t, other.Ready(t.Context()))
		ctx, cancel := context.WithCancel(t.Context())
		hogging := make(chan struct{})
		begun := sync.OnceFunc(func() { close(hogging) })
		var hogs sync.WaitGroup
		defer hogs.Wait()
		defer cancel()
		hogs.Go(func() {
			for ctx.Err() == nil {
				_ = hog.Write(ctx, func(*store.Tx) error {
					begun()
					time.Sleep(300 * time.Millisecond) // the work of a large transaction
					return nil
				})
			}
		})
		<-hogging
		exec(t, other, `UPDATE audit_head SET seq = 1`)
	})
}
