package keyset_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/larder/larder/cursor"
	"github.com/larder/larder/integration/keyset/testdb"
	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysetpgx"
)

const selectEvents = "SELECT id, at, tags FROM events WHERE tenant = ANY($1)"

var (
	events  = must(keyset.New(codec, "events", keyset.Postgres, keyset.Desc("at").NullsLast(), keyset.Asc("id").Unique())).WithLimits(3, 3)
	tenants = []int{0, 1}
)

func scanEvent(row keyset.Row) (id int64, err error) {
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
	want := must(pgx.CollectRows(must(db.Query(ctx, selectEvents+" ORDER BY at DESC NULLS LAST, id", tenants)),
		func(row pgx.CollectableRow) (int64, error) { return scanEvent(row) }))

	page := must(keysetpgx.Fetch(ctx, db, events, keyset.Request{}, scanEvent, selectEvents, tenants))
	forward := page.Items
	for page.PageInfo.HasMore {
		page = must(keysetpgx.Fetch(ctx, db, events, keyset.Request{Cursor: *page.PageInfo.NextCursor}, scanEvent, selectEvents, tenants))
		forward = slices.Concat(forward, page.Items)
	}
	backward := page.Items
	for page.PageInfo.PreviousCursor != nil {
		page = must(keysetpgx.Fetch(ctx, db, events, keyset.Request{Cursor: *page.PageInfo.PreviousCursor}, scanEvent, selectEvents, tenants))
		backward = slices.Concat(page.Items, backward)
	}
	var all []int64
	for id, err := range keysetpgx.All(ctx, db, events, scanEvent, selectEvents, tenants) {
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

func TestMistakesAreNamedAndReleaseTheConnection(t *testing.T) {
	ctx, pool := t.Context(), openPool(t, "cache_statement")
	first := must(keysetpgx.Fetch(ctx, pool, events, keyset.Request{}, scanEvent, selectEvents, tenants))
	_, err := keysetpgx.Fetch(ctx, pool, events, keyset.Request{Cursor: *first.PageInfo.NextCursor}, scanEvent, selectEvents, []int{2})
	if !errors.Is(err, cursor.ErrInvalid) {
		t.Errorf("another tenant's cursor: got %v", err)
	}
	for cause, c := range map[string]struct {
		query string
		arg   any
	}{
		"q.at":                {"SELECT id FROM events WHERE tenant = $1", 1},
		"your 3 destinations": {"SELECT id, at FROM events WHERE tenant = $1", 1},
	} {
		if _, err := keysetpgx.Fetch(ctx, pool, events, keyset.Request{}, scanEvent, c.query, c.arg); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error about %s", err, cause)
		}
	}
	if held := pool.Stat().AcquiredConns(); held != 0 {
		t.Errorf("%d connections still held", held)
	}
}

func TestArgumentsThatPgxRewritesAreRefusedByName(t *testing.T) {
	onEach(t, alsoThroughBuild(postgres, nativePgx), func(_ *testing.T, db database) {
		l := db.table(byID)
		for name, arg := range map[string]any{
			"pgx.NamedArgs":          pgx.NamedArgs{"low": 0},
			"pgx.StrictNamedArgs":    keyset.Unbound(pgx.StrictNamedArgs{"low": 0}),
			"*pgx.NamedArgs":         &pgx.NamedArgs{"low": 0},
			"pgx.QueryExecMode":      pgx.QueryExecModeExec,
			"pgx.QueryResultFormats": pgx.QueryResultFormats{0},
		} {
			l.args = []any{arg}
			l.refuses(2, name, "$1")
		}
	})
}

func TestRowToShowsPgxScannersOnlyTheQuerysColumns(t *testing.T) {
	type row struct {
		ID int64
		V  []int32
	}
	onEach(t, alsoThroughBuild(nativePgx), func(t *testing.T, db database) {
		db.fill("INT[]", "'{3}'", "'{1,2}'", "'{2}'")
		l := db.list(keyset.Asc("v"), byID)
		want := row{3, []int32{2}}
		wantSecond(t, db, l, keysetpgx.RowTo(pgx.RowToStructByName[row]), want)
		wantSecond(t, db, l, keysetpgx.RowTo(pgx.RowToStructByPos[row]), want)
		wantSecond(t, db, l, keysetpgx.RowTo(pgx.RowToAddrOfStructByNameLax[row]), &want)
		wantSecond(t, db, l, keysetpgx.RowTo(pgx.RowToMap), map[string]any{"id": int64(3), "v": []any{int32(2)}})
		wantSecond(t, db, l, keysetpgx.RowTo(func(r pgx.CollectableRow) (int, error) { return len(r.RawValues()), nil }), 2)
		wantSecond(t, db, l, keyset.Struct[row], want)
	})
}

// wantSecond expects the second page, of one row of the table that fill made.
func wantSecond[T any](t *testing.T, db database, l *keyset.List, scan func(keyset.Row) (T, error), want T) {
	t.Helper()
	first := must(fetch(db, l, keyset.Request{Limit: 1}, scan, "SELECT id, v FROM t"))
	second := must(fetch(db, l, keyset.Request{Limit: 1, Cursor: *first.PageInfo.NextCursor}, scan, "SELECT id, v FROM t"))
	if !reflect.DeepEqual(second.Items, []T{want}) {
		t.Errorf("got %+v, want %+v", second.Items, want)
	}
}

func TestRowToOnDatabaseSQLSaysWhatToUse(t *testing.T) {
	db := open(t, sqlite)
	_, err := fetch(db, db.list(byID), keyset.Request{}, keysetpgx.RowTo(pgx.RowTo[int]), "SELECT 1 AS id")
	wantError(t, err, "keyset.Struct")
}
