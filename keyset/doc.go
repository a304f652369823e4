// Package keyset pages through the result of a SQL query by position instead
// of offset. A deep page costs what an early one does, and no row is skipped or
// repeated when others are inserted or deleted.
//
// Define a [List] once. It has a name, a [Dialect] and an order that ends in a
// unique column:
//
//	orders, err := keyset.New(codec, "orders", keyset.Postgres,
//		keyset.Desc("created_at"), keyset.Desc("id").Unique())
//
// Then call [Fetch] with your own SELECT, which has its filter but no ORDER BY
// or LIMIT. [Struct] scans each row into a struct:
//
//	page, err := keyset.Fetch(ctx, db, orders, keyset.Request{Cursor: token}, keyset.Struct[Order],
//		"SELECT id, created_at FROM orders WHERE tenant_id = $1", tenantID)
//
// The page's [PageInfo] has the cursors of its neighbours. A [Request] can also
// ask for the last page, or for a cursor on each row. [List.SortedBy] lets a
// client choose the order, and [All] yields every row.
//
// A sort value that does not return to the database exactly as it was sorted
// is an error that names the column, and never a gap in the list.
//
// Packages keysetpgx and keysetgorm run lists on pgx and GORM, and keysethttp
// and keysethuma serve them. For any other driver, use [FetchWith] and [Walk],
// or [List.Build] and [Collect].
package keyset
