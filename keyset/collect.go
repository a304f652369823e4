package keyset

import (
	"errors"
	"fmt"
	"slices"
)

// Collect turns the rows that q returned into a page, calling scan once for
// each item. The caller closes rows.
func Collect[T any](q *Query, rows Rows, scan func(Row) (T, error)) (Page[T], error) {
	items, ends, err := read(q, rows, scan)
	if err != nil {
		return Page[T]{}, err
	}
	onward, err := q.seal(ends.onward)
	if err != nil {
		return Page[T]{}, err
	}
	back, err := q.seal(ends.back)
	if err != nil {
		return Page[T]{}, err
	}
	if q.from.backward {
		slices.Reverse(items)
		onward, back = back, onward
	}
	return Page[T]{Items: items, PageInfo: PageInfo{NextCursor: onward, HasMore: onward != nil, PreviousCursor: back}}, nil
}

// pageEnds are where the neighbouring pages start: onward in the direction of
// travel, and back against it. One with no key has no page.
type pageEnds struct{ onward, back position }

// read returns the items in the direction of travel.
func read[T any](q *Query, rows Rows, scan func(Row) (T, error)) ([]T, pageEnds, error) {
	items := make([]T, 0, min(q.limit, 128))
	// From an empty page, the way back starts at the row that led here.
	ends := pageEnds{back: position{key: q.from.key, backward: !q.from.backward, inclusive: !q.from.inclusive}}
	row := newKeyedRow(q, rows)
	for {
		if more, err := row.next(); !more {
			return items, ends, err
		}
		if len(items) == q.limit {
			last, err := q.lastKey(row)
			if err != nil {
				return nil, ends, err
			}
			ends.onward = position{key: last, backward: q.from.backward}
			continue // to the end of the rows, where a driver reports late errors
		}
		item, err := scan(row)
		if err == nil && !row.scanned {
			err = errors.New("keyset: the scan function returned without a successful call of Scan")
		}
		if err == nil && len(items) == 0 && q.from.key != nil {
			ends.back.inclusive = false
			ends.back.key, err = q.boundaryKey(row)
		}
		if err != nil {
			return nil, ends, err
		}
		items = append(items, item)
	}
}

// boundaryKey returns the key of the row scanned last, which starts or ends the page.
func (q *Query) boundaryKey(row *keyedRow) ([]value, error) {
	key, err := row.key()
	if err == nil && !q.from.inclusive && slices.EqualFunc(key, q.from.key, value.equal) {
		err = fmt.Errorf("keyset: the cursor does not advance: a value of %q does not compare equal to itself", names(row.order))
	}
	return key, err
}

// lastKey returns the key of the page's last row, and checks the extra row that
// is current: were the two to tie, the next page would skip it.
func (q *Query) lastKey(row *keyedRow) ([]value, error) {
	last, err := q.boundaryKey(row)
	if err != nil {
		return nil, err
	}
	if err := row.skip(); err != nil {
		return nil, err
	}
	extra, err := row.key()
	if err == nil && slices.EqualFunc(extra, last, value.equal) {
		err = fmt.Errorf("keyset: sort column %q is declared Unique, but two rows tie on the whole order", row.order[len(row.order)-1].name)
	}
	return last, err
}

func (q *Query) seal(p position) (*string, error) {
	if p.key == nil {
		return nil, nil
	}
	token, err := q.list.codec.Seal(q.label, p.appendTo(make([]byte, 0, 64)))
	if err != nil {
		return nil, fmt.Errorf("keyset: the values of %q are too long: %w", names(q.list.order), err)
	}
	return &token, nil
}
