// Package keysethttp serves keyset lists with net/http.
package keysethttp

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/larder/larder/cursor"
	"github.com/larder/larder/keyset"
)

// ParseRequest reads the query parameters cursor and limit from a request's URL.
// Give its error to WriteProblem.
func ParseRequest(u *url.URL) (keyset.Request, error) {
	token, ok := parameter(u, "cursor")
	if !ok {
		return keyset.Request{}, fmt.Errorf("%w: malformed", cursor.ErrInvalid)
	}
	text, ok := parameter(u, "limit")
	if ok && text == "" {
		return keyset.Request{Cursor: token}, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 0 {
		return keyset.Request{}, fmt.Errorf("%w: want a whole number, zero or more", keyset.ErrInvalidLimit)
	}
	return keyset.Request{Cursor: token, Limit: limit}, nil
}

// parameter differs from URL.Query in reporting a value that it cannot decode.
// Dropping a damaged cursor would answer with the first page.
func parameter(u *url.URL, name string) (value string, ok bool) {
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if key, escaped, _ := strings.Cut(pair, "="); key == name {
			value, err := url.QueryUnescape(escaped)
			return value, err == nil
		}
	}
	return "", true
}

// Link returns the value of a Link header (RFC 8288) that leads from the
// request's URL to the next and previous pages, or "" if there is neither.
// Each target is a query alone, which clients resolve against the URL they
// asked for: that stays right behind proxies and stripped prefixes.
func Link(u *url.URL, info keyset.PageInfo) string {
	query := u.Query()
	var links []string
	add := func(relation string, token *string) {
		if token != nil {
			query.Set("cursor", *token)
			links = append(links, "<?"+query.Encode()+`>; rel="`+relation+`"`)
		}
	}
	add("next", info.NextCursor)
	add("prev", info.PreviousCursor)
	return strings.Join(links, ", ")
}

// WriteLink adds the Link header for a page to the response.
func WriteLink(w http.ResponseWriter, r *http.Request, info keyset.PageInfo) {
	if link := Link(r.URL, info); link != "" {
		w.Header().Add("Link", link)
	}
}

// IsBadRequest reports whether err is the client's fault: a bad cursor or limit.
func IsBadRequest(err error) bool {
	return errors.Is(err, cursor.ErrInvalid) || errors.Is(err, keyset.ErrInvalidLimit)
}

// WriteProblem answers a bad cursor or limit with a 400 problem document
// (RFC 9457) and returns true. For any other error it writes nothing.
func WriteProblem(w http.ResponseWriter, err error) bool {
	if !IsBadRequest(err) {
		return false
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(http.StatusBadRequest)
	// A write fails only when the client has gone.
	_ = json.MarshalWrite(w, problem{http.StatusText(http.StatusBadRequest), http.StatusBadRequest, err.Error()})
	return true
}

type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}
