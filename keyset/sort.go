package keyset

import (
	"errors"
	"fmt"
	"strings"
)

// ErrInvalidSort reports a sort that [List.SortedBy] does not allow. It is the
// client's fault: answer with HTTP 400.
var ErrInvalidSort = errors.New("invalid sort")

// SortedBy returns a copy of l in the order that a client chose. The spec names
// columns, separated by commas, with "-" before a descending one: "-price,name".
// An empty spec gives l.
//
// The spec only selects among the allowed columns, so its text never reaches
// the SQL. A name that is not allowed, or is repeated, is ErrInvalidSort. Each
// column takes its direction from spec and the place of its NULLs from allowed.
// The order ends with l's unique column, which must be unique on its own.
//
// Cursors are bound to the order, so one sort's cursors are invalid in another.
func (l *List) SortedBy(spec string, allowed ...Column) (*List, error) {
	if spec == "" {
		return l, nil
	}
	order, err := parseSort(spec, allowed)
	if err != nil {
		return nil, err
	}
	unique := l.order[len(l.order)-1]
	if i := indexOf(order, unique.name); i >= 0 {
		// No tie is left for the columns after the unique one to break.
		unique.desc = order[i].desc
		order = order[:i]
	}
	order = append(order, unique)
	if err := checkOrder(order); err != nil {
		return nil, fmt.Errorf("keyset: %w", err)
	}
	sorted := *l
	sorted.order = order
	sorted.identity = identity(l.purpose, l.dialect, order)
	return &sorted, nil
}

func parseSort(spec string, allowed []Column) ([]Column, error) {
	var order []Column
	for term := range strings.SplitSeq(spec, ",") {
		// A "+" that was not escaped in the URL arrives as a space.
		name, desc := strings.CutPrefix(strings.Trim(term, " "), "-")
		if !desc {
			name = strings.TrimPrefix(name, "+")
		}
		i := indexOf(allowed, name)
		if i < 0 {
			return nil, fmt.Errorf("%w: cannot sort by %.40q; choose from %q", ErrInvalidSort, name, names(allowed))
		}
		if indexOf(order, name) >= 0 {
			return nil, fmt.Errorf("%w: %q is named twice", ErrInvalidSort, name)
		}
		column := allowed[i]
		column.desc = desc
		order = append(order, column)
	}
	return order, nil
}
