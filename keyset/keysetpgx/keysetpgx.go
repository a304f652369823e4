// Package keysetpgx runs keyset lists on native pgx.
package keysetpgx

import (
	"context"
	"iter"

	"github.com/jackc/pgx/v5"

	"github.com/larder/larder/keyset"
)

// Querier runs a query: a *pgxpool.Pool, *pgx.Conn or pgx.Tx.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// Fetch is [keyset.Fetch] for pgx. Arguments are positional: $1, $2 and so on.
// The scan function can be [keyset.Struct], or one of pgx's through [RowTo].
func Fetch[T any](ctx context.Context, db Querier, l *keyset.List, r keyset.Request, scan func(keyset.Row) (T, error), query string, args ...any) (keyset.Page[T], error) {
	return keyset.FetchWith(l, r, runOn(ctx, db), scan, query, args...)
}

// All is [keyset.All] for pgx.
func All[T any](ctx context.Context, db Querier, l *keyset.List, scan func(keyset.Row) (T, error), query string, args ...any) iter.Seq2[T, error] {
	return keyset.Walk(l, runOn(ctx, db), scan, query, args...)
}

func runOn(ctx context.Context, db Querier) func(*keyset.Query, func(keyset.Rows) error) error {
	return func(q *keyset.Query, collect func(keyset.Rows) error) error {
		rows, err := db.Query(ctx, q.SQL, q.Args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		return collect(rows)
	}
}
