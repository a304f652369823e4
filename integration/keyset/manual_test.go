package keyset_test

import (
	"database/sql"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"gorm.io/gorm"

	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysetgorm"
	"github.com/larder/larder/keyset/keysetpgx"
)

// These are the manual's examples that need a server, which an Example could not skip.

func TestManualPgx(t *testing.T) {
	db := open(t, nativePgx)
	db.exec(`CREATE TABLE orders AS
		SELECT n AS id, 7 AS tenant_id, now() + n * interval '1 day' AS created_at, 100 AS total_cents FROM generate_series(1, 5) n`)
	pool, request := db.pool, keyset.Request{Limit: 2}
	orders := db.list(keyset.Desc("created_at"), keyset.Desc("id").Unique())

	page, err := keysetpgx.Fetch(ctx, pool, orders, request, keysetpgx.RowTo(pgx.RowToStructByName[Order]),
		"SELECT id, created_at, total_cents FROM orders WHERE tenant_id = $1", tenantID)
	if err != nil || !slices.Equal(ids(page.Items), []int64{5, 4}) {
		t.Errorf("got %v, %v", page.Items, err)
	}
}

func TestManualGORM(t *testing.T) {
	onEachGORM(t, func(t *testing.T, _ database, db *gorm.DB, byTitle *keyset.List) {
		authorID, request := 1, keyset.Request{}

		query := db.WithContext(ctx).Where("author_id = ?", authorID).Joins("Author").Preload("Comments")
		page, err := keysetgorm.Find[Post](query, byTitle, request)
		wantPosts(t, must(page, err).Items, 5, 1)
		if post := page.Items[0]; post.Author.Name != "odd" || len(post.Comments) != 5 {
			t.Errorf("got %+v", post)
		}
	})
}

func TestManualJobQueue(t *testing.T) {
	type Job struct{ ID int64 }
	db := open(t, postgres)
	db.exec("CREATE TABLE jobs AS SELECT n AS id, false AS done FROM generate_series(1, 30) n")
	jobs := db.list(byID)
	claim := func(tx *sql.Tx) int64 {
		t.Cleanup(func() { must(0, tx.Rollback()) })
		page, err := keyset.Fetch(ctx, tx, jobs, keyset.Request{Limit: 10}, keyset.Struct[Job],
			"SELECT id FROM jobs WHERE NOT done FOR UPDATE SKIP LOCKED")
		return must(page, err).Items[0].ID
	}
	if first, second := claim(must(db.Begin())), claim(must(db.Begin())); first != 1 || second != 12 {
		t.Errorf("two workers start at %d and %d", first, second)
	}
}
