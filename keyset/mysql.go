package keyset

import (
	"database/sql"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// MySQL and MariaDB sort on the first max_sort_length bytes of a value's sort
// key, but compare the whole value. Rows that differ only after that would be
// skipped, so each statement raises the setting. If two neighbouring rows are
// too long even for that, the page is read again with a higher one.
const (
	defaultSortLength = 12 << 10
	longSortLength    = 64 << 10 // also for Build, which cannot try again
	maxSortLength     = 8 << 20  // the most that the servers accept

	sortKeyExpansion = 4        // bytes of sort key for each byte of text
	minSortBuffer    = 16 << 20 // for a statement that raises the sort length above the default
)

// isOverlong reports whether the server may sort a value of size bytes by only a part of it.
func (p precautions) isOverlong(size int) bool { return size*sortKeyExpansion > p.sortLength }

// needsLargerSortBuffer reports whether err is the server's "Out of sort memory",
// and a larger buffer can be had. MySQL sorts whole rows, and the hidden columns
// make a row with a long sort value twice as large.
func (p precautions) needsLargerSortBuffer(err error) bool {
	return err != nil && p.sortLength == defaultSortLength && strings.Contains(err.Error(), "Out of sort memory")
}

// cursorSizes returns the sizes in bytes of the values that a page starts from.
func cursorSizes(request *pageRequest) []int {
	sizes := make([]int, len(request.list.order))
	for i, v := range request.from.key {
		sizes[i] = len(v.data)
		if v.isExcerpt() {
			sizes[i] = maxSortLength // The whole may be of any size.
		}
	}
	return sizes
}

// checkSortLength returns an error if the server may have put this row and the
// one before it in the wrong order.
func (r *keyedRow) checkSortLength() error {
	if err := r.checkCollations(); err != nil {
		return err
	}
	care := r.query.precautions
	for i, previous := range r.previousSizes {
		size := r.cells[i].size()
		if care.isOverlong(previous) && care.isOverlong(size) {
			return longerSortError(care, r.list.order[i].name, size)
		}
	}
	return nil
}

// longerSortError asks for a sort length that covers a value of size bytes.
func longerSortError(care precautions, column string, size int) error {
	reason := fmt.Sprintf("sort column %q has values of %d bytes, and the server sorts on only a part of them", column, size)
	if size*sortKeyExpansion > maxSortLength {
		return fmt.Errorf("keyset: %s; sort by LEFT(%s, 1000) instead", reason, column)
	}
	// Powers of two keep the number of statements small.
	care.sortLength = min(2<<bits.Len(uint(size*sortKeyExpansion)), maxSortLength)
	return &retryError{with: care, reason: reason}
}

// withMySQLSettings adds the settings that a SELECT needs for its duration.
// MariaDB reads them from the first comment, and MySQL from the second.
func (w *sqlWriter) withMySQLSettings(selection string) string {
	var settings []string
	if w.sortsLongValues() {
		settings = append(settings, "max_sort_length="+strconv.Itoa(w.sortLength))
		if w.sortLength > defaultSortLength {
			// The buffer must hold 15 rows, which may have two long columns.
			settings = append(settings, "sort_buffer_size="+strconv.Itoa(max(32*w.sortLength, minSortBuffer)))
		}
	}
	var mariadb, hints string
	if settings != nil {
		mariadb = "/*M! SET STATEMENT " + strings.Join(settings, ", ") + " FOR */ "
	}
	var switches []string
	if slices.ContainsFunc(w.key, mayBeRounded) {
		// A condition that MySQL pushes into a grouped subquery sees an AVG
		// before it is rounded to the value that is sorted and returned.
		switches = append(switches, "derived_condition_pushdown=off")
	}
	if w.source.joinsConstant {
		switches = append(switches, "derived_merge=off")
	}
	if switches != nil {
		settings = append(settings, "optimizer_switch='"+strings.Join(switches, ",")+"'")
	}
	if settings != nil {
		hints = " /*+ SET_VAR(" + strings.Join(settings, ") SET_VAR(") + ") */"
	}
	return mariadb + "SELECT" + hints + strings.TrimPrefix(selection, "SELECT")
}

// sortsLongValues reports whether any sort column may hold long values in this page.
func (w *sqlWriter) sortsLongValues() bool {
	for i := range w.order {
		if w.mayBeLong(i) {
			return true
		}
	}
	return false
}

// mayBeLong reports whether column i may hold long values in this page.
func (w *sqlWriter) mayBeLong(i int) bool {
	if w.firstPage() {
		return true
	}
	v := w.key[i]
	return v.kind == kindText || v.kind == kindBytes || v.isExcerpt() || (w.isNull(i) && !w.staysNull(i))
}

func mayBeRounded(v value) bool { return v.kind == kindDecimal || v.kind == kindFloat }

func (w *sqlWriter) mysqlBranch(spans []span) string {
	from, filter := w.mysqlRows()
	condition := w.inSpans(spans)
	order := slices.Clone(w.order)
	if spans != nil {
		order[0].nullable = false // The NULLs that need moving are in a branch of their own.
		hasValues := slices.ContainsFunc(spans, func(s span) bool { return !w.leadIsNull(s) })
		if !hasValues {
			// This matches nothing, but stops MariaDB from looking up the NULLs
			// as one key and reading them from the first.
			condition += " OR " + w.column(0) + " < NULL"
		}
	}
	return from + where(and(filter, condition)) + w.orderBy(order) + w.limitClause()
}

// mysqlRows returns a FROM clause and a condition that give the query's rows.
func (w *sqlWriter) mysqlRows() (from, filter string) {
	if w.plain == nil {
		return w.fromSubquery(w.source.text()), ""
	}
	w.passQueryArgs()
	return " FROM " + w.plain.table, w.plain.filter
}

// mysqlTypedUnion is the union for a first page. A UNION reports an ENUM as
// text, which would hide it from mysqlKinds. An empty join brings the true
// types along, as further hidden columns.
func (w *sqlWriter) mysqlTypedUnion(branches [][]span) string {
	columns := make([]string, len(w.order))
	for i := range columns {
		columns[i] = w.column(i)
	}
	w.result.cells += len(columns)
	return w.selectList() + ", types.*" + w.union(branches) +
		" LEFT JOIN (SELECT " + strings.Join(columns, ", ") + w.from() + " LIMIT 0) AS types ON FALSE" +
		w.orderBy(w.pageOrder()) + w.limitClause()
}

// mysqlTypeNames returns the name of each sort column's type.
func mysqlTypeNames(rows Rows, order []Column) ([]string, error) {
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
	columns := make([]string, len(types))
	for i, t := range types {
		columns[i] = t.Name()
	}
	typeNames := make([]string, len(order))
	for i, c := range order {
		column := MySQL.findColumn(columns, c.name)
		if column < 0 {
			return nil, fmt.Errorf("keyset: sort column %q is not an output column of the query; select it", c.name)
		}
		typeNames[i] = strings.TrimPrefix(types[column].DatabaseTypeName(), "UNSIGNED ")
	}
	return typeNames, nil
}

// mysqlKinds returns how to bind each sort value. They all arrive as text, and
// MySQL compares text with a number as two doubles.
func mysqlKinds(typeNames []string, order []Column) ([]kind, error) {
	kinds := make([]kind, len(order))
	for i, c := range order {
		switch typeName := typeNames[i]; typeName {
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
func mysqlValue(buffer []byte, src any, k kind) (value, error) {
	if n, ok := src.(uint64); ok {
		src = strconv.FormatUint(n, 10)
	}
	v, err := valueOf(buffer, src)
	if err != nil || v.kind == kindNull || v.kind == kindInt || v.kind == kindFloat {
		return v, err
	}
	switch k {
	case kindInt:
		if n, err := strconv.ParseInt(string(v.data), 10, 64); err == nil {
			return intValue(n), nil
		}
		k = kindDecimal // It is unsigned, and above the largest int64.
	case kindFloat:
		f, err := strconv.ParseFloat(string(v.data), 64)
		return floatValue(f), err
	case kindSessionTime:
		if len(v.data) == 0 {
			return value{}, errors.New("the page starts at a TIMESTAMP in the hour that summer time repeats, " +
				"where the server cannot compare; connect with time_zone='+00:00'")
		}
	}
	return value{kind: k, data: v.data}, nil
}

// inRepeatedHour returns a condition that holds if the position's value in
// column i is a time that happens twice in the session's zone, or "" if it
// cannot be. The server sorts a TIMESTAMP by its instant but compares it in
// local time, so such a page would skip or repeat rows. Instead the condition
// lets any row through and blanks its sort value, which mysqlValue refuses.
func (w *sqlWriter) inRepeatedHour(i int) string {
	if w.firstPage() || w.key[i].kind != kindSessionTime || w.key[i].variant() == variantZeroDate {
		return ""
	}
	return "UNIX_TIMESTAMP(" + w.placeholder(i) + " + INTERVAL 1 HOUR) - UNIX_TIMESTAMP(" + w.placeholder(i) + ") > 3601"
}

func mysqlPlaceholder(v value) string {
	if v.kind == kindDecimal {
		return "CAST(? AS DECIMAL(65, " + strconv.Itoa(int(v.variant())) + "))"
	}
	return "?"
}
