package pagination

import (
	"slices"

	"github.com/pilagod/gorm-cursor-paginator/v2/paginator"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/integration/keyset/testdb"
	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysetgorm"
)

// TableName implements GORM's schema.Tabler.
func (item) TableName() string { return "t" }

// GORM times a deep page, newest first, beside pilagod/gorm-cursor-paginator.
func GORM() {
	defer testdb.StopAll()
	measure.SpeedTable("`keysetgorm.Find`: a page of 50 at 90% depth in 200,000 rows")
	for _, e := range engines {
		db := e.open()
		db.timeGORM()
		db.Close()
	}
}

// openGORM runs SQLite under MySQL's dialector, whose queries it understands,
// so that it has the same driver as in the other tables.
func (db database) openGORM() *gorm.DB {
	dialector := mysql.New(mysql.Config{Conn: db.DB, SkipInitializeWithVersion: true})
	if db.dialect == keyset.Postgres {
		dialector = postgres.New(postgres.Config{Conn: db.DB})
	}
	return measure.Must(gorm.Open(dialector, &gorm.Config{Logger: logger.Discard}))
}

func (db database) timeGORM() {
	defer db.index(orders[0])()
	orm := db.openGORM()
	list := measure.Must(keyset.New(codec, "bench", db.dialect, orders[0].columns()...)).WithLimits(pageSize, depth)
	find := func(token string, limit int) keyset.Page[item] {
		return measure.Must(keysetgorm.Find[item](orm, list, keyset.Request{Cursor: token, Limit: limit}))
	}
	paginate := func(config paginator.Config) (items []item, next string) {
		config.Keys, config.Order = []string{"CreatedAt", "ID"}, paginator.DESC
		result, cursors, err := paginator.New(&config).Paginate(orm, &items)
		measure.Check(err)
		measure.Check(result.Error)
		return items, *cursors.After
	}
	ourCursor := *find("", depth).PageInfo.NextCursor
	_, theirCursor := paginate(paginator.Config{Limit: depth})

	want := find(ourCursor, pageSize).Items
	contender := func(page func() []item) measure.Loop {
		return measure.Each(func(int) {
			measure.Expect(slices.EqualFunc(page(), want, func(a, b item) bool { return a.ID == b.ID }))
		})
	}
	ours := contender(func() []item { return find(ourCursor, pageSize).Items })
	theirs := func(tuples paginator.Flag) measure.Loop {
		return contender(func() []item {
			items, _ := paginate(paginator.Config{Limit: pageSize, After: theirCursor, AllowTupleCmp: tuples})
			return items
		})
	}

	const peer = "gorm-cursor-paginator"
	if db.dialect != keyset.Postgres {
		times := measure.Compare(1, ours, theirs(paginator.FALSE))
		measure.SpeedRow(db.name, times[0], peer, times[1], 1)
		return
	}
	times := measure.Compare(1, ours, theirs(paginator.FALSE), theirs(paginator.TRUE))
	measure.SpeedRow(db.name, times[0], peer, times[1], 2)
	measure.SpeedRow(db.name, times[0], peer+" with `AllowTupleCmp`", times[2], 0)
}
