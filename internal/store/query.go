package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Reader is a transaction, or the store outside one.
type Reader interface {
	each(query string, args []any, row func(*sql.Rows) error) error
	// attempt calls a query's function, and calls it again if that can get past an outage.
	attempt(query func() error) error
}

type outside struct {
	db  *DB
	ctx context.Context
}

// Read returns a Reader that sees what is committed and holds up no writer.
func (db *DB) Read(ctx context.Context) Reader { return outside{db, ctx} }

func (o outside) attempt(query func() error) error { return Retry(o.ctx, query) }

func (*Tx) attempt(query func() error) error { return query() }

func (o outside) each(query string, args []any, row func(*sql.Rows) error) error {
	if err := o.db.Ready(o.ctx); err != nil {
		return err
	}
	ctx, cancel := o.db.bounded(o.ctx)
	defer cancel()
	return eachRow(ctx, o.db.SQL.QueryContext, query, args, row)
}

func (tx *Tx) each(query string, args []any, row func(*sql.Rows) error) error {
	return eachRow(tx.Ctx, tx.SQL.QueryContext, query, args, row)
}

func eachRow(ctx context.Context, ask func(context.Context, string, ...any) (*sql.Rows, error), query string, args []any, row func(*sql.Rows) error) error {
	rows, err := ask(ctx, query, bind(args)...)
	if err != nil {
		return unavailable(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return unavailable(err)
		}
	}
	return unavailable(rows.Err())
}

// All returns a T for each row. fields lists where a T keeps each column.
func All[T any](r Reader, fields func(*T) []any, query string, args ...any) ([]T, error) {
	var all []T
	err := r.attempt(func() error {
		all = []T{}
		return r.each(query, args, func(rows *sql.Rows) error {
			var item T
			err := rows.Scan(fields(&item)...)
			all = append(all, item)
			return err
		})
	})
	return all, err
}

// Column returns the one column of every row.
func Column[T any](r Reader, query string, args ...any) ([]T, error) {
	return All(r, func(item *T) []any { return []any{item} }, query, args...)
}

// Scalar returns the one column of the first row, or T's zero if there is no row.
func Scalar[T any](r Reader, query string, args ...any) (first T, err error) {
	all, err := Column[T](r, query, args...)
	if len(all) > 0 {
		first = all[0]
	}
	return first, err
}

// A Where collects the conditions of a query.
type Where struct {
	conditions []string
	Args       []any
}

// arg adds an argument and returns its placeholder.
func (w *Where) arg(value any) string {
	w.Args = append(w.Args, value)
	return "$" + strconv.Itoa(len(w.Args))
}

// If adds a condition when wanted is true. Each ? in it stands for value.
func (w *Where) If(wanted bool, condition string, value any) {
	if !wanted {
		return
	}
	if strings.Contains(condition, "?") {
		condition = strings.ReplaceAll(condition, "?", w.arg(value))
	}
	w.conditions = append(w.conditions, "("+condition+")")
}

// In adds the condition that a column has one of some values, of which there must be at least one.
func (w *Where) In(column string, values []string) {
	var places []string
	for _, value := range values {
		places = append(places, w.arg(value))
	}
	w.conditions = append(w.conditions, column+" IN ("+strings.Join(places, ", ")+")")
}

func (w *Where) String() string {
	return strings.Join(append([]string{" WHERE TRUE"}, w.conditions...), " AND ")
}

// Limit is the end of a query for at most n rows or, with 0, for all. It adds to Args.
func (w *Where) Limit(n int) string {
	if n <= 0 {
		return ""
	}
	return " LIMIT " + w.arg(n)
}

// Clean returns text as the store keeps it: PostgreSQL takes neither NUL nor broken UTF-8.
func Clean(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// bind stores text cleaned, and times as milliseconds since 1970 with 0 for the zero time.
func bind(args []any) []any {
	bound := make([]any, len(args))
	for i, arg := range args {
		switch value := arg.(type) {
		case string:
			arg = Clean(value)
		case time.Time:
			arg = max(0, value.UnixMilli())
		}
		bound[i] = arg
	}
	return bound
}

type timeColumn struct{ to *time.Time }

// Time scans a column that was written as a time.Time.
func Time(to *time.Time) sql.Scanner { return timeColumn{to} }

func (c timeColumn) Scan(source any) error {
	if milliseconds, _ := source.(int64); milliseconds != 0 {
		*c.to = time.UnixMilli(milliseconds).UTC()
	}
	return nil
}

// JSONColumn is a value that is stored as JSON text.
type JSONColumn struct{ value any }

// JSON wraps an argument, or a pointer to scan into.
func JSON(value any) JSONColumn { return JSONColumn{value} }

// Value implements driver.Valuer.
func (c JSONColumn) Value() (driver.Value, error) {
	text, err := json.Marshal(c.value)
	return Clean(string(text)), err
}

// Scan implements sql.Scanner. A null leaves the destination as it is.
func (c JSONColumn) Scan(source any) error {
	switch text, ok := source.(string); {
	case source == nil || text == "null":
		return nil
	case ok:
		return json.Unmarshal([]byte(text), c.value)
	}
	return fmt.Errorf("a JSON column holds %T", source)
}

// NewID makes an identifier that is short enough to type. prefix tells its sort.
func NewID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:10]) }
