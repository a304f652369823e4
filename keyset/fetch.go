package keyset

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
)

// Querier runs a query: a *sql.DB, *sql.Tx or *sql.Conn.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Fetch returns the page of query that r asks for, in one statement.
//
// The query is a SELECT with its filter and no ORDER BY or LIMIT, whose output
// includes the list's sort columns. The cursor must come from the same list
// and the same args, or the error is cursor.ErrInvalid.
func Fetch[T any](ctx context.Context, db Querier, l *List, r Request, scan func(Row) (T, error), query string, args ...any) (Page[T], error) {
	q, err := l.Build(r, query, args...)
	if err != nil {
		return Page[T]{}, err
	}
	rows, err := q.run(ctx, db)
	if err != nil {
		return Page[T]{}, err
	}
	defer rows.Close()
	return Collect(q, rows, scan)
}

// All yields every row of query, reading pages of the list's maximum size.
// An error is yielded last. No result is open while the loop's body runs, so
// the body may use the same connection or transaction.
//
// A row whose sort values change meanwhile can be missed or seen twice. If that
// can happen, pass a REPEATABLE READ transaction as db.
func All[T any](ctx context.Context, db Querier, l *List, scan func(Row) (T, error), query string, args ...any) iter.Seq2[T, error] {
	return Walk(l, func(q *Query, collect func(Rows) error) error {
		rows, err := q.run(ctx, db)
		if err != nil {
			return err
		}
		defer rows.Close()
		return collect(rows)
	}, scan, query, args...)
}

// Walk is All for any driver. For each page, run executes the Query, hands its
// rows to collect and closes them.
func Walk[T any](l *List, run func(q *Query, collect func(Rows) error) error, scan func(Row) (T, error), query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var ends pageEnds
		for more := true; more; more = ends.onward.key != nil {
			var items []T
			q, err := l.buildFrom(ends.onward, l.maxLimit, query, args)
			if err == nil {
				err = run(q, func(rows Rows) (err error) {
					items, ends, err = read(q, rows, scan)
					return err
				})
			}
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

func (q *Query) run(ctx context.Context, db Querier) (*sql.Rows, error) {
	rows, err := db.QueryContext(ctx, q.SQL, q.Args...)
	if err != nil {
		return nil, fmt.Errorf("keyset: query sorted by its output columns %q: %w", names(q.list.order), err)
	}
	return rows, nil
}
