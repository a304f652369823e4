package keyset

import "strings"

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

// nullsFirst reports where the database puts c's NULLs when not told.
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
