package main

import (
	"time"

	"github.com/gorilla/securecookie"
)

type position struct {
	CreatedAt time.Time
	ID        int64
}

// roundTrips returns the time to encode and decode one position, in cursor and
// in securecookie with encryption and JSON.
func roundTrips() (ours, theirs time.Duration) {
	const batch = 1000
	cookie := securecookie.New(make([]byte, 32), make([]byte, 32)).SetSerializer(securecookie.JSONEncoder{})
	want := position{time.Date(2026, 1, 2, 3, 4, 5, 123456000, time.UTC), 123456789}
	contender := func(encode func(string, any) (string, error), decode func(string, string, any) error) func() {
		return func() {
			for range batch {
				var got position
				if check(decode("orders", must(encode("orders", &want)), &got)); got != want {
					panic("the position changed on its round trip")
				}
			}
		}
	}
	times := medians(contender(codec.Encode, codec.Decode), contender(cookie.Encode, cookie.Decode))
	return times[0] / batch, times[1] / batch
}
