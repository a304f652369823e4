package keyset_test

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/larder/larder/cursor"
	"github.com/larder/larder/keyset"
)

func ExampleFetch() {
	ctx := context.Background()
	db := must(sql.Open("sqlite", ":memory:"))
	defer db.Close()
	must(db.Exec(`CREATE TABLE books (id INTEGER PRIMARY KEY, shelf, year, title);
		INSERT INTO books VALUES (1, 7, 1815, 'Emma'), (2, 7, 1897, 'Dracula'), (3, 7, 1901, 'Kim')`))

	appKey := []byte("at least 32 secret, random bytes")
	codec := must(cursor.New(appKey, cursor.Options{}))
	books := must(keyset.New(codec, "books", keyset.SQLite, keyset.Desc("year"), keyset.Desc("id").Unique()))
	scan := func(row keyset.Row) (title string, err error) {
		var id, year int
		err = row.Scan(&id, &year, &title)
		return title, err
	}

	request := keyset.Request{Limit: 2}
	for {
		page := must(keyset.Fetch(ctx, db, books, request, scan, "SELECT id, year, title FROM books WHERE shelf = ?", 7))
		fmt.Println(page.Items)
		if !page.PageInfo.HasMore {
			break
		}
		request.Cursor = *page.PageInfo.NextCursor
	}
	// Output:
	// [Kim Dracula]
	// [Emma]
}
