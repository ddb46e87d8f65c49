package store

import (
	"context"
	"database/sql/driver"
	"errors"

	"modernc.org/sqlite"
)

const mostPrepared = 200

// A sqliteFile gives connections that keep their statements, since SQLite takes longer to parse a small
// query than to run it. PostgreSQL's driver does that by itself.
type sqliteFile string

func (sqliteFile) Driver() driver.Driver { return &sqlite.Driver{} }

func (f sqliteFile) Connect(context.Context) (driver.Conn, error) {
	plain, err := f.Driver().Open(string(f))
	if err != nil {
		return nil, err
	}
	return &preparing{plain.(sqliteConn), map[string]statement{}}, nil
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// preparing relies on a query's rows being closed before its connection runs it again, as All sees to.
type preparing struct {
	sqliteConn
	prepared map[string]statement
}

// statement returns nil for one that is not kept. Running it the plain way then reports any fault in it.
func (c *preparing) statement(query string) statement {
	if c.prepared[query] == nil && len(c.prepared) < mostPrepared {
		if s, err := c.Prepare(query); err == nil {
			c.prepared[query] = s.(statement)
		}
	}
	return c.prepared[query]
}

func (c *preparing) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) > 0 && c.statement(query) != nil { // a migration's statements have none, and run once
		return c.prepared[query].ExecContext(ctx, args)
	}
	return c.sqliteConn.ExecContext(ctx, query, args)
}

func (c *preparing) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if s := c.statement(query); s != nil {
		return s.QueryContext(ctx, args)
	}
	return c.sqliteConn.QueryContext(ctx, query, args)
}

func (c *preparing) Close() (err error) {
	for _, s := range c.prepared {
		err = errors.Join(err, s.Close())
	}
	return errors.Join(err, c.sqliteConn.Close())
}
