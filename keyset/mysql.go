package keyset

import (
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// mysqlSortWholeValues starts a SELECT. By default the servers sort on the
// first 1,024 bytes of a value but compare all of it, which skips rows that
// differ later. This covers any value that fits in a cursor; MariaDB reads the
// first comment and MySQL the second.
const mysqlSortWholeValues = "/*M! SET STATEMENT max_sort_length=12288 FOR */ SELECT /*+ SET_VAR(max_sort_length=12288) */"

// mysqlKinds returns how to bind each sort value. They all arrive as text, and
// MySQL compares text with a number as two doubles.
func mysqlKinds(rows Rows, order []Column) ([]kind, error) {
	typed, ok := rows.(interface {
		ColumnTypes() ([]*sql.ColumnType, error)
	})
	if !ok {
		return nil, fmt.Errorf("keyset: MySQL rows need the ColumnTypes method of *sql.Rows, which %T lacks", rows)
	}
	types, err := typed.ColumnTypes()
	if err != nil {
		return nil, err
	}
	kinds := make([]kind, len(order))
	for i, c := range order {
		var typeName string
		for _, t := range types { // the last match: see sqlWriter.statement
			if strings.EqualFold(t.Name(), c.name) {
				typeName = strings.TrimPrefix(t.DatabaseTypeName(), "UNSIGNED ")
			}
		}
		switch typeName {
		case "TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT", "YEAR":
			kinds[i] = kindInt
		case "DOUBLE":
			kinds[i] = kindFloat
		case "DECIMAL":
			kinds[i] = kindDecimal
		case "DATETIME", "DATE", "TIME":
			kinds[i] = kindTime
		case "TIMESTAMP":
			kinds[i] = kindSessionTime
		case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB":
			kinds[i] = kindBytes
		case "FLOAT", "ENUM", "SET", "BIT", "JSON", "GEOMETRY", "VECTOR":
			return nil, fmt.Errorf("keyset: sort column %q has type %s, whose values MySQL does not compare as it sorts and prints them; "+
				"sort by a CAST of it to DOUBLE, UNSIGNED or CHAR", c.name, typeName)
		default:
			kinds[i] = kindText
		}
	}
	return kinds, nil
}

// mysqlValue turns the text that MySQL sent into a value of kind k.
func mysqlValue(text []byte, k kind) (value, error) {
	switch k {
	case kindInt:
		if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return valueOf(n)
		}
		k = kindDecimal // unsigned, and above the largest int64
	case kindFloat:
		f, err := strconv.ParseFloat(string(text), 64)
		if err != nil {
			return value{}, err
		}
		return valueOf(f)
	case kindSessionTime:
		if len(text) == 0 {
			return value{}, errors.New("the page starts at a TIMESTAMP in the hour that summer time repeats, " +
				"where the server cannot compare; connect with time_zone='+00:00'")
		}
	}
	return value{kind: k, data: text}, nil
}

// repeats returns a condition that holds if the position's value in column i
// is a time that happens twice in the session's zone, or "" if it cannot be.
// The server sorts a TIMESTAMP by its instant but compares it in local time, so
// such a page would skip or repeat rows. Instead the condition lets any row
// through and blanks its sort value, which mysqlValue refuses.
func (w *sqlWriter) repeats(i int) string {
	if w.firstPage() || w.key[i].kind != kindSessionTime {
		return ""
	}
	return "UNIX_TIMESTAMP(" + w.param(i) + " + INTERVAL 1 HOUR) - UNIX_TIMESTAMP(" + w.param(i) + ") > 3601"
}

// mayBeLong reports whether a column that holds v might need mysqlSortWholeValues.
func mayBeLong(v value) bool {
	return v.kind == kindText || v.kind == kindBytes || v.kind == kindNull
}

func mysqlPlaceholder(v value) string {
	if v.kind == kindDecimal {
		return "CAST(? AS DECIMAL(65, " + strconv.Itoa(v.scale()) + "))"
	}
	return "?"
}
