package keysethttp_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/larder/larder/cursor"
	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysethttp"
)

func TestParseRequestReadsCursorAndLimit(t *testing.T) {
	for query, want := range map[string]keyset.Request{
		"":                                {},
		"cursor=&limit=":                  {},
		"q=%zz&limit=5&cursor=a%2Db":      {Cursor: "a-b", Limit: 5},
		fmt.Sprint("limit=", math.MaxInt): {Limit: math.MaxInt},
	} {
		if got, err := keysethttp.ParseRequest(&url.URL{RawQuery: query}); got != want || err != nil {
			t.Errorf("%s: got %+v, %v", query, got, err)
		}
	}
}

func TestBadCursorOrLimitIsA400ProblemDocument(t *testing.T) {
	for _, query := range []string{"limit=-1", "limit=99999999999999999999", "limit=ten", "limit=1.5", "limit=%zz", "limit=1;x", "cursor=%zz"} {
		_, err := keysethttp.ParseRequest(&url.URL{RawQuery: query})
		w := httptest.NewRecorder()
		if !keysethttp.WriteProblem(w, fmt.Errorf("list orders: %w", err)) {
			t.Fatalf("%s: no problem written for %v", query, err)
		}
		var problem struct {
			Title, Detail string
			Status        int
		}
		parameter, _, _ := strings.Cut(query, "=")
		if json.Unmarshal(w.Body.Bytes(), &problem) != nil || w.Code != 400 || problem.Status != 400 || problem.Title != "Bad Request" ||
			!strings.Contains(problem.Detail, parameter) || w.Header().Get("Content-Type") != "application/problem+json" {
			t.Errorf("%s: got %d %v %s", query, w.Code, w.Header(), w.Body)
		}
	}
}

func TestOtherErrorsAreLeftToTheCaller(t *testing.T) {
	w := httptest.NewRecorder()
	if keysethttp.WriteProblem(w, errors.New("database down")) || keysethttp.WriteProblem(w, nil) || w.Body.Len() > 0 {
		t.Errorf("wrote %q", w.Body)
	}
	if !keysethttp.IsBadRequest(cursor.ErrInvalid) {
		t.Error("an invalid cursor is not a bad request")
	}
}

func TestLinkKeepsTheFilterAndEscapesIt(t *testing.T) {
	r := httptest.NewRequest(http.MethodGet, `/orders?cursor=old&limit=5&q=>,"%0D%0A`, nil)
	w := httptest.NewRecorder()
	w.Header().Set("Link", "</help>")
	keysethttp.WriteLink(w, r, keyset.PageInfo{})
	keysethttp.WriteLink(w, r, keyset.PageInfo{NextCursor: new("n"), PreviousCursor: new("p")})
	const rest = "&limit=5&q=%3E%2C%22%0D%0A>"
	want := []string{"</help>", `<?cursor=n` + rest + `; rel="next", <?cursor=p` + rest + `; rel="prev"`}
	if got := w.Header().Values("Link"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLinkKeepsParametersThatNetURLWouldDrop(t *testing.T) {
	for query, want := range map[string]string{
		"tags=a;b&q=100%":             "&tags=a;b&q=100%",
		"b=2&flag&%63ursor=old&b=1&&": "&b=2&flag&b=1",
		"ids[]=1&q=a+b%20c&cursor=%z": "&ids[]=1&q=a+b%20c",
		"q=é #\r\n":                   "&q=%C3%A9%20%23%0D%0A",
	} {
		got := keysethttp.Link(&url.URL{RawQuery: query}, keyset.PageInfo{NextCursor: new("n")})
		if got != "<?cursor=n"+want+`>; rel="next"` {
			t.Errorf("%q: got %s, want the parameters %s", query, got, want)
		}
	}
}

func TestLinkStaysWithinWhatProxiesAllow(t *testing.T) {
	info := keyset.PageInfo{NextCursor: new("n"), PreviousCursor: new("p")}
	for length, want := range map[int][2]bool{1700: {true, true}, 3000: {true, false}, 5000: {false, false}} {
		link := keysethttp.Link(&url.URL{RawQuery: "q=" + strings.Repeat("x", length)}, info)
		if got := [2]bool{strings.Contains(link, `"next"`), strings.Contains(link, `"prev"`)}; got != want || len(link) > 3584 {
			t.Errorf("a query of %d bytes: got %d bytes, with next and prev %v", length, len(link), got)
		}
	}
}

func TestSortThatCannotBeDecodedIsA400(t *testing.T) {
	if spec, err := keysethttp.ParseSort(&url.URL{RawQuery: "sort=-a%2Cb"}); spec != "-a,b" || err != nil {
		t.Errorf("got %q, %v", spec, err)
	}
	_, err := keysethttp.ParseSort(&url.URL{RawQuery: "sort=%zz"})
	if w := httptest.NewRecorder(); !keysethttp.WriteProblem(w, err) || w.Code != http.StatusBadRequest {
		t.Errorf("got %d for %v", w.Code, err)
	}
}
