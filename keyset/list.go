package keyset

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/larder/larder/cursor"
)

// ErrInvalidLimit reports a limit that is negative or not a number. It is the
// client's fault: answer with HTTP 400.
var ErrInvalidLimit = errors.New("invalid limit")

// List is one way to page through rows: a purpose, an order and limits.
// It is safe for concurrent use.
type List struct {
	codec        *cursor.Codec
	purpose      string
	dialect      Dialect
	order        []Column
	identity     string // the purpose, dialect and order, which every cursor is bound to
	defaultLimit int
	maxLimit     int
	statements   *statementCache // shared with the lists that are derived from this one
}

// New defines a list. The purpose names it, so that its cursors are useless on
// another. The order names output columns of the query, and must end in a
// column that is Unique and never NULL.
func New(codec *cursor.Codec, purpose string, d Dialect, order ...Column) (*List, error) {
	switch {
	case codec == nil:
		return nil, errors.New("keyset: the codec is nil")
	case purpose == "":
		return nil, errors.New("keyset: the purpose is empty")
	case d == Dialect{}:
		return nil, errors.New("keyset: no dialect; use Postgres, MySQL or SQLite")
	}
	if err := checkOrder(order); err != nil {
		return nil, fmt.Errorf("keyset: %w", err)
	}
	return &List{
		codec:        codec,
		purpose:      purpose,
		dialect:      d,
		order:        slices.Clone(order),
		identity:     identity(purpose, d, order),
		defaultLimit: 20,
		maxLimit:     100,
		statements:   new(statementCache),
	}, nil
}

// WithLimits returns a copy of l whose pages hold def rows unless the request
// says otherwise, and never more than max. The defaults are 20 and 100.
// Unless 1 <= def <= max, every use of the copy returns an error.
func (l *List) WithLimits(def, max int) *List { //nolint:revive // max is the natural name
	limited := *l
	limited.defaultLimit, limited.maxLimit = def, max
	return &limited
}

// pageSize applies the default and the maximum to a requested limit.
func (l *List) pageSize(limit int) (int, error) {
	switch {
	case l.defaultLimit < 1 || l.defaultLimit > l.maxLimit:
		return 0, fmt.Errorf("keyset: WithLimits(%d, %d): want 1 <= default <= maximum", l.defaultLimit, l.maxLimit)
	case limit < 0:
		return 0, fmt.Errorf("%w: %d is negative", ErrInvalidLimit, limit)
	case limit == 0:
		limit = l.defaultLimit
	}
	// The query asks for up to two more rows, which must not overflow.
	return min(limit, l.maxLimit, math.MaxInt32-2), nil
}
