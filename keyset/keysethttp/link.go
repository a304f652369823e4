package keysethttp

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/larder/larder/keyset"
)

// maxLink leaves room for the other headers in the 4 KiB that nginx allows for
// them all by default. Past that, it answers 502 in place of the page.
const maxLink = 3584

// Link returns the value of a Link header (RFC 8288) that leads from the
// request's URL to the next and previous pages, or "" if there is neither.
// Each target is a query alone, which clients resolve against the URL they
// asked for: that stays right behind proxies and stripped prefixes.
//
// The value is at most 3,584 bytes. If a very long query leaves no room for
// both links, it has the first that fits, or neither.
func Link(u *url.URL, info keyset.PageInfo) string {
	others := otherParameters(u)
	var header string
	add := func(relation string, token *string) {
		if token == nil {
			return
		}
		link := "<?cursor=" + url.QueryEscape(*token) + others + `>; rel="` + relation + `"`
		if header != "" {
			link = ", " + link
		}
		if len(header)+len(link) <= maxLink {
			header += link
		}
	}
	add("next", info.NextCursor)
	add("prev", info.PreviousCursor)
	return header
}

// WriteLink adds the Link header for a page to the response.
func WriteLink(w http.ResponseWriter, r *http.Request, info keyset.PageInfo) {
	if link := Link(r.URL, info); link != "" {
		w.Header().Add("Link", link)
	}
}

// otherParameters returns the pairs of u's query apart from the cursor, each
// after an "&". They stay as the client wrote them, because decoding would drop
// those that net/url finds malformed and the application may not. Only the
// characters that could end the link or the header are escaped.
func otherParameters(u *url.URL) string {
	var others strings.Builder
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if pair == "" || hasName(pair, "cursor") {
			continue
		}
		others.WriteByte('&')
		for _, c := range []byte(pair) {
			if c <= ' ' || c > '~' || strings.IndexByte(`<>",#\`, c) >= 0 {
				fmt.Fprintf(&others, "%%%02X", c)
			} else {
				others.WriteByte(c)
			}
		}
	}
	return others.String()
}
