package memory

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// indexName changes with the schema.
	indexName = "search-1.db"
	// termsVersion changes with the way in which text becomes terms. An index of another version is emptied.
	termsVersion = "2"
)

const schema = `
CREATE TABLE IF NOT EXISTS entries (id INTEGER PRIMARY KEY, origin TEXT, kind TEXT, source TEXT, part INTEGER, at INTEGER, title TEXT, text TEXT, marks TEXT);
CREATE INDEX IF NOT EXISTS entries_origin ON entries (origin);
CREATE INDEX IF NOT EXISTS entries_source ON entries (source, part);
CREATE TABLE IF NOT EXISTS postings (term TEXT, chunk INTEGER, list BLOB, PRIMARY KEY (term, chunk)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS stamps (name TEXT PRIMARY KEY, stamp TEXT) WITHOUT ROWID;`

func (m *Memory) indexPath() string { return filepath.Join(m.runs.State, indexName) }

// use has the index to itself, among all of this host's processes. A damaged index is made anew.
func (m *Memory) use(ctx context.Context, do func(*index) error) error {
	if err := os.MkdirAll(m.runs.State, 0o770); err != nil {
		return BadIndex.New("%w", err)
	}
	lock := flock.New(m.indexPath()+".lock", flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return BadIndex.New("the search index cannot be locked: %w", err)
	}
	defer lock.Close()
	m.mu.Lock()
	defer m.mu.Unlock()
	err := m.attempt(do)
	if failure, ok := errors.AsType[*sqlite.Error](err); ok && errors.Is(err, BadIndex) {
		if code := failure.Code() & 0xff; code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB {
			if err = errors.Join(m.closeIndex(), os.Remove(m.indexPath())); err == nil {
				err = m.attempt(do)
			}
		}
	}
	return err
}

func (m *Memory) attempt(do func(*index) error) error {
	if err := m.openIndex(); err != nil {
		return BadIndex.New("the search index cannot be opened: %w", err)
	}
	x := m.index
	if x.begin(); x.stamp("terms") != termsVersion {
		for _, table := range []string{"entries", "postings", "stamps"} {
			x.exec(`DELETE FROM ` + table)
		}
		x.setStamp("terms", termsVersion)
	}
	err := do(x)
	if x.end(err == nil); x.err != nil {
		return BadIndex.New("the search index failed: %w", x.err)
	}
	return err
}

// openIndex opens the file again if it has been deleted or replaced.
func (m *Memory) openIndex() error {
	now, _ := os.Stat(m.indexPath()) // a missing one is made
	if m.index != nil && now != nil && os.SameFile(now, m.index.file) {
		return nil
	}
	if err := m.closeIndex(); err != nil {
		return err
	}
	// It quotes the store, so it is for those who share the state folder and for nobody else.
	made, err := os.OpenFile(m.indexPath(), os.O_CREATE|os.O_RDWR, 0o660)
	if err != nil {
		return err
	}
	if err := made.Close(); err != nil {
		return err
	}
	location := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(m.indexPath()), "/"),
		RawQuery: "_pragma=synchronous(NORMAL)&_pragma=secure_delete(ON)&_pragma=cache_size(-32000)"}
	db, err := sql.Open("sqlite", location.String())
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(1)
	if _, err = db.ExecContext(context.Background(), schema); err == nil {
		now, err = os.Stat(m.indexPath())
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	m.index = &index{db: db, file: now}
	return nil
}

func (m *Memory) closeIndex() error {
	x := m.index
	if m.index = nil; x == nil {
		return nil
	}
	return x.db.Close()
}

// An index is the open file. Like a bufio.Writer it keeps its first error, after which it does nothing.
type index struct {
	db   *sql.DB
	file os.FileInfo

	tx       *sql.Tx
	prepared map[string]*sql.Stmt
	err      error
	pending  pending
}

func (x *index) begin() {
	x.tx, x.err = x.db.BeginTx(context.Background(), nil)
	x.prepared, x.pending = map[string]*sql.Stmt{}, pending{}
}

func (x *index) end(keep bool) {
	if x.tx == nil {
		return
	}
	if keep {
		x.flush()
	}
	if keep && x.err == nil {
		x.err = x.tx.Commit()
	} else {
		_ = x.tx.Rollback() // what is lost is read again
	}
	x.tx = nil
}

// checkpoint commits if much has been added, so that memory stays bounded and an interrupted update need not start again.
func (x *index) checkpoint() {
	if x.pending.entries < chunkSize {
		return
	}
	if x.end(true); x.err == nil {
		x.begin()
	}
}

func (x *index) statement(text string) *sql.Stmt {
	if x.err == nil && x.prepared[text] == nil {
		x.prepared[text], x.err = x.tx.PrepareContext(context.Background(), text) //nolint:sqlclosecheck // the transaction's end closes it
	}
	return x.prepared[text]
}

func (x *index) exec(text string, args ...any) {
	if statement := x.statement(text); x.err == nil {
		_, x.err = statement.ExecContext(context.Background(), args...)
	}
}

// each scans every row into the same places, and then calls visit, if there is one. That must not use the index.
func (x *index) each(text string, args, into []any, visit func()) {
	statement := x.statement(text)
	if x.err != nil {
		return
	}
	rows, err := statement.QueryContext(context.Background(), args...)
	if x.err = err; err != nil {
		return
	}
	defer rows.Close()
	for rows.Next() {
		if x.err = rows.Scan(into...); x.err != nil {
			return
		}
		if visit != nil {
			visit()
		}
	}
	x.err = rows.Err()
}

// stamps gives, by the rest of their names, those that begin with a prefix. A stamp says how a source was when it was last read.
func (x *index) stamps(prefix string) map[string]string {
	all := map[string]string{}
	var name, stamp string
	x.each(`SELECT name, stamp FROM stamps WHERE name >= ? AND name < ?`, []any{prefix, prefix + lastRune}, []any{&name, &stamp},
		func() { all[name[len(prefix):]] = stamp })
	return all
}

func (x *index) stamp(name string) (stamp string) {
	x.each(`SELECT stamp FROM stamps WHERE name = ?`, []any{name}, []any{&stamp}, nil)
	return stamp
}

func (x *index) setStamp(name, stamp string) {
	x.exec(`INSERT OR REPLACE INTO stamps VALUES (?, ?)`, name, stamp)
}

// lastRune sorts after any other, so it ends the range of a prefix.
const lastRune = "\U0010FFFF"
