package keysetgorm_test

import (
	"fmt"

	"gorm.io/gorm"

	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysetgorm"
)

// This example needs a database, so it is only compiled. Its like is run in
// integration/keyset.

type Line struct{ ID, OrderID int64 }

type Order struct {
	ID       int64
	TenantID int64
	Lines    []Line
}

var (
	db     *gorm.DB
	orders *keyset.List
)

func ExampleFind() {
	page, err := keysetgorm.Find[Order](db.Where("tenant_id = ?", 7).Preload("Lines"), orders, keyset.Request{Limit: 50})
	fmt.Println(page.Items, err)
}
