package recipes_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	_ "modernc.org/sqlite"

	"github.com/larder/larder"
)

func openDatabase() *sql.DB {
	db, err := sql.Open("sqlite", ":memory:")
	check(err)
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	_, err = db.Exec("CREATE TABLE products (sku TEXT PRIMARY KEY, cents INTEGER); INSERT INTO products VALUES ('jam', 450)")
	check(err)
	return db
}

func price(ctx context.Context, cache *larder.Cache, db *sql.DB, sku string) (int, error) {
	return larder.Remember(ctx, cache, "price:"+sku, time.Hour, func(ctx context.Context) (cents int, err error) {
		err = db.QueryRowContext(ctx, "SELECT cents FROM products WHERE sku = ?", sku).Scan(&cents)
		if errors.Is(err, sql.ErrNoRows) {
			return 0, larder.ErrNotFound
		}
		return cents, err
	}, larder.MissTTL(time.Minute), larder.Tags("prices"))
}

func Example_notFound() {
	cache, db := newCache(), openDatabase()
	defer cache.Close()
	defer db.Close()

	for range 3 {
		_, err := price(ctx, cache, db, "caviar")
		fmt.Println(errors.Is(err, larder.ErrNotFound))
	}
	stats, err := cache.Stats(ctx)
	check(err)
	fmt.Println("queries:", stats.Loads)
	// Output:
	// true
	// true
	// true
	// queries: 1
}

func raisePrices(ctx context.Context, cache *larder.Cache, db *sql.DB, cents int) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "UPDATE products SET cents = cents + ?", cents); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	err = tx.Commit()
	return errors.Join(err, cache.Invalidate(ctx, "prices"))
}

func Example_invalidateAfterCommit() {
	cache, db := newCache(), openDatabase()
	defer cache.Close()
	defer db.Close()

	fmt.Println(price(ctx, cache, db, "jam"))
	check(raisePrices(ctx, cache, db, 50))
	fmt.Println(price(ctx, cache, db, "jam"))
	// Output:
	// 450 <nil>
	// 500 <nil>
}
