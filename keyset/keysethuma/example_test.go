package keysethuma_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysethuma"
)

// fetchNames stands for a call of keyset.Fetch.
func fetchNames(_ *keyset.List, r keyset.Request) keyset.Page[string] {
	return keyset.Page[string]{Items: []string{"apple", "pear"}[:r.Limit]}
}

func ExampleRespond() {
	mux := http.NewServeMux()
	api := humago.New(mux, huma.DefaultConfig("shop", "1"))
	type input struct {
		keysethuma.Params
		keysethuma.SortParams
	}
	huma.Get(api, "/names", func(_ context.Context, in *input) (*keysethuma.Output[string], error) {
		var page keyset.Page[string]
		sorted, err := byID.SortedBy(in.Sort, keyset.Asc("name"))
		if err == nil {
			page = fetchNames(sorted, in.Request())
		}
		return keysethuma.Respond(&in.Params, page, err)
	})

	for _, target := range []string{"/names?limit=1&sort=-name", "/names?sort=cost"} {
		w := httptest.NewRecorder()
		mux.ServeHTTP(w, httptest.NewRequest(http.MethodGet, target, nil))
		fmt.Println(w.Code)
	}
	// Output:
	// 200
	// 400
}

func ExampleParams_Request() {
	params := keysethuma.Params{Cursor: "AQGi1Uw", Limit: 50} // huma fills these from the URL.
	request := params.Request()
	request.RowCursors = true
	fmt.Printf("%+v\n", request)
	// Output: {Cursor:AQGi1Uw Limit:50 Backward:false RowCursors:true}
}
