// Package testdb starts throwaway database servers for tests and benchmarks.
// Each listens only on a socket in a private directory, and works as root.
package testdb

import (
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "github.com/go-sql-driver/mysql" // registers "mysql"
	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"
	_ "modernc.org/sqlite"             // registers "sqlite"
)

var (
	errNotInstalled = errors.New("not installed")
	errNoMySQL      = errors.New("LARDER_TEST_MYSQLD does not name MySQL's mysqld")
)

// Server is one kind of database. It starts on first use and runs until StopAll.
type Server struct {
	// Driver is the name to give sql.Open.
	Driver string

	start func(s *Server) error
	dsn   func(dir, database string) string

	once  sync.Once
	err   error // of start
	dir   string
	stop  func() // nil until a process runs
	admin *sql.DB
}

// The servers. Debian has no MySQL, so that is the mysqld which the variable
// LARDER_TEST_MYSQLD names.
var (
	Postgres = &Server{Driver: "pgx", start: startPostgres, dsn: postgresDSN}
	MariaDB  = &Server{Driver: "mysql", start: startMariaDB, dsn: mysqlDSN}
	MySQL    = &Server{Driver: "mysql", start: startMySQL, dsn: mysqlDSN}
	SQLite   = &Server{Driver: "sqlite", start: func(*Server) error { return nil }, dsn: sqliteDSN}
)

func sqliteDSN(dir, database string) string {
	return "file:" + filepath.Join(dir, database) + "?_pragma=synchronous(off)"
}

// NewDatabase makes an empty database and returns its data source name, which
// ends in a query string that more options can be added to.
func (s *Server) NewDatabase() (string, error) {
	s.once.Do(func() {
		if s.dir, s.err = os.MkdirTemp("", "testdb"); s.err == nil {
			s.err = s.start(s)
		}
	})
	if s.err != nil {
		return "", s.err
	}
	name := "test_" + strings.ToLower(rand.Text())
	if s.admin != nil {
		// To MySQL a schema is a database. PostgreSQL makes one far faster than a database.
		if _, err := s.admin.Exec("CREATE SCHEMA " + name); err != nil {
			return "", fmt.Errorf("create a database: %w", err)
		}
	}
	return s.dsn(s.dir, name), nil
}

// DSN is NewDatabase for a test. It skips the test if the server is not
// installed, unless LARDER_TEST_SERVERS is "required". MySQL is never required.
func (s *Server) DSN(t testing.TB) string {
	t.Helper()
	dsn, err := s.NewDatabase()
	if errors.Is(err, errNoMySQL) || errors.Is(err, errNotInstalled) && os.Getenv("LARDER_TEST_SERVERS") != "required" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dsn
}

// StopAll stops the servers that were started and removes their files. They
// start again if they are used. Defer it in TestMain or main.
func StopAll() {
	for _, s := range []*Server{Postgres, MariaDB, MySQL, SQLite} {
		if s.admin != nil {
			s.admin.Close()
		}
		if s.stop != nil {
			s.stop()
		}
		os.RemoveAll(s.dir)
		*s = Server{Driver: s.Driver, start: s.start, dsn: s.dsn}
	}
}
