package pagination

import (
	"database/sql"
	"fmt"
	"strings"

	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/integration/keyset/testdb"
	"github.com/larder/larder/keyset"
)

// engine is a database and its spelling of the table.
type engine struct {
	server   *testdb.Server
	dialect  keyset.Dialect
	options  string
	version  string // a query for its name and version
	idType   string
	timeType string
	timeOfN  string // a time for row n; a few rows share each
	analyze  string
}

var engines = []engine{
	{
		testdb.Postgres, keyset.Postgres, "", "SELECT 'PostgreSQL ' || split_part(version(), ' ', 2)", "BIGINT", "TIMESTAMPTZ",
		"timestamptz '2026-01-01' + n / 3 * interval '1.000001 second'", "VACUUM ANALYZE t",
	},
	{
		testdb.MariaDB, keyset.MySQL, "&parseTime=true",
		"SELECT CONCAT(IF(VERSION() LIKE '%MariaDB%', 'MariaDB ', 'MySQL '), SUBSTRING_INDEX(VERSION(), '-', 1))", "BIGINT", "DATETIME(6)",
		"TIMESTAMP '2026-01-01 00:00:00' + INTERVAL n DIV 3 * 1000001 MICROSECOND", "ANALYZE TABLE t",
	},
	{
		testdb.SQLite, keyset.SQLite, "&_time_format=sqlite", "SELECT 'SQLite ' || sqlite_version()", "INTEGER", "DATETIME",
		"datetime(1767225600 + n / 3, 'unixepoch') || '+00:00'", "ANALYZE",
	},
}

type database struct {
	*sql.DB
	engine
	name string
}

func (e engine) open() database {
	db := database{DB: measure.Must(sql.Open(e.server.Driver, measure.Must(e.server.NewDatabase())+e.options)), engine: e}
	measure.Check(db.QueryRow(e.version).Scan(&db.name))
	measure.Must(db.Exec("CREATE TABLE numbers (n BIGINT)"))
	for n := range 1000 {
		measure.Must(db.Exec(fmt.Sprintf("INSERT INTO numbers VALUES (%d)", n)))
	}
	measure.Must(db.Exec("CREATE TABLE t (id " + e.idType + " PRIMARY KEY, created_at " + e.timeType +
		" NOT NULL, status INT NOT NULL, score INT, title VARCHAR(40) NOT NULL)"))
	measure.Must(db.Exec(fmt.Sprintf(`INSERT INTO t
		SELECT n, %s, n %% 3, CASE WHEN n %% 10 >= 3 THEN n * 7919 %% 100003 END, 'a title of ordinary length'
		FROM (SELECT a.n * 1000 + b.n AS n FROM numbers a, numbers b) AS pairs WHERE n < %d ORDER BY n`, e.timeOfN, tableRows)))
	return db
}

// index gives the table the index for o, and returns a function that drops it.
func (db database) index(o order) (drop func()) {
	columns := o.orderBy()
	if o.leadDesc && o.idDesc {
		columns = strings.ReplaceAll(columns, " DESC", "")
	}
	measure.Must(db.Exec("CREATE INDEX t_order ON t (" + columns + ")"))
	measure.Must(db.Exec(db.analyze))
	statement := "DROP INDEX t_order"
	if db.dialect == keyset.MySQL {
		statement += " ON t"
	}
	return func() { measure.Must(db.Exec(statement)) }
}
