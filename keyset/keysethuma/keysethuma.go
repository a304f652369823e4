// Package keysethuma serves keyset lists with huma.
package keysethuma

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"

	"github.com/danielgtaylor/huma/v2"

	"github.com/larder/larder/keyset"
	"github.com/larder/larder/keyset/keysethttp"
)

// Params adds the query parameters cursor and limit to the input struct that
// embeds it. Read them with Request.
type Params struct {
	Cursor string `query:"cursor" doc:"The nextCursor or previousCursor of an earlier page. Omit it for the first page."`
	Limit  int    `query:"limit" minimum:"0" doc:"The most items wanted. Zero means the default; more than the maximum means the maximum."`

	url url.URL
}

// Resolve implements huma.Resolver. It turns huma's 422 for a bad limit into 400.
// huma does not call it if the input struct has a Resolve method of its own, so
// that method must.
func (p *Params) Resolve(ctx huma.Context) []error {
	p.url = ctx.URL()
	r, err := keysethttp.ParseRequest(&p.url)
	if err != nil {
		return []error{huma.Error400BadRequest(err.Error())}
	}
	p.Cursor, p.Limit = r.Cursor, r.Limit
	return nil
}

// Request returns the page that the client asked for.
func (p *Params) Request() keyset.Request {
	return keyset.Request{Cursor: p.Cursor, Limit: p.Limit}
}

// SortParams adds the query parameter sort to the input struct that embeds it,
// beside [Params]. Give Sort to [keyset.List.SortedBy], and its error to [Respond].
type SortParams struct {
	Sort string `query:"sort" doc:"The columns to sort by, separated by commas, with - before a descending one. Omit it for the default order. A column that the operation does not allow is answered with 400."`
}

// Resolve implements huma.Resolver. It refuses a value that huma would drop
// because it cannot be decoded.
func (p *SortParams) Resolve(ctx huma.Context) []error {
	u := ctx.URL()
	spec, err := keysethttp.ParseSort(&u)
	if err != nil {
		return []error{huma.Error400BadRequest(err.Error())}
	}
	p.Sort = spec
	return nil
}

// Output is the response of an operation that returns a page.
type Output[T any] struct {
	Link string `header:"Link" doc:"The next and previous pages (RFC 8288)."`
	Body keyset.Page[T]
}

// Respond turns the results of Fetch into those of a handler.
//
// A bad cursor, limit or sort becomes a 400 problem document, and a
// huma.StatusError passes unchanged. Any other error may describe the database,
// so it goes to slog's default logger and the client gets a bare 500. The
// returned error still wraps it.
func Respond[T any](p *Params, page keyset.Page[T], err error) (*Output[T], error) {
	var status huma.StatusError
	switch {
	case err == nil:
		return &Output[T]{Link: keysethttp.Link(&p.url, page.PageInfo), Body: page}, nil
	case keysethttp.IsBadRequest(err):
		return nil, huma.Error400BadRequest(err.Error())
	case errors.As(err, &status):
		return nil, err
	default:
		if !errors.Is(err, context.Canceled) { // A client that has left is no failure.
			slog.Error("keysethuma: cannot fetch a page", "path", p.url.Path, "error", err)
		}
		// huma sends only the first StatusError that it finds in the chain.
		return nil, fmt.Errorf("%w: %w", huma.Error500InternalServerError("unexpected error occurred"), err)
	}
}
