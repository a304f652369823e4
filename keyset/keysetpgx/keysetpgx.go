// Package keysetpgx runs keyset lists on native pgx.
package keysetpgx

import (
	"context"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5"

	"github.com/larder/larder/keyset"
)

// Querier runs a query: a *pgxpool.Pool, *pgx.Conn or pgx.Tx.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Fetch is [keyset.Fetch] for pgx. Arguments are positional: $1, $2 and so on.
func Fetch[T any](ctx context.Context, db Querier, l *keyset.List, r keyset.Request, scan func(keyset.Row) (T, error), query string, args ...any) (keyset.Page[T], error) {
	q, err := l.Build(r, query, args...)
	if err != nil {
		return keyset.Page[T]{}, err
	}
	rows, err := run(ctx, db, q)
	if err != nil {
		return keyset.Page[T]{}, err
	}
	defer rows.Close()
	return keyset.Collect(q, rows, scan)
}

// All is [keyset.All] for pgx.
func All[T any](ctx context.Context, db Querier, l *keyset.List, scan func(keyset.Row) (T, error), query string, args ...any) iter.Seq2[T, error] {
	return keyset.Walk(l, func(q *keyset.Query, collect func(keyset.Rows) error) error {
		rows, err := run(ctx, db, q)
		if err != nil {
			return err
		}
		defer rows.Close()
		return collect(rows)
	}, scan, query, args...)
}

func run(ctx context.Context, db Querier, q *keyset.Query) (pgx.Rows, error) {
	for _, arg := range q.Args {
		switch arg.(type) {
		case pgx.QueryRewriter, pgx.QueryExecMode, pgx.QueryResultFormats, pgx.QueryResultFormatsByOID:
			// pgx takes these out of the arguments, which renumbers the cursor's.
			return nil, fmt.Errorf("keysetpgx: %T is not supported; pass only the values of $1, $2 and so on", arg)
		}
	}
	return db.Query(ctx, q.SQL, q.Args...)
}
