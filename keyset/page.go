package keyset

// Request asks for one page.
type Request struct {
	// Cursor is the NextCursor or PreviousCursor of an earlier page, or one of
	// its row cursors. It is empty for the first page.
	Cursor string
	// Limit is the most rows wanted: 0 for the list's default, and clamped to its maximum.
	Limit int
	// Backward asks for the last page if there is no Cursor, and for the rows
	// before a row if Cursor is that row's. A NextCursor or PreviousCursor
	// carries its own direction, and ignores Backward.
	Backward bool
	// RowCursors fills Page.Cursors.
	RowCursors bool
}

// Page is some rows of a list, in the list's order whichever way it was reached.
type Page[T any] struct {
	// Items is never nil.
	Items    []T      `json:"items" nullable:"false"`
	PageInfo PageInfo `json:"pageInfo"`
	// Cursors has one cursor for each item, if the request set RowCursors. As a
	// Request.Cursor, each asks for the rows after its item.
	Cursors []string `json:"-"`
}

// PageInfo leads to the neighbouring pages.
type PageInfo struct {
	// NextCursor is nil on the last page.
	NextCursor *string `json:"nextCursor" doc:"Cursor of the next page; null on the last page."`
	// HasMore reports whether there is a NextCursor.
	HasMore bool `json:"hasMore" doc:"Whether there is a next page."`
	// PreviousCursor is nil on the first page. Pass it as Request.Cursor too.
	PreviousCursor *string `json:"previousCursor" doc:"Cursor of the previous page; null on the first page."`
}
