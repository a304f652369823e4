package keyset_test

import (
	"strings"
	"testing"

	"github.com/larder/larder/keyset"
)

func TestQueryWithItsOwnOrderOrLimitIsRefused(t *testing.T) {
	common := map[string]string{
		"SELECT id FROM t order /* x */ by id":        "ORDER BY",
		"SELECT id FROM t WHERE v = ')' LIMIT 5":      "LIMIT",
		"SELECT id FROM t WHERE v IN (1, 2)\nlimit 5": "LIMIT",
		"SELECT id FROM t FETCH FIRST 5 ROWS ONLY":    "FETCH",
		"SELECT id FROM t OFFSET 5 ROWS":              "OFFSET",
		`SELECT id FROM t WHERE v <> '\' LIMIT 5`:     "LIMIT",
		"SELECT id FROM t; SELECT id FROM u":          "more than one statement",
		"SELECT id FROM t) AS a, (SELECT 1":           "parenthesis",
		" ; /* nothing */":                            "empty",
	}
	own := map[keyset.Dialect]map[string]string{
		keyset.Postgres: {
			"SELECT id FROM t /* /* */ ( */ LIMIT 5":                              "LIMIT",
			"SELECT id FROM t -- a\rLIMIT 5":                                      "LIMIT",
			"SELECT id # 1 FROM t OFFSET 5":                                       "OFFSET",
			"SELECT $é$($é$, a$b$ FROM t LIMIT 5":                                 "LIMIT",
			`SELECT E'\'(', '\' FROM t LIMIT 5`:                                   "LIMIT",
			"SELECT id FROM t FOR UPDATE LIMIT 5":                                 "LIMIT",
			"SELECT DISTINCT ON (v) id FROM t ORDER BY v LIMIT 5":                 "LIMIT",
			"SELECT DISTINCT ON (v) id FROM t UNION SELECT id FROM u ORDER BY id": "ORDER BY",
		},
		keyset.MySQL: {
			"SELECT id--1 FROM t LIMIT 5":            "LIMIT",
			"SELECT id FROM t /*!50000 LIMIT 5 */":   "LIMIT",
			"SELECT id FROM t /*M! LIMIT 5 */":       "LIMIT",
			"SELECT id FROM t /* /* */ LIMIT 5":      "LIMIT",
			"SELECT id AS `(\\` FROM t # (\nLIMIT 5": "LIMIT",
			`SELECT "\"(" FROM t LIMIT 5`:            "LIMIT",
		},
		keyset.SQLite: {
			"SELECT id AS [(] FROM t /* /* */ LIMIT 5": "LIMIT",
			"SELECT $a$ FROM t LIMIT 5":                "LIMIT",
		},
	}
	for d, queries := range own {
		for _, queries := range []map[string]string{common, queries} {
			for query, cause := range queries {
				t.Run(d.String()+" "+query, func(t *testing.T) {
					_, err := newList(d, byID).Build(keyset.Request{}, query)
					wantError(t, err, cause)
				})
			}
		}
	}
}

func FuzzQueryIsBuiltOrRefusedWithoutPanic(f *testing.F) {
	for _, seed := range []string{"SELECT 'a' /* b */ -- c", "E'\\", "$a$", "/*!1 FOR UPDATE", "[", "--", "x;/*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		for _, d := range []keyset.Dialect{keyset.Postgres, keyset.MySQL, keyset.SQLite} {
			if q, err := newList(d, byID).Build(keyset.Request{}, query); (q == nil) == (err == nil) {
				t.Errorf("got %v, %v", q, err)
			}
		}
	})
}

func TestOnlyAPlainMySQLQueryIsNotASubquery(t *testing.T) {
	for query, plain := range map[string]bool{
		"SELECT id FROM t": true,
		"select `t`.*, v\nfrom `shop`.`t` where v = ? or v = 2;":      true,
		"SELECT o.id FROM t AS o FORCE INDEX (i) WHERE v IN (1) -- c": true,

		"SELECT DISTINCT id FROM t":                          false,
		"SELECT v id FROM t":                                 false,
		"SELECT `v``id` id FROM t":                           false,
		"SELECT -id FROM t":                                  false,
		"SELECT id FROM t, u":                                false,
		"SELECT id FROM t JOIN u":                            false,
		"SELECT id FROM t WHERE v GROUP BY id":               false,
		"SELECT id FROM t WHERE v HAVING id":                 false,
		"SELECT id FROM t WHERE v UNION SELECT id FROM u":    false,
		"SELECT id FROM t WHERE (ROWNUM() < 9)":              false,
		"SELECT id FROM t WHERE v FOR UPDATE":                false,
		"SELECT id FROM t WHERE v /*M!999999 AND id > 0 */ ": false,
	} {
		q, err := newList(keyset.MySQL, byID).Build(keyset.Request{}, query)
		if err != nil || strings.Contains(q.SQL, ") AS q") == plain {
			t.Errorf("%s: got %+v, %v", query, q, err)
		}
	}
}
