package keysethttp_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"

	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysethttp"
)

func ExampleParseRequest() {
	request, err := keysethttp.ParseRequest(&url.URL{RawQuery: "cursor=AQGi1Uw&limit=50"})
	fmt.Println(request.Cursor, request.Limit, err)
	// Output: AQGi1Uw 50 <nil>
}

func ExampleParseSort() {
	fmt.Println(keysethttp.ParseSort(&url.URL{RawQuery: "sort=-price,name"}))
	// Output: -price,name <nil>
}

func ExampleLink() {
	info := keyset.PageInfo{NextCursor: new("N"), PreviousCursor: new("P")}
	fmt.Println(keysethttp.Link(&url.URL{RawQuery: "status=open&cursor=C"}, info))
	// Output: <?cursor=N&status=open>; rel="next", <?cursor=P&status=open>; rel="prev"
}

func ExampleWriteLink() {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/orders?limit=5", nil)
	keysethttp.WriteLink(w, r, keyset.PageInfo{NextCursor: new("N")})
	fmt.Println(w.Header().Get("Link"))
	// Output: <?cursor=N&limit=5>; rel="next"
}

func ExampleIsBadRequest() {
	fmt.Println(keysethttp.IsBadRequest(keyset.ErrInvalidSort), keysethttp.IsBadRequest(errors.New("database down")))
	// Output: true false
}

func ExampleWriteProblem() {
	w := httptest.NewRecorder()
	_, err := keysethttp.ParseRequest(&url.URL{RawQuery: "limit=ten"})
	if !keysethttp.WriteProblem(w, err) {
		http.Error(w, "internal error", http.StatusInternalServerError)
	}
	fmt.Println(w.Body)
	// Output: {"title":"Bad Request","status":400,"detail":"invalid limit: want a whole number, zero or more"}
}
