package keyset

import (
	"slices"
	"strings"
)

// Dialect is the database that a list writes SQL for.
type Dialect struct{ name string }

// The supported dialects. MySQL covers MariaDB.
var (
	Postgres = Dialect{"postgres"}
	MySQL    = Dialect{"mysql"}
	SQLite   = Dialect{"sqlite"}
)

// String returns the dialect's name.
func (d Dialect) String() string { return d.name }

func (d Dialect) quote(name string) string {
	mark := `"`
	if d == MySQL {
		mark = "`"
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// findColumn returns the index of the column that a driver reports for name, or -1.
func (d Dialect) findColumn(columns []string, name string) int {
	if d == Postgres {
		return slices.Index(columns, name)
	}
	// The last match counts: see mysqlTypedUnion. With the option
	// columnsWithAlias, MySQL's driver puts the table before each name.
	withTable := -1
	for i, column := range slices.Backward(columns) {
		if strings.EqualFold(column, name) {
			return i
		}
		if _, bare, _ := strings.Cut(column, "."); withTable < 0 && strings.EqualFold(bare, name) {
			withTable = i
		}
	}
	return withTable
}

// nullsFirst reports whether an ordinary index, read in c's direction, has the
// NULLs first. PostgreSQL sorts NULL as the largest value, and the others as
// the smallest.
func (d Dialect) nullsFirst(c Column) bool {
	return c.desc == (d == Postgres)
}

// verbatim returns an expression for column that reaches Go without loss.
// MySQL and SQLite drivers parse what is typed as a time, and on the way back
// its zone or spelling would change.
func (d Dialect) verbatim(column string) string {
	switch d {
	case Postgres:
		return column
	case MySQL:
		return "CONCAT(" + column + ")"
	default:
		return "+" + column // the same value, without its declared type
	}
}

// exactValueAdvice says how to make a sort value return to the server exactly.
func (d Dialect) exactValueAdvice() string {
	switch d {
	case Postgres:
		return "set extra_float_digits to 1 or more and DateStyle to ISO, and leave the driver's conversions, " +
			"such as pgx's ScanLocation, at their defaults"
	case MySQL:
		return "connect with charset=utf8mb4, and sort by a CAST of a computed number to DOUBLE or DECIMAL"
	default:
		return "turn the driver's conversions off, or sort by a CAST of the column to one type"
	}
}
