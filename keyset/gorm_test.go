package keyset_test

import (
	"slices"
	"testing"
	"time"

	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/larder/larder/keyset"
)

type Order struct {
	ID        int64
	TenantID  int64
	CreatedAt time.Time
	DeletedAt gorm.DeletedAt
}

func scanOrder(row keyset.Row) (o Order, err error) {
	err = row.Scan(&o.ID, &o.CreatedAt)
	return o, err
}

// gormPage is the recipe in docs/pagination.md.
func gormPage(db *gorm.DB, list *keyset.List, r keyset.Request, tenant int64) (keyset.Page[Order], error) {
	dry := db.Session(&gorm.Session{DryRun: true}).
		Select("id", "created_at").Where("tenant_id = ?", tenant).Find(&[]Order{})
	if dry.Error != nil {
		return keyset.Page[Order]{}, dry.Error
	}
	stmt := dry.Statement
	return keyset.Fetch(ctx, stmt.ConnPool, list, r, scanOrder, stmt.SQL.String(), stmt.Vars...)
}

func TestGORMRecipeKeepsScopesAndTheTransaction(t *testing.T) {
	db := open(t, keyset.Postgres)
	orm := must(gorm.Open(postgres.New(postgres.Config{Conn: db.DB})))
	if err := orm.AutoMigrate(&Order{}); err != nil {
		t.Fatal(err)
	}
	tx := orm.Begin()
	defer tx.Rollback()
	must(0, tx.Create(&[]Order{{TenantID: 1}, {TenantID: 2}, {TenantID: 1}, {TenantID: 1}, {TenantID: 1}}).Error)
	must(0, tx.Delete(&Order{ID: 3}).Error)

	list := db.list(keyset.Desc("created_at"), keyset.Desc("id").Unique())
	first := must(gormPage(tx, list, keyset.Request{Limit: 2}, 1))
	second := must(gormPage(tx, list, keyset.Request{Cursor: *first.PageInfo.NextCursor}, 1))
	var got []int64
	for _, o := range slices.Concat(first.Items, second.Items) {
		got = append(got, o.ID)
	}
	if want := []int64{5, 4, 1}; !slices.Equal(got, want) || second.PageInfo.HasMore {
		t.Errorf("got %v, want %v and no more", got, want)
	}
}
