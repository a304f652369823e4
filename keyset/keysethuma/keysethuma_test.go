package keysethuma_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/humatest"

	"github.com/larder/larder/cursor"
	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysethuma"
)

// newAPI serves a page whose one item is the limit that the handler was given.
func newAPI(t *testing.T) humatest.TestAPI {
	_, api := humatest.New(t, huma.DefaultConfig("test", "1"))
	huma.Get(api, "/items", func(_ context.Context, in *struct{ keysethuma.Params }) (*keysethuma.Output[int], error) {
		r := in.Request()
		page := keyset.Page[int]{Items: []int{r.Limit}, PageInfo: keyset.PageInfo{NextCursor: new("n"), HasMore: true}}
		failures := map[string]error{"bad": fmt.Errorf("list: %w", cursor.ErrInvalid), "down": errors.New("database down")}
		return keysethuma.Respond(&in.Params, page, failures[r.Cursor])
	})
	return api
}

func TestPageCarriesItsLink(t *testing.T) {
	w := newAPI(t).Get("/items?limit=5")
	if w.Code != http.StatusOK || !strings.Contains(w.Body.String(), `"items":[5],"pageInfo":{"nextCursor":"n","hasMore":true,"previousCursor":null}`) ||
		!slices.Contains(w.Header().Values("Link"), `<?cursor=n&limit=5>; rel="next"`) {
		t.Errorf("got %d %v %s", w.Code, w.Header(), w.Body)
	}
}

func TestOnlyABadCursorOrLimitIs400(t *testing.T) {
	api := newAPI(t)
	for query, want := range map[string]int{
		"limit=-1": 400, "limit=ten": 400, "limit=1.5": 400, "cursor=bad": 400, "cursor=%zz": 400, "cursor=down": 500,
		"limit=0": 200, "limit=": 200, "limit=9223372036854775807": 200, "limit=99999999999999999999": 400,
	} {
		w := api.Get("/items?" + query)
		if isProblem := w.Header().Get("Content-Type") == "application/problem+json"; w.Code != want || isProblem != (want != 200) {
			t.Errorf("%s: got %d %s, want %d", query, w.Code, w.Body, want)
		}
	}
}

func TestOpenAPINamesPageInfo(t *testing.T) {
	doc := newAPI(t).OpenAPI()
	schemas := doc.Components.Schemas.Map()
	page, info := schemas["PageInt"].Properties, schemas["PageInfo"].Properties
	if page["pageInfo"].Ref != "#/components/schemas/PageInfo" || page["items"].Nullable || !info["nextCursor"].Nullable {
		t.Errorf("got page %+v, info %+v", page, info)
	}
	if parameters := doc.Paths["/items"].Get.Parameters; len(parameters) != 2 || parameters[1].Schema.Type != huma.TypeInteger {
		t.Errorf("got parameters %+v", parameters)
	}
}
