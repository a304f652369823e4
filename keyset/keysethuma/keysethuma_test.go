package keysethuma_test

import (
	"context"
	"errors"
	"fmt"
	"log"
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

type sortedInput struct {
	keysethuma.Params
	keysethuma.SortParams
}

var (
	codec, _ = cursor.New(make([]byte, 32), cursor.Options{})
	byID, _  = keyset.New(codec, "items", keyset.SQLite, keyset.Asc("id").Unique())
)

var errDown = errors.New("failed to connect to user=shop host=db.internal")

// newAPI serves a page whose one item is the limit that the handler was given.
func newAPI(t *testing.T) humatest.TestAPI {
	_, api := humatest.New(t, huma.DefaultConfig("test", "1"))
	huma.Get(api, "/items", func(_ context.Context, in *struct{ keysethuma.Params }) (*keysethuma.Output[int], error) {
		r := in.Request()
		page := keyset.Page[int]{Items: []int{r.Limit}, PageInfo: keyset.PageInfo{NextCursor: new("n"), HasMore: true}}
		failures := map[string]error{
			"bad":  fmt.Errorf("list: %w", cursor.ErrInvalid),
			"down": errDown, "missing": fmt.Errorf("tenant: %w", huma.Error404NotFound("no such tenant")),
		}
		return keysethuma.Respond(&in.Params, page, failures[r.Cursor])
	})
	huma.Get(api, "/sorted", func(_ context.Context, in *sortedInput) (*keysethuma.Output[string], error) {
		_, err := byID.SortedBy(in.Sort, keyset.Asc("price"))
		return keysethuma.Respond(&in.Params, keyset.Page[string]{PageInfo: keyset.PageInfo{NextCursor: new("n")}}, err)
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
		"limit=-1": 400, "limit=ten": 400, "limit=1.5": 400, "cursor=bad": 400, "cursor=%zz": 400, "cursor=down": 500, "cursor=missing": 404,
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

func TestFailureIsLoggedAndHiddenFromTheClient(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	w := newAPI(t).Get("/items?cursor=down")
	if w.Code != http.StatusInternalServerError || strings.Contains(w.Body.String(), "db.internal") || !strings.Contains(logged.String(), "db.internal") {
		t.Errorf("sent %d %s, and logged %s", w.Code, w.Body, &logged)
	}
	if _, err := keysethuma.Respond(new(keysethuma.Params), keyset.Page[int]{}, errDown); !errors.Is(err, errDown) {
		t.Errorf("the handler got %v", err)
	}
}

func TestSortIsDocumentedAndABadOneIs400(t *testing.T) {
	api := newAPI(t)
	for query, want := range map[string]int{"": 200, "sort=-price": 200, "sort=secret": 400, "sort=%zz": 400, "sort=price&limit=ten": 400} {
		if w := api.Get("/sorted?" + query); w.Code != want {
			t.Errorf("%s: got %d %s, want %d", query, w.Code, w.Body, want)
		}
	}
	if got := api.Get("/sorted?sort=-price").Header().Values("Link"); !slices.Contains(got, `<?cursor=n&sort=-price>; rel="next"`) {
		t.Errorf("got links %q", got)
	}
	documented := func(p *huma.Param) bool { return p.Name == "sort" && strings.Contains(p.Description, "400") }
	if parameters := api.OpenAPI().Paths["/sorted"].Get.Parameters; !slices.ContainsFunc(parameters, documented) {
		t.Errorf("got parameters %+v", parameters)
	}
}
