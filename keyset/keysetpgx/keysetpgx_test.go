package keysetpgx_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/larder/larder/cursor"
	"github.com/larder/larder/internal/testdb"
	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysetpgx"
)

func TestMain(m *testing.M) {
	defer testdb.StopAll()
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const query = "SELECT id, at, tags FROM events WHERE tenant = ANY($1)"

var (
	codec   = must(cursor.New(make([]byte, 32), cursor.Options{}))
	events  = must(keyset.New(codec, "events", keyset.Postgres, keyset.Desc("at").NullsLast(), keyset.Asc("id").Unique())).WithLimits(3, 3)
	tenants = []int{0, 1}

	execModes = []string{"cache_statement", "cache_describe", "describe_exec", "exec", "simple_protocol"}
)

func scan(row keyset.Row) (id int64, err error) {
	err = row.Scan(&id, new(*time.Time), new([]string))
	return id, err
}

func openPool(t *testing.T, mode string) *pgxpool.Pool {
	pool := must(pgxpool.New(t.Context(), testdb.Postgres.DSN(t)+"&default_query_exec_mode="+mode))
	t.Cleanup(pool.Close)
	must(pool.Exec(t.Context(), `CREATE TABLE events AS
		SELECT 9007199254740992 + n AS id, n % 3 AS tenant, ARRAY['a'] AS tags,
			now() + NULLIF(n % 4, 0) * interval '1 microsecond' AS at
		FROM generate_series(1, 20) n`))
	return pool
}

func checkWalks(t *testing.T, db keysetpgx.Querier) {
	t.Helper()
	ctx := t.Context()
	want := must(pgx.CollectRows(must(db.Query(ctx, query+" ORDER BY at DESC NULLS LAST, id", tenants)),
		func(row pgx.CollectableRow) (int64, error) { return scan(row) }))

	page := must(keysetpgx.Fetch(ctx, db, events, keyset.Request{}, scan, query, tenants))
	forward := page.Items
	for page.PageInfo.HasMore {
		page = must(keysetpgx.Fetch(ctx, db, events, keyset.Request{Cursor: *page.PageInfo.NextCursor}, scan, query, tenants))
		forward = slices.Concat(forward, page.Items)
	}
	backward := page.Items
	for page.PageInfo.PreviousCursor != nil {
		page = must(keysetpgx.Fetch(ctx, db, events, keyset.Request{Cursor: *page.PageInfo.PreviousCursor}, scan, query, tenants))
		backward = slices.Concat(page.Items, backward)
	}
	var all []int64
	for id, err := range keysetpgx.All(ctx, db, events, scan, query, tenants) {
		all = append(all, must(id, err))
	}
	if !slices.Equal(forward, want) || !slices.Equal(backward, want) || !slices.Equal(all, want) {
		t.Errorf("forward %v\nbackward %v\nall %v\nwant %v", forward, backward, all, want)
	}
}

func TestPoolAndTransactionWalkEveryRowInEveryExecMode(t *testing.T) {
	for _, mode := range execModes {
		t.Run(mode, func(t *testing.T) {
			pool := openPool(t, mode)
			checkWalks(t, pool)
			must(0, pgx.BeginFunc(t.Context(), pool, func(tx pgx.Tx) error {
				must(tx.Exec(t.Context(), "UPDATE events SET tenant = 1"))
				checkWalks(t, tx)
				return nil
			}))
		})
	}
}

func TestValuesInPgxBinaryFormatsAppearOnce(t *testing.T) {
	list := must(keyset.New(codec, "values", keyset.Postgres, keyset.Asc("v"), keyset.Asc("id").Unique())).WithLimits(1, 1)
	scan := func(row keyset.Row) (id int, err error) {
		err = row.Scan(&id, nil)
		return id, err
	}
	for _, mode := range execModes {
		pool := openPool(t, mode)
		for _, v := range []string{
			"(0.1 * n)::real", "1 + n * 1e-20", "lpad(n::text, 32, '0')::uuid", "int4send(n + 127)", "n > 1", "n * interval '1 day'",
			"date '2026-10-03' + n", "timestamp '2026-10-04 02:30' + n * interval '1 microsecond'",
		} {
			var got []int
			query := "SELECT id, " + v + " AS v FROM (VALUES (1, 1), (2, 1), (3, 2), (4, 3)) t(id, n)"
			for id, err := range keysetpgx.All(t.Context(), pool, list, scan, query) {
				if got = append(got, id); err != nil {
					t.Error(err)
				}
			}
			if !slices.Equal(got, []int{1, 2, 3, 4}) {
				t.Errorf("%s in mode %s: got %v", v, mode, got)
			}
		}
	}
}

func TestMistakesAreNamedAndReleaseTheConnection(t *testing.T) {
	ctx, pool := t.Context(), openPool(t, "cache_statement")
	first := must(keysetpgx.Fetch(ctx, pool, events, keyset.Request{}, scan, query, tenants))
	_, err := keysetpgx.Fetch(ctx, pool, events, keyset.Request{Cursor: *first.PageInfo.NextCursor}, scan, query, []int{2})
	if !errors.Is(err, cursor.ErrInvalid) {
		t.Errorf("another tenant's cursor: got %v", err)
	}
	for cause, c := range map[string]struct {
		query string
		arg   any
	}{
		"q.at":                {"SELECT id FROM events WHERE tenant = $1", 1},
		"pgx.NamedArgs":       {"SELECT id, at, tags FROM events WHERE tenant = @t", pgx.NamedArgs{"t": 1}},
		"your 3 destinations": {"SELECT id, at FROM events WHERE tenant = $1", 1},
	} {
		if _, err := keysetpgx.Fetch(ctx, pool, events, keyset.Request{}, scan, c.query, c.arg); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error about %s", err, cause)
		}
	}
	if held := pool.Stat().AcquiredConns(); held != 0 {
		t.Errorf("%d connections still held", held)
	}
}
