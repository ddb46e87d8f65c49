package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"
)

// An outage is a failure that may pass: a lock that is held, a connection that was ended, a server that is restarting.
type outage struct {
	text string
	// broken says that only one connection is known to have failed, so another may work at once.
	broken bool
}

func (o *outage) Error() string { return o.text }

// Away reports whether the store failed in a way that may pass.
func Away(err error) bool {
	_, away := errors.AsType[*outage](err)
	return away
}

// unavailable is the fault of any failure of a database. It hides the cause, so that
// the store's own timeout is never taken for the end of the caller's context.
func unavailable(err error) error {
	if err == nil {
		return nil
	}
	if passing, broken := classify(err); passing {
		return Unavailable.New("the store failed: %w", &outage{err.Error(), broken})
	}
	return Unavailable.New("the store failed: %s", err.Error())
}

func classify(err error) (passing, broken bool) {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		primary := failure.Code() & 0xff
		return primary == sqlitecodes.SQLITE_BUSY || primary == sqlitecodes.SQLITE_LOCKED, false
	}
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok || errors.Is(err, context.DeadlineExceeded) {
		return true, false
	}
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		const connection, rolledBack, operator, readOnly = "08", "40", "57", "25006"
		ended := failure.SeverityUnlocalized == "FATAL"
		class := failure.Code[:min(2, len(failure.Code))]
		return ended || failure.Code == readOnly || slices.Contains([]string{connection, rolledBack, operator}, class), ended
	}
	for _, lost := range []error{driver.ErrBadConn, sql.ErrConnDone, sql.ErrTxDone, pgconn.ErrConnClosed, io.EOF, io.ErrUnexpectedEOF} {
		if errors.Is(err, lost) {
			return true, true
		}
	}
	_, network := errors.AsType[*net.OpError](err)
	broken = network || pgconn.SafeToRetry(err)
	return broken, broken
}

type persistKey struct{}

// Persist returns a context under which reads, and the start of a write, wait out an outage for as long
// as more returns true. Only more ends that wait, since a cancelled run still needs the store to go back.
func Persist(ctx context.Context, more func(waited time.Duration) bool) context.Context {
	return context.WithValue(ctx, persistKey{}, more)
}

// Retry repeats try during an outage, for as long as Persist says. Under any context it gets past the
// pool's broken connections. A commit that failed may have been made, so try must be safe to repeat.
func Retry(ctx context.Context, try func() error) error {
	const firstPause, longestPause = 10 * time.Millisecond, 200 * time.Millisecond
	began, pause := time.Now(), firstPause
	for tries := 1; ; tries++ {
		err := try()
		failure, away := errors.AsType[*outage](err)
		if !away {
			return err
		}
		more, persists := ctx.Value(persistKey{}).(func(time.Duration) bool)
		switch {
		case persists && more(time.Since(began)):
			time.Sleep(pause)
			pause = min(2*pause, longestPause)
		case persists || !failure.broken || tries > mostConnections:
			return err
		}
	}
}
