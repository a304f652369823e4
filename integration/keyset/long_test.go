package keyset_test

import (
	"errors"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/larder/larder/cursor"
	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysethttp"
)

// noise returns n characters that do not compress, the same for each seed.
func noise(seed uint64, n int, alphabet string) string {
	random, characters := rand.New(rand.NewPCG(seed, 0)), []rune(alphabet)
	text := make([]rune, n)
	for i := range text {
		text[i] = characters[random.IntN(len(characters))]
	}
	return string(text)
}

const letters = "abcdefghijklmnopqrstuvwxyz0123456789"

func quoted(texts ...string) []string {
	literals := make([]string, len(texts))
	for i, text := range texts {
		literals[i] = "'" + text + "'"
	}
	return literals
}

func (db database) longText() string { return db.pick("TEXT", "MEDIUMTEXT", "TEXT") }

func TestLongValuesThatDifferAtTheEndAppearOnce(t *testing.T) {
	setups := append(alsoThroughBuild(databases...), libpq, nativePgx.with("default_query_exec_mode=simple_protocol"))
	onEach(t, setups, func(_ *testing.T, db database) {
		starts := []string{strings.Repeat("x", 3100), noise(1, 3100, letters), noise(2, 3100, "aé日😀bcdefgh")}
		if db.dialect == keyset.MySQL && !db.build { // This is past the servers' sort length and buffer.
			starts = append(starts, noise(3, 70_000, letters))
		}
		for _, long := range starts {
			db.fill(db.longText(), quoted(long+"c", long+"a", long+"d", long+"b", long+"a", "")...)
			db.table(keyset.Asc("v"), byID).walksThrough([]int64{6, 2, 5, 4, 1, 3}, 2)
		}
	})
}

func TestLongValuesOfOtherTypesAppearOnce(t *testing.T) {
	onEach(t, append(alsoThroughBuild(databases...), libpq, nativePgx), func(_ *testing.T, db database) {
		long := noise(1, 6200, "0123456789abcdef")
		blob := func(end string) string { return db.pick(`'\x`, "x'", "x'") + long + end + "'" }
		db.fill(db.pick("BYTEA", "BLOB", "BLOB"), blob("02"), blob("01"), blob("03"))
		db.table(keyset.Desc("v"), byID).yields([]int64{3, 1, 2})
		if db.dialect == keyset.Postgres {
			db.fill("TEXT[]", "'{"+long+",b}'", "'{"+long+",a}'", "'{"+long+",c}'")
			db.table(keyset.Desc("v"), byID).yields([]int64{3, 1, 2})
		}
	})
}

func TestLongUniqueColumnPagesOrNamesItself(t *testing.T) {
	onEachDatabase(t, func(_ *testing.T, db database) {
		long := noise(1, 9000, letters)
		db.fill(db.longText(), quoted("b"+long, "a"+long, "c"+long)...)
		db.table(keyset.Asc("v").Unique()).yields([]int64{2, 1, 3})
		db.fill(db.longText(), quoted(long+"b", long+"a", long+"c")...)
		db.table(keyset.Asc("v").Unique()).refuses(1, `"v"`, "short unique column")
	})
}

func TestWalkGoesOnWhenARowWithALongValueIsDeletedOrChanged(t *testing.T) {
	onEach(t, alsoThroughBuild(databases...), func(t *testing.T, db database) {
		long := noise(1, 3100, letters)
		for _, change := range []string{"DELETE FROM t WHERE id = 2", "UPDATE t SET v = NULL WHERE id = 2"} {
			db.fill(db.longText(), quoted("a"+long, "b"+long, "c"+long)...)
			l := db.table(keyset.Asc("v").NullsFirst(), byID)
			token := must(l.request(keyset.Request{RowCursors: true})).Cursors[1]
			db.exec(change)
			wantItems(t, l.page(token, 5), 3)
			wantItems(t, must(l.request(keyset.Request{Cursor: token, Backward: true, Limit: 1})), 1)
		}
	})
}

func TestCursorWhoseLongValueCannotBePlacedIsInvalid(t *testing.T) {
	onEach(t, alsoThroughBuild(databases...), func(t *testing.T, db database) {
		long := noise(1, 3100, letters)
		for _, change := range []string{"DELETE FROM t WHERE id = 1", "UPDATE t SET v = '" + long + "z' WHERE id = 1"} {
			db.fill(db.longText(), quoted(long+"a", long+"b", long+"c")...)
			l := db.table(keyset.Asc("v"), byID)
			token := *l.page("", 1).PageInfo.NextCursor
			db.exec(change)
			if page, err := l.fetch(token, 5); !errors.Is(err, cursor.ErrInvalid) {
				t.Errorf("%.30s: got %v, %v", change, page.Items, err)
			}
		}
	})
}

func TestLongValuesLeaveRoomForBothLinks(t *testing.T) {
	db := open(t, sqlite)
	for _, length := range []int{300, 990, 1500, 2900, 50_000} {
		for _, alphabet := range []string{letters, "😀😁😂🤣😃😄😅😆😉😊😋😎😍😘🥰😗"} {
			long := noise(1, length, alphabet)
			db.fill("TEXT", quoted("a"+long, "b"+long, "c"+long)...)
			l := db.table(keyset.Asc("v"), byID)
			link := keysethttp.Link(&url.URL{RawQuery: "limit=1"}, l.page(*l.page("", 1).PageInfo.NextCursor, 1).PageInfo)
			if len(link) > 3000 || !strings.Contains(link, `rel="next"`) || !strings.Contains(link, `rel="prev"`) {
				t.Errorf("values of %d characters: the header has %d bytes and %d links", length, len(link), strings.Count(link, "rel="))
			}
		}
	}
}

func TestLongValuesThatStartAlikeNeedAColumnThatIsUniqueOnItsOwn(t *testing.T) {
	onEach(t, alsoThroughBuild(databases...), func(_ *testing.T, db database) {
		long := noise(1, 3100, letters)
		db.fill(db.longText(), quoted(long+"b", long+"a", long+"c")...)
		l := db.table(keyset.Asc("v"), keyset.Asc("version").Unique())
		l.query, l.columns = "SELECT id, v, id * 0 AS version FROM t", 3
		l.refuses(1, `"v"`, `"version"`, "unique on its own")
		l.list = db.list(keyset.Asc("v"), keyset.Asc("version"), byID)
		l.yields([]int64{2, 1, 3})
	})
}

func TestLongSQLiteTextWithAnyBytesAppearsOnce(t *testing.T) {
	db := open(t, sqlite)
	for _, odd := range []string{"00", "e9a0"} {
		long := "CAST(x'62" + odd + "' AS TEXT) || '" + noise(1, 3100, letters) + "'"
		db.fill("TEXT", "'a'", long, "'c'", long)
		db.table(keyset.Asc("v"), byID).yields([]int64{1, 2, 4, 3})
	}
}
