package testdb

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

func postgresDSN(dir, schema string) string {
	return "postgres://postgres@/postgres?sslmode=disable&port=5432&search_path=" + schema + "&host=" + dir
}

func startPostgres(s *Server) error {
	initdb, err := find("initdb", "/usr/lib/postgresql/*/bin", "postgresql")
	if err != nil {
		return err
	}
	// PostgreSQL refuses to run as root.
	attributes, err := unprivileged(s.dir)
	if err != nil {
		return err
	}
	data := filepath.Join(s.dir, "data")
	setup := exec.Command(initdb, "-D", data, "-U", "postgres", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
	serve := exec.Command(filepath.Join(filepath.Dir(initdb), "postgres"), "-D", data, "-k", s.dir, "-p", "5432",
		"-c", "listen_addresses=", "-c", "fsync=off", "-c", "autovacuum=off")
	setup.SysProcAttr, serve.SysProcAttr = attributes, attributes
	return s.launch(setup, serve, syscall.SIGQUIT, "public")
}

func mysqlDSN(dir, database string) string {
	return "root@unix(" + filepath.Join(dir, "socket") + ")/" + database + "?charset=utf8mb4"
}

func startMariaDB(s *Server) error {
	mariadbd, err := find("mariadbd", "/usr/sbin", "mariadb-server")
	if err != nil {
		return err
	}
	setup := s.mysqlCommand("mariadb-install-db", "--auth-root-authentication-method=normal", "--skip-test-db")
	return s.launchMySQL(setup, mariadbd)
}

func startMySQL(s *Server) error {
	mysqld := os.Getenv("LARDER_TEST_MYSQLD")
	if mysqld == "" {
		return errNoMySQL
	}
	return s.launchMySQL(s.mysqlCommand(mysqld, "--initialize-insecure"), mysqld)
}

func (s *Server) launchMySQL(setup *exec.Cmd, server string) error {
	serve := s.mysqlCommand(server, "--socket="+filepath.Join(s.dir, "socket"), "--skip-networking", "--loose-mysqlx=OFF",
		"--skip-log-bin", "--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0", "--performance-schema=OFF",
		"--innodb-file-per-table=OFF")
	return s.launch(setup, serve, syscall.SIGKILL, "")
}

func (s *Server) mysqlCommand(program string, options ...string) *exec.Cmd {
	// Servers that share a tmpdir delete each other's files on start.
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--tmpdir=" + s.dir}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	return exec.Command(program, append(common, options...)...)
}

// find looks for a program on PATH and then where Debian puts it.
func find(program, debianDir, debianPackage string) (string, error) {
	if path, err := exec.LookPath(program); err == nil {
		return path, nil
	}
	if paths, _ := filepath.Glob(filepath.Join(debianDir, program)); len(paths) > 0 {
		return paths[len(paths)-1], nil
	}
	return "", fmt.Errorf("%s is %w: install the %s package", program, errNotInstalled, debianPackage)
}
