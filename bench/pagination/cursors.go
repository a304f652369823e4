package pagination

import (
	"time"

	"github.com/gorilla/securecookie"

	"github.com/larder/larder/bench/internal/measure"
	"github.com/larder/larder/cursor"
)

var codec = measure.Must(cursor.New(make([]byte, 32), cursor.Options{}))

type position struct {
	CreatedAt time.Time
	ID        int64
}

// Cursors times the round trip of one position.
func Cursors() {
	cookie := securecookie.New(make([]byte, 32), make([]byte, 32)).SetSerializer(securecookie.JSONEncoder{})
	want := position{time.Date(2026, 1, 2, 3, 4, 5, 123456000, time.UTC), 123456789}
	contender := func(encode func(string, any) (string, error), decode func(string, string, any) error) measure.Loop {
		return measure.Each(func(int) {
			var got position
			measure.Check(decode("orders", measure.Must(encode("orders", &want)), &got))
			measure.Expect(got == want)
		})
	}
	t := measure.Compare(1, contender(codec.Encode, codec.Decode), contender(cookie.Encode, cookie.Decode))
	measure.SpeedTable("Cursors")
	measure.SpeedRow("`Encode` plus `Decode`", t[0], "securecookie, encrypted JSON", t[1], 2.5)
}
