package keyset_test

import (
	"context"
	"database/sql"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/larder/larder/keyset"
)

// isRefusedBothWays expects the table that fill made to have no gap or repeat
// when sorted up or down by v, and some walk of each to end in an error.
func (l listing) isRefusedBothWays(words ...string) {
	l.db.t.Helper()
	for orderBy, v := range map[string]keyset.Column{"v, id": keyset.Asc("v"), "v DESC, id": keyset.Desc("v")} {
		l.list = l.db.list(v, byID)
		if l.isRightOrRefused(orderBy, words...) == 0 {
			l.db.t.Fatalf("by %s, every walk succeeded, so the values do not test the guard", orderBy)
		}
	}
}

func TestAverageOfEachGroupPages(t *testing.T) {
	setups := append(alsoThroughBuild(databases...), mysql.with("interpolateParams=true"))
	onEach(t, setups, func(_ *testing.T, db database) {
		db.exec("CREATE TABLE reviews (product BIGINT, stars INT)")
		for product := range 8 {
			db.exec("INSERT INTO reviews VALUES (?, 4), (?, 4), (?, ?)", product, product, product, product%3+3)
		}
		for orderBy, v := range map[string]keyset.Column{"v, id": keyset.Asc("v"), "v DESC, id": keyset.Desc("v")} {
			for _, expression := range []string{"AVG(stars)", "SUM(stars) / 7.0"} {
				l := db.table(v, byID)
				l.query = "SELECT product AS id, " + expression + " AS v FROM reviews GROUP BY product"
				l.matches(orderBy)
			}
		}
	})
}

var roundedFloats = []string{"0.30000000000000004", "0.30000000000000004", "0.7999999999999999", "0.7999999999999999", "0.7999999999999999", "1", "2"}

func roundingSetups() []setup {
	const rounding = "extra_float_digits=0"
	return alsoThroughBuild(
		libpq.with(rounding),
		postgres.with(rounding).with("default_query_exec_mode=simple_protocol"),
		nativePgx.with(rounding).with("default_query_exec_mode=exec"),
	)
}

func TestFloatThatTheServerRoundsIsAnErrorWithARemedy(t *testing.T) {
	onEach(t, roundingSetups(), func(_ *testing.T, db database) {
		db.fill("DOUBLE PRECISION", roundedFloats...)
		l := db.table(byID)
		l.isRefusedBothWays(`"v"`, "extra_float_digits")
		l.query = "SELECT * FROM (SELECT id, ARRAY[v] AS v FROM t) AS arrays"
		l.isRefusedBothWays(`"v"`, "extra_float_digits")
	})
}

func TestRoundedFloatIsAnErrorEvenIfItsRowIsDeleted(t *testing.T) {
	onEach(t, roundingSetups(), func(t *testing.T, db database) {
		db.fill("DOUBLE PRECISION", "0.7999999999999999", "0.7999999999999999")
		l := db.table(keyset.Asc("v"), byID)
		first := l.page("", 1)
		db.exec("DELETE FROM t WHERE id = 1")
		_, err := l.fetch(*first.PageInfo.NextCursor, 1)
		wantError(t, err, `"v"`, "exactly")
	})
}

func TestAllRefusesARoundedFloat(t *testing.T) {
	db := open(t, libpq.with("extra_float_digits=0"))
	db.fill("DOUBLE PRECISION", "0.7999999999999999", "0.7999999999999999", "1")
	var last error
	for _, err := range keyset.All(ctx, db, db.list(keyset.Asc("v"), byID).WithLimits(1, 1), scanID(2), "SELECT id, v FROM t") {
		last = err
	}
	wantError(t, last, `"v"`, "exactly")
}

func TestRoundedUniqueColumnIsNeverAGap(t *testing.T) {
	onEach(t, roundingSetups(), func(_ *testing.T, db database) {
		db.fill("DOUBLE PRECISION", "0.3", "0.30000000000000004", "0.7999999999999999", "0.8", "0.9000000000000001", "1")
		db.table(keyset.Asc("v").Unique()).isRightOrRefused("v", `"v"`, "extra_float_digits")
	})
}

func TestFloatInBinaryFormIgnoresTheServersRounding(t *testing.T) {
	onEach(t, []setup{postgres.with("extra_float_digits=0"), nativePgx.with("extra_float_digits=0")}, func(_ *testing.T, db database) {
		db.fill("DOUBLE PRECISION", roundedFloats...)
		db.matchesBothWays()
	})
}

func TestTimeThatTheDriverMovesIsAnError(t *testing.T) {
	db := open(t, nativePgx)
	config := db.pool.Config()
	config.AfterConnect = func(_ context.Context, conn *pgx.Conn) error {
		conn.TypeMap().RegisterType(&pgtype.Type{Name: "timestamp", OID: pgtype.TimestampOID, Codec: &pgtype.TimestampCodec{ScanLocation: sydney}})
		return nil
	}
	db.pool = must(pgxpool.NewWithConfig(ctx, config))
	defer db.pool.Close()
	// Sydney's clocks skip from 02:00 to 03:00.
	db.fill("TIMESTAMP", "'2026-10-04 02:10'", "'2026-10-04 02:20'", "'2026-10-04 03:05'", "'2026-10-04 04:00'")
	db.table(byID).isRefusedBothWays(`"v"`, "ScanLocation")
}

func TestTextThatTheConnectionsCharsetLacksIsAnError(t *testing.T) {
	onEach(t, alsoThroughBuild(mariadb, mysql), func(_ *testing.T, db database) {
		db.fill("VARCHAR(9)", "'a'", "'日'", "'b'", "'本本'", "'c'")
		db.SetMaxOpenConns(1)
		db.exec("SET NAMES latin1")
		db.table(byID).isRefusedBothWays(`"v"`, "utf8mb4")
		db.table(keyset.Desc("v").Unique()).isRightOrRefused("v DESC", `"v"`, "utf8mb4")
	})
}

func TestDoubleThatPrintsRoundedPagesOnceCastAsTheErrorAdvises(t *testing.T) {
	onEach(t, alsoThroughBuild(mariadb, mysql), func(_ *testing.T, db database) {
		db.fill("DOUBLE(10,2)", "1.1", "2.2", "1.1", "0.3", "2.2")
		l := db.table(keyset.Asc("v"), byID)
		l.query = "SELECT * FROM (SELECT id, v / 3 AS v FROM t) AS thirds"
		l.isRefusedBothWays(`"v"`, "CAST")
		l.query = "SELECT * FROM (SELECT id, CAST(v / 3 AS DOUBLE) AS v FROM t) AS thirds"
		l.matches("v, id")
	})
}

func TestZeroDatesPage(t *testing.T) {
	setups := append(alsoThroughBuild(mariadb, mysql), mysql.with("interpolateParams=true&parseTime=true"))
	onEach(t, setups, func(_ *testing.T, db database) {
		for _, columnType := range []string{"DATETIME NOT NULL", "DATE NOT NULL", "TIMESTAMP(3) NOT NULL", "DATETIME NULL"} {
			db.fill(columnType, "'2026-01-02'", "'2026-01-01'", "'2026-01-01'", "'2026-01-01'", "'2026-01-01'")
			db.exec("UPDATE IGNORE t SET v = 0 WHERE id > 2")
			db.matchesBothWays()
			// Declaring the column nullable does not make a zero date NULL.
			db.table(keyset.Asc("v").NullsLast(), byID).yields([]int64{3, 4, 5, 2, 1})
		}
	})
}

func TestUniqueColumnThatTiesUnderItsCollationIsNeverAGap(t *testing.T) {
	onEach(t, []setup{mariadb.throughBuild(), sqlite.throughBuild()}, func(_ *testing.T, db database) {
		db.fill(db.pick("", "VARCHAR(9) COLLATE utf8mb4_general_ci", "TEXT COLLATE NOCASE"), "'acme'", "'ACME'", "'b'")
		db.table(keyset.Asc("v").Unique()).refuses(1, `"v"`, "Unique")
	})
}

// countingQuerier counts the statements that it runs.
type countingQuerier struct {
	*sql.DB
	statements int
}

func (c *countingQuerier) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	c.statements++
	return c.DB.QueryContext(ctx, query, args...)
}

func TestPageTakesOneStatementAndScansOnlyItsItems(t *testing.T) {
	onEach(t, append([]setup{libpq}, databases...), func(t *testing.T, db database) {
		db.createTypes()
		tables := 0
		for columnType, literals := range closeValues(db.dialect) {
			tables++
			values := strings.Fields(literals)
			query := "SELECT id, v FROM " + db.newTable(tables, columnType, values)
			counter, scans := &countingQuerier{DB: db.DB}, 0
			scan := func(row keyset.Row) (int64, error) {
				scans++
				return scanID(2)(row)
			}
			for _, err := range keyset.All(ctx, counter, db.list(keyset.Asc("v"), byID).WithLimits(1, 1), scan, query) {
				must(0, err)
			}
			if counter.statements != len(values) || scans != len(values) {
				t.Errorf("%s: %d rows took %d statements and %d scans", columnType, len(values), counter.statements, scans)
			}
		}
	})
}
