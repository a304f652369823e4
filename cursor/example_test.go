package cursor_test

import (
	"fmt"
	"time"

	"github.com/larder/larder/cursor"
)

var codec, _ = cursor.New([]byte("at least 32 secret, random bytes"), cursor.Options{})

func ExampleNew() {
	oldKey, newKey := []byte("at least 32 secret, random bytes"), []byte("and 32 more, to replace the first")
	token, _ := codec.Encode("orders", 42) // issued under the old key

	rotated, err := cursor.New(newKey, cursor.Options{OldKeys: [][]byte{oldKey}, MaxAge: 24 * time.Hour})
	if err != nil {
		panic(err)
	}
	fmt.Println(rotated.Decode("orders", token, new(int)))
	// Output: <nil>
}

func ExampleCodec_Encode() {
	type position struct {
		CreatedAt time.Time
		ID        int64
	}
	last := position{time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), 42}

	var after position
	token, err := codec.Encode("orders of tenant 7", position{CreatedAt: last.CreatedAt, ID: last.ID})
	if err == nil {
		err = codec.Decode("orders of tenant 7", token, &after) // cursor.ErrInvalid: answer 400
	}
	fmt.Println(after, err)
	// Output: {2026-01-02 03:04:05.000000006 +0000 UTC 42} <nil>
}

func ExampleCodec_Decode() {
	token, _ := codec.Encode("orders of tenant 7", int64(42))

	var lastID int64
	fmt.Println(codec.Decode("orders of tenant 8", token, &lastID))
	err := codec.Decode("orders of tenant 7", token, &lastID)
	fmt.Println(lastID, err)
	// Output:
	// invalid cursor: altered, or issued for another list
	// 42 <nil>
}

func ExampleCodec_Seal() {
	token, err := codec.Seal("files", []byte("photos/2026"))
	fmt.Println(len(token), err)
	// Output: 62 <nil>
}

func ExampleCodec_Open() {
	token, _ := codec.Seal("files", []byte("photos/2026"))
	payload, err := codec.Open("files", token)
	fmt.Println(string(payload), err)
	// Output: photos/2026 <nil>
}

func ExampleCodec_SealAll() {
	tokens, _ := codec.SealAll("files", [][]byte{[]byte("a.jpg"), []byte("b.jpg")})
	payload, err := codec.Open("files", tokens[1])
	fmt.Println(string(payload), err)
	// Output: b.jpg <nil>
}
