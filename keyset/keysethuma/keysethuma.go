// Package keysethuma serves keyset lists with huma.
package keysethuma

import (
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

// Output is the response of an operation that returns a page.
type Output[T any] struct {
	Link string `header:"Link" doc:"The next and previous pages (RFC 8288)."`
	Body keyset.Page[T]
}

// Respond turns the results of Fetch into those of a handler. A bad cursor or
// limit becomes a 400 problem document; other errors pass unchanged.
func Respond[T any](p *Params, page keyset.Page[T], err error) (*Output[T], error) {
	if keysethttp.IsBadRequest(err) {
		return nil, huma.Error400BadRequest(err.Error())
	}
	if err != nil {
		return nil, err
	}
	return &Output[T]{Link: keysethttp.Link(&p.url, page.PageInfo), Body: page}, nil
}
