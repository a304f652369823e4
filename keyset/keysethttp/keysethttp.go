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

// ParseSort reads the query parameter sort from a request's URL, for
// [keyset.List.SortedBy]. Give its error to WriteProblem.
func ParseSort(u *url.URL) (string, error) {
	spec, ok := parameter(u, "sort")
	if !ok {
		return "", fmt.Errorf("%w: malformed", keyset.ErrInvalidSort)
	}
	return spec, nil
}

// parameter differs from URL.Query in reporting a value that it cannot decode.
// Dropping a damaged cursor would answer with the first page.
func parameter(u *url.URL, name string) (value string, ok bool) {
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if hasName(pair, name) {
			_, escaped, _ := strings.Cut(pair, "=")
			value, err := url.QueryUnescape(escaped)
			return value, err == nil
		}
	}
	return "", true
}

// hasName reports whether a name=value pair of a query has the given name.
func hasName(pair, name string) bool {
	escaped, _, _ := strings.Cut(pair, "=")
	unescaped, err := url.QueryUnescape(escaped)
	return err == nil && unescaped == name
}

// IsBadRequest reports whether err is the client's fault: a bad cursor, limit
// or sort.
func IsBadRequest(err error) bool {
	return errors.Is(err, cursor.ErrInvalid) || errors.Is(err, keyset.ErrInvalidLimit) || errors.Is(err, keyset.ErrInvalidSort)
}

// WriteProblem answers a bad cursor, limit or sort with a 400 problem document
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
