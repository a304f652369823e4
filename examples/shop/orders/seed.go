package orders

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"

	_ "modernc.org/sqlite" // registers "sqlite"
)

// Orders come three to a tenant each minute, and a tenant's totals repeat after
// 200 orders, so the id has ties to break.
const seed = `
BEGIN;
DROP TABLE IF EXISTS orders;
CREATE TABLE orders (
	id          INTEGER PRIMARY KEY,
	tenant_id   INTEGER NOT NULL,
	total_cents INTEGER NOT NULL,
	created_at  DATETIME NOT NULL
);
WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT 10 * ?1)
INSERT INTO orders
SELECT n + 1, n % 10 + 1, 500 + n * 7919 % 2000 * 10, datetime(unixepoch('2026-01-01') + n / 30 * 60, 'unixepoch')
FROM numbers;
CREATE INDEX orders_newest_first ON orders (tenant_id, created_at, id);
CREATE INDEX orders_by_total ON orders (tenant_id, total_cents, id);
COMMIT`

// Seed fills the SQLite file at path with perTenant orders for each of the
// tenants 1 to 10, in place of any orders that it held.
func Seed(path string, perTenant int) error {
	db, err := sql.Open("sqlite", dataSource(path, "rwc"))
	if err != nil {
		return err
	}
	if _, err = db.Exec(seed, perTenant); err != nil {
		err = fmt.Errorf("seed %s: %w", path, err)
	}
	return errors.Join(err, db.Close())
}

func dataSource(path, mode string) string {
	return "file:" + url.PathEscape(path) + "?mode=" + mode
}
