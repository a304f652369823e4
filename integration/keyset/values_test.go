package keyset_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/larder/larder/keyset"
)

func TestRowsWithinOneMillisecondAndHugeIDsAppearOnce(t *testing.T) {
	onEachDatabase(t, func(_ *testing.T, db database) {
		var times []string
		for i := range 25 {
			times = append(times, fmt.Sprintf("'2026-03-01 10:00:00.123%03d'", i*7%10))
		}
		db.fill(db.pick("TIMESTAMPTZ", "DATETIME(6)", "DATETIME"), times...)
		db.exec("UPDATE t SET id = id + 9007199254740992")
		db.table(keyset.Desc("v"), keyset.Desc("id").Unique()).matches("v DESC, id DESC")
	})
}

func TestNullsSortFirstOrLastInBothDirections(t *testing.T) {
	onEachDatabase(t, func(_ *testing.T, db database) {
		db.fill("VARCHAR(9)", "'a'", "NULL", "NULL", "'b'", "''")
		for _, v := range nullableTerms {
			for _, desc := range []bool{false, true} {
				order, orderBy := sortBy(v, term{name: "id", desc: desc})
				db.table(order...).matches(orderBy)
			}
		}
	})
}

// closeValues returns column types, each with values that are easily confused.
func closeValues(d keyset.Dialect) map[string]string {
	const uuid = "00000000-0000-0000-0000-0000000000"
	decimals := "1.00000000000000000002 1.00000000000000000001 1.00000000000000000003 1.00000000000000000001 -2"
	doubles := "0.30000000000000004 0.3 0.30000000000000004 0.3 1e100 -1e-100"
	text := `'it''s' '?' '$1' '' '%' 'é😀' '12:30' '--' '` + uuid + `ab' '` + uuid + `AC'`
	uuids := "'" + uuid + "ff' '" + uuid + "01' '" + uuid + "80' '" + uuid + "01'"
	blobs := "x'ff00' x'' x'00' x'80fe' x'ff00' x'61' x'41'"
	cases := map[keyset.Dialect]map[string]string{
		keyset.Postgres: {
			"DOUBLE PRECISION": doubles + " 'NaN' 'NaN' 'Infinity'",
			"REAL":             "0.1 0.1 0.10000001 0.2",
			"NUMERIC":          decimals + " 1.0 1.00",
			"UUID":             uuids,
			"BYTEA":            `'\xff00' '' '\x00' '\xff00'`,
			"TEXT":             text,
			"CHAR(4)":          "'b' 'a' 'a' 'ab'",
			"BOOLEAN":          "true false true false",
			"DATE":             "'infinity' '2026-01-01' '-infinity' '2026-01-01'",
			"TIMESTAMPTZ":      "make_date(-44,3,15) '1800-01-01Z' '1800-01-01Z' 'infinity' '2026-01-01T00:00:00.000001Z'",
			"INTERVAL":         "'P1M' 'P30D' 'PT0.000001S' 'P1D'",
			"TIME":             "'24:00' '00:00:00.000001' '12:00' '12:00'",
			"INET":             "'10.0.0.2' '10.0.0.0/8' '::1' '10.0.0.2'",
			"JSONB":            `'{"a":1}' '[1]' '"s"' '[1]'`,
			"INT[]":            "'{1,2}' '{}' '{1}' '{1}'",
			"INT[][]":          "'{{1,2},{3,4}}' '{1,2,3,4}' '[0:1]={1,2}' '{1,2}' '{NULL}'",
			"TEXT[]":           `'{a,b}' '{"a,b"}' '{}' '{a,b}'`,
			"TIMETZ":           "'12:00+01' '11:00+00' '24:00+00' '12:00+01'",
			"TIMESTAMP":        "'2026-10-04T02:30' '2026-10-04T02:30:00.000001' '2026-10-04T02:30' '0001-01-01'",
			"INT4RANGE":        "'[1,3)' 'empty' '[1,2]' '(,5)'",
			"BIT(3)":           "B'101' B'001' B'101'",
			"MONEY":            "1.01 -5 1.01 1000",
			"MACADDR":          "'08:00:2b:01:02:03' '08:00:2b:01:02:02' '08:00:2b:01:02:03'",
			"OID":              "4294967295 1 1",
			"blob":             `'\xff00' '' '\x00' '\xff00'`,
			"mood":             "'sad' 'happy' 'ok' 'sad'",
		},
		keyset.MySQL: {
			"DOUBLE":                          doubles,
			"DECIMAL(40,20)":                  decimals,
			"DECIMAL(65,0)":                   strings.Repeat("9", 65) + " 1 " + strings.Repeat("9", 64) + "8",
			"BIGINT UNSIGNED":                 "18446744073709551615 18446744073709551614 1 18446744073709551614",
			"BINARY(16)":                      blobs,
			"VARBINARY(16)":                   blobs,
			"VARCHAR(40)":                     text,
			"VARCHAR(9) CHARACTER SET latin1": "'é' 'e' 'z' 'É'",
			"TIME(6)":                         "'-01:00:00' '100:00:00.000001' '100:00:00' '09:00:00'",
			"TIMESTAMP(6) NULL":               "'2026-01-02' '2026-01-01' '2026-01-02'",
			"DATETIME(6)":                     "'2026-10-04T02:30:00' '2026-10-04T02:30:00.000001' '1000-01-01' '2026-10-04T02:30:00'",
			"DOUBLE(10,2)":                    "1.1 0.3 1.1 2.25",
			"TEXT":                            text,
			"YEAR":                            "2026 0 1999 2026 0",
			"INT(5) ZEROFILL":                 "10 9 10",
		},
		keyset.SQLite: {
			"REAL":    doubles + " 0.1 9e999",
			"NUMERIC": decimals,
			"BLOB":    blobs,
			"TEXT":    text + " CAST(x'610062'AS/**/TEXT) CAST(x'610063'AS/**/TEXT) CAST(x'61ff'AS/**/TEXT) 'a'",
			"":        "1 1.0 '1' x'31' 2.5 'a' 9007199254740993 9007199254740992.0",
		},
	}
	return cases[d]
}

func (db database) createTypes() {
	if db.dialect == keyset.Postgres {
		db.exec("CREATE TYPE mood AS ENUM ('sad', 'ok', 'happy')")
		db.exec("CREATE DOMAIN blob AS BYTEA")
	}
}

func TestCloseValuesAppearOnceOnEveryDriver(t *testing.T) {
	onEach(t, everyDriver(), func(t *testing.T, db database) {
		db.createTypes()
		tables := 0
		for columnType, literals := range closeValues(db.dialect) {
			t.Run(columnType, func(t *testing.T) {
				db.t = t
				tables++
				l := db.table(keyset.Asc("v"), byID)
				l.query = "SELECT id, v FROM " + db.newTable(tables, columnType, strings.Fields(literals))
				l.walksLike("v, id", 1)
			})
		}
	})
}

func TestYearsOfOneAndFiveDigitsAppearOnce(t *testing.T) {
	db := open(t, postgres)
	db.fill("TIMESTAMPTZ", "'10000-01-01Z'", "'0009-01-01Z'", "'10000-01-01Z'", "'0009-01-01Z'", "'0999-01-01Z'")
	db.matchesBothWays()
}

func TestMySQLTypesThatCompareOutOfOrderAreRefusedByName(t *testing.T) {
	onEach(t, []setup{mariadb, mysql, mariadb.with("columnsWithAlias=true"), mysql.with("columnsWithAlias=true")}, func(_ *testing.T, db database) {
		for columnType, literals := range map[string][]string{
			"ENUM('z', 'a')": {"'z'", "'a'", "NULL"},
			"SET('z', 'a')":  {"'z'", "'a'", "NULL"},
			"FLOAT":          {"0.1", "0.1", "NULL"},
			"BIT(8)":         {"1", "2", "NULL"},
		} {
			db.fill(columnType, literals...)
			typeName, _, _ := strings.Cut(columnType, "(")
			for _, v := range nullableTerms {
				order, _ := sortBy(v, term{name: "id"})
				db.table(order...).refuses(1, `"v"`, typeName)
			}
		}
	})
}

func TestMySQLFloatPagesOnceCastAsTheErrorAdvises(t *testing.T) {
	onEach(t, []setup{mariadb, mysql}, func(_ *testing.T, db database) {
		db.fill("FLOAT", "0.1", "0.10000001", "0.1", "0.2")
		l := db.table(keyset.Asc("w"), byID)
		l.query = "SELECT id, CAST(v AS DOUBLE) AS w FROM t"
		l.matches("v, id")
	})
}

func TestCaseInsensitiveCollationKeepsEveryRow(t *testing.T) {
	onEachDatabase(t, func(_ *testing.T, db database) {
		if db.dialect == keyset.Postgres {
			db.exec("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
		}
		db.fill(db.pick("TEXT COLLATE nocase", "VARCHAR(9) COLLATE utf8mb4_general_ci", "TEXT COLLATE NOCASE"),
			"'acme'", "'Beta'", "'ACME'", "'alpha'", "'acme'")
		db.table(keyset.Asc("v"), byID).yields([]int64{1, 3, 5, 4, 2})
		db.table(keyset.Desc("v").NullsFirst(), byID).yields([]int64{2, 4, 1, 3, 5})
	})
}

func TestZonelessTimestampsSurviveTheProcessZone(t *testing.T) {
	// In Sydney the first hour does not exist and the second happens twice.
	times := []string{
		"'2026-10-04 02:30:00'", "'2026-10-04 03:10:00'", "'2026-10-04 02:10:00'", "'2026-10-04 01:50:00'",
		"'2026-04-05 02:30:00'", "'2026-04-05 02:30:00'", "'2026-04-05 12:00:00'",
	}
	onEachDatabase(t, func(_ *testing.T, db database) {
		db.fill(db.pick("TIMESTAMP", "DATETIME", "DATETIME"), times...)
		db.matchesBothWays()
	})
	for _, options := range []string{"parseTime=true&loc=Local", "parseTime=true&loc=Local&interpolateParams=true"} {
		t.Run(options, func(t *testing.T) {
			db := open(t, mariadb.with(options))
			db.fill("DATETIME", times...)
			db.matchesBothWays()
		})
	}
}

func TestMySQLTimestampInARepeatedHourIsRefusedByName(t *testing.T) {
	const clocksGoBack = 1793512800 // 2026-11-01 06:00 UTC
	onEach(t, []setup{mariadb, mysql}, func(_ *testing.T, db database) {
		db.exec("INSERT IGNORE INTO mysql.time_zone VALUES (9000, 'N')")
		db.exec("INSERT IGNORE INTO mysql.time_zone_name VALUES ('Test/Summer', 9000)")
		db.exec("INSERT IGNORE INTO mysql.time_zone_transition_type VALUES (9000, 0, -18000, 0, 'W'), (9000, 1, -14400, 1, 'S')")
		db.exec("INSERT IGNORE INTO mysql.time_zone_transition VALUES (9000, 1772953200, 1), (9000, ?, 0)", clocksGoBack)
		db.SetMaxOpenConns(1)
		fill := func(minutes ...int) {
			var times []string
			for _, m := range minutes {
				times = append(times, fmt.Sprintf("FROM_UNIXTIME(%d)", clocksGoBack+60*m))
			}
			db.exec("SET time_zone = '+00:00'")
			db.fill("TIMESTAMP(6) NULL", times...)
			db.exec("SET time_zone = 'Test/Summer'")
		}
		fill(-61, -200, 60, 61, 200)
		db.matchesBothWays()
		fill(-10, 10) // 01:50 in summer, then 01:10 in winter
		db.table(keyset.Asc("v"), byID).refuses(1, `"v"`, "time_zone")
		db.table(keyset.Desc("v"), byID).refuses(1, `"v"`, "time_zone")
	})
}

func TestSQLiteTimesInMixedSpellingsAppearOnce(t *testing.T) {
	db := open(t, sqlite)
	db.fill("DATETIME", "CURRENT_TIMESTAMP", "CURRENT_TIMESTAMP", "'2026-01-01T00:00:00Z'", "1767225600")
	now := time.Now()
	for i, at := range []time.Time{now, now, now.UTC(), now.UTC().Truncate(time.Second)} {
		db.exec("INSERT INTO t VALUES (?, ?)", 10+i, at)
	}
	db.matchesBothWays()
}

func TestSQLiteTimesAmongIntegersAppearOnce(t *testing.T) {
	db := open(t, sqlite)
	db.fill("DATETIME", "1", "2", "'2026-01-01 00:00:00'", "'2026-01-01T00:00:00Z'", "3")
	db.matchesBothWays()
}

func TestValueThatTheDriverConvertedIsRefusedByName(t *testing.T) {
	db := open(t, sqlite.with("_texttotime=1"))
	db.fill("DATETIME", "CURRENT_TIMESTAMP", "CURRENT_TIMESTAMP")
	db.table(keyset.Asc("v"), byID).refuses(1, `"v"`, "time.Time")
}

func TestTimeAndIDCursorIsAtMost100Characters(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db database) {
		ids := map[string][]any{"BIGINT": {math.MaxInt64 - 1, math.MaxInt64}}
		if db.dialect == keyset.Postgres {
			ids["UUID"] = []any{"fedcbafe-dcba-4fed-abcd-fedcbafedcba", "fedcbafe-dcba-4fed-abcd-fedcbafedcbb"}
		}
		for idType, ids := range ids {
			db.dropTable()
			db.exec("CREATE TABLE t (id " + idType + ", v " + db.pick("TIMESTAMPTZ", "DATETIME(6)", "DATETIME") + ")")
			for _, id := range ids {
				db.exec("INSERT INTO t VALUES (?, ?)", id, time.Date(2026, 12, 31, 23, 59, 59, 123456789, sydney))
			}
			l := db.table(keyset.Desc("v"), byID)
			l.query, l.columns = "SELECT 0 AS n, id, v FROM t", 3
			if token := *l.page("", 1).PageInfo.NextCursor; len(token) > 100 {
				t.Errorf("with a %s id the cursor has %d characters", idType, len(token))
			}
		}
	})
}

func TestCollationThatWeighsAccentsAndCaseApartKeepsEveryRow(t *testing.T) {
	db := open(t, mariadb)
	values := append(quoted("xB", "xb", "xá", "xA", "xa"), "NULL")
	for collation, want := range map[string][]int64{
		"utf8mb4_uca1400_as_cs":       {5, 4, 3, 2, 1, 6},
		"utf8mb4_uca1400_nopad_as_ci": {4, 5, 3, 1, 2, 6},
		"utf8mb4_uca1400_ai_cs":       {3, 5, 4, 2, 1, 6},
		"utf8mb4_thai_520_w2":         {4, 5, 3, 1, 2, 6},
	} {
		l := db.table(keyset.Asc("v").NullsLast(), byID)
		for _, columnType := range []string{"VARCHAR(9)", "VARCHAR(1000)", "VARCHAR(16000)"} {
			db.fill(columnType+" COLLATE "+collation, values...)
			l.walksThrough(want, 1)
		}
		db.fill("MEDIUMTEXT COLLATE "+collation, values...)
		l.refuses(1, `"v"`, collation, "LEFT(v, 500)")
		l.query = "SELECT id, LEFT(v, 500) AS v FROM t"
		l.walksThrough(want, 1)
	}
}

func TestPostgresTypeThatCannotBeComparedWithItsTextIsRefusedByName(t *testing.T) {
	onEach(t, []setup{postgres, libpq, nativePgx}, func(_ *testing.T, db database) {
		db.createTypes()
		db.exec("CREATE TYPE pair AS (a INT, b INT)")
		db.exec("CREATE DOMAIN feeling AS mood")
		for columnType, c := range map[string]struct{ values, remedy string }{
			"pair":     {"(2,1) (1,1) (3,1)", "(v).a"},
			"feeling":  {"ok sad happy", "v::mood"},
			"regclass": {"pg_proc pg_type pg_class", "v::oid"},
		} {
			db.fill(columnType, quoted(strings.Fields(c.values)...)...)
			l := db.table(keyset.Asc("v"), byID)
			l.refuses(1, `["v"]`, "cast")
			l.query = "SELECT id, " + c.remedy + " AS v FROM t"
			l.yields([]int64{2, 1, 3})
		}
	})
}

func TestCompositeValueWithANullFieldIsNotLeftOut(t *testing.T) {
	db := open(t, postgres)
	db.exec("CREATE TYPE pair AS (a INT, b INT)")
	db.fill("pair", "'(1,1)'", "'(2,)'", "'(3,1)'")
	wantItems(t, db.table(keyset.Asc("v"), byID).page("", 5), 1, 2, 3)
}

func TestCollationThatSortsOtherwiseThanItComparesIsRefusedByName(t *testing.T) {
	onEach(t, []setup{mariadb, mysql}, func(_ *testing.T, db database) {
		for _, collation := range []string{"latin7_general_ci", "latin7_general_cs", "latin7_estonian_cs", "cp1250_czech_cs"} {
			db.fill("VARCHAR(9) COLLATE "+collation, quoted("b", "a ", "a", "a-")...)
			l := db.table(keyset.Asc("v"), byID)
			l.refuses(1, `"v"`, collation, "CONVERT(v USING utf8mb4)")
			l.query = "SELECT id, CONVERT(v USING utf8mb4) AS v FROM t"
			l.walksLike("2, id", 1)
		}
	})
}
