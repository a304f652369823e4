package keyset_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/larder/larder/keyset"
)

// The first release issued the cursors in this file. Never rewrite it.
const releasedCursors = "testdata/cursors-v1.json"

func TestCursorsOfTheFirstReleaseLeadToTheSameRows(t *testing.T) {
	var fixtures []struct {
		Driver, Type   string
		Values         []string
		Next, Previous string // Both lead to the second page of two rows.
	}
	must(0, json.Unmarshal(must(os.ReadFile(releasedCursors)), &fixtures))
	issuers := map[string]setup{"pgx": postgres, "native pgx": nativePgx, "pq": libpq, "mariadb": mariadb, "sqlite": sqlite}
	for driver, s := range issuers {
		onEach(t, alsoThroughBuild(s), func(t *testing.T, db database) {
			for i, f := range fixtures {
				if f.Driver != driver {
					continue
				}
				list := must(keyset.New(codec, "released", db.dialect, keyset.Desc("v").NullsLast(), byID))
				l := listing{db, list, "SELECT id, v FROM " + db.newTable(i, f.Type, f.Values) + " WHERE id > ?", []any{0}, 2}
				want := l.unpaged("v IS NULL, v DESC, id")
				for _, token := range []string{f.Next, f.Previous} {
					page := l.page(token, 2)
					wantItems(t, page, want[2:4]...)
					wantItems(t, l.page(*page.PageInfo.NextCursor, 2), want[4:]...)
				}
			}
		})
	}
}
