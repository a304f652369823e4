package keyset

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Column is one term of a list's order.
type Column struct {
	name       string
	desc       bool
	nullable   bool
	nullsFirst bool // meaningful only if nullable
	unique     bool
}

// Asc sorts by the query's output column of that name, smallest first.
func Asc(name string) Column { return Column{name: name} }

// Desc sorts by the query's output column of that name, largest first.
func Desc(name string) Column { return Column{name: name, desc: true} }

// NullsFirst declares the column nullable, with NULLs before every value.
func (c Column) NullsFirst() Column {
	c.nullable, c.nullsFirst = true, true
	return c
}

// NullsLast declares the column nullable, with NULLs after every value.
func (c Column) NullsLast() Column {
	c.nullable, c.nullsFirst = true, false
	return c
}

// Unique declares that the column settles every tie that the columns before it
// leave, as a primary key does.
func (c Column) Unique() Column {
	c.unique = true
	return c
}

// reversed returns the order that reads the same rows from the other end.
func reversed(order []Column) []Column {
	order = slices.Clone(order)
	for i, c := range order {
		order[i].desc, order[i].nullsFirst = !c.desc, !c.nullsFirst
	}
	return order
}

// checkOrder verifies that order gives every row a position of its own.
func checkOrder(order []Column) error {
	if len(order) == 0 {
		return errors.New("the order has no columns")
	}
	for i, c := range order {
		if c.name == "" || strings.ContainsRune(c.name, 0) {
			return fmt.Errorf("%q is not a column name", c.name)
		}
		if indexOf(order, c.name) < i {
			return fmt.Errorf("column %q is in the order twice", c.name)
		}
	}
	switch last := order[len(order)-1]; {
	case !last.unique:
		return fmt.Errorf("the order ends in %q, which is not Unique; end it in a column such as the primary key", last.name)
	case last.nullable:
		return fmt.Errorf("the order ends in %q, which is nullable; NULLs tie even in a unique column", last.name)
	}
	return nil
}

// indexOf returns where the column of that name first is in columns, or -1.
func indexOf(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.name == name })
}

func names(order []Column) []string {
	names := make([]string, len(order))
	for i, c := range order {
		names[i] = c.name
	}
	return names
}
