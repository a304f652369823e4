package keysetpgx_test

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysetpgx"
)

// These examples need a server, so they are only compiled. Their like are run
// in integration/keyset.

type Order struct {
	ID        int64
	CreatedAt time.Time
}

const selectOrders = "SELECT id, created_at FROM orders WHERE tenant_id = $1"

var (
	ctx    = context.Background()
	conn   *pgx.Conn
	orders *keyset.List
)

func ExampleFetch() {
	page, err := keysetpgx.Fetch(ctx, conn, orders, keyset.Request{Limit: 50}, keyset.Struct[Order], selectOrders, 7)
	fmt.Println(page.Items, err)
}

func ExampleAll() {
	for order, err := range keysetpgx.All(ctx, conn, orders, keyset.Struct[Order], selectOrders, 7) {
		fmt.Println(order, err)
	}
}

func ExampleRowTo() {
	scan := keysetpgx.RowTo(pgx.RowToStructByName[Order])
	page, err := keysetpgx.Fetch(ctx, conn, orders, keyset.Request{}, scan, selectOrders, 7)
	fmt.Println(page.Items, err)
}
