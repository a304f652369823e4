package keyset

import (
	"slices"
	"strconv"
	"strings"
)

// sqlWriter writes the statement for one shape of page. The user's SELECT is
// always a subquery named q, so its OR cannot leak and its joins cannot clash.
type sqlWriter struct {
	shape
	dialect Dialect
	order   []Column // in the direction of travel
	key     []value  // of the position; only what shape records may reach the SQL
	params  []int    // see statement
}

func (w *sqlWriter) firstPage() bool   { return w.key == nil }
func (w *sqlWriter) isNull(i int) bool { return w.key[i].kind == kindNull }

func (w *sqlWriter) statement() *statement {
	st := &statement{hidden: len(w.order)}
	if w.dialect != MySQL {
		// Placeholders are numbered, so each argument is passed once.
		w.passQueryArgs()
		for i := range w.key {
			if !w.isNull(i) {
				w.params = append(w.params, w.queryArgs+i)
			}
		}
	}
	switch arms := w.arms(); {
	case w.dialect == SQLite:
		st.sql = w.sqliteSelect(arms)
	case len(arms) == 1:
		st.sql = w.selectList() + w.arm(arms[0])
	case w.dialect == MySQL && w.firstPage():
		// A UNION reports an ENUM as text, which would hide it from
		// mysqlKinds. An empty join brings the true types along.
		names := w.eachColumn(func(c Column) string { return w.dialect.quote(c.name) })
		st.hidden *= 2
		st.sql = w.selectList() + ", types.*" + w.union(arms) +
			" LEFT JOIN (SELECT " + names + w.from() + " LIMIT 0) AS types ON FALSE" + w.orderBy(w.pageOrder())
	default:
		st.sql = w.selectList() + w.union(arms) + w.orderBy(w.pageOrder())
	}
	if w.dialect == MySQL && (w.firstPage() || slices.ContainsFunc(w.key, mayBeLong)) {
		st.sql = mysqlSortWholeValues + strings.TrimPrefix(st.sql, "SELECT")
	}
	st.params = w.params
	return st
}

// sqliteSelect needs no LIMIT in each arm: SQLite merges them row by row.
func (w *sqlWriter) sqliteSelect(arms [][]span) string {
	selects := make([]string, len(arms))
	for i, spans := range arms {
		selects[i] = w.selectList() + " FROM larder_rows AS q" + w.where(spans)
	}
	return "WITH larder_rows AS NOT MATERIALIZED (" + w.query + "\n) " +
		strings.Join(selects, " UNION ALL ") + w.orderBy(w.pageOrder())
}

func (w *sqlWriter) union(arms [][]span) string {
	selects := make([]string, len(arms))
	for i, spans := range arms {
		selects[i] = "(SELECT q.*" + w.arm(spans) + ")"
	}
	return " FROM (" + strings.Join(selects, " UNION ALL ") + ") AS q"
}

// arm reads the first rows of some spans, in an order that an index provides.
func (w *sqlWriter) arm(spans []span) string {
	sql, order := w.from()+w.where(spans), slices.Clone(w.order)
	if w.dialect == MySQL && spans != nil {
		order[0].nullable = false // arms has split off NULLs that need moving
		if !slices.ContainsFunc(spans, func(s span) bool { return !w.leadIsNull(s) }) {
			// Matches nothing, but stops MariaDB from looking up the NULLs
			// as one key and reading them from the first.
			sql += " OR " + w.column(order[0]) + " < NULL"
		}
	}
	return sql + w.orderBy(order)
}

// pageOrder is the order of the whole result.
func (w *sqlWriter) pageOrder() []Column {
	order := slices.Clone(w.order)
	if w.firstPage() && w.checksLeadOnce() {
		order[0] = order[0].NullsFirst()
	}
	return order
}

// selectList adds the sort values to the user's columns.
func (w *sqlWriter) selectList() string {
	return "SELECT q.*, " + w.eachColumn(func(c Column) string {
		i, value := slices.Index(w.order, c), w.dialect.verbatim(w.column(c))
		if repeats := w.repeats(i); repeats != "" {
			value = "IF(" + repeats + ", '', " + value + ")"
		}
		return value + " AS larder_key" + strconv.Itoa(i)
	})
}

func (w *sqlWriter) from() string {
	if w.dialect == MySQL {
		w.passQueryArgs()
	}
	// The line break ends a comment on the query's last line.
	return " FROM (" + w.query + "\n) AS q"
}

func (w *sqlWriter) where(spans []span) string {
	if spans == nil {
		return ""
	}
	conditions := make([]string, len(spans))
	for i, s := range spans {
		conditions[i] = w.condition(s)
	}
	for i := range w.order {
		if repeats := w.repeats(i); repeats != "" {
			conditions = append(conditions, repeats)
		}
	}
	return " WHERE " + strings.Join(conditions, " OR ")
}

func (w *sqlWriter) condition(s span) string {
	var ties string
	for i, c := range w.order[:s.tied] {
		switch column := w.column(c); {
		case w.isNull(i):
			ties += column + " IS NULL AND "
		case w.dialect == Postgres && i == s.tied-1 && s.test == beyond && !w.order[s.tied].nullable:
			// Given =, the planner may walk the primary key and filter, which
			// is a full scan when the two columns are correlated.
			ties += column + " BETWEEN " + w.param(i) + " AND " + w.param(i) + " AND "
		default:
			ties += column + " = " + w.param(i) + " AND "
		}
	}
	switch s.test {
	case isNull:
		return ties + w.column(w.order[s.tied]) + " IS NULL"
	case notNull:
		return ties + w.column(w.order[s.tied]) + " IS NOT NULL"
	default:
		return ties + w.comparison(s.tied, s.tied+s.width)
	}
}

// comparison matches rows that are beyond the position in order[from:to].
func (w *sqlWriter) comparison(from, to int) string {
	operator := ">"
	if w.order[from].desc {
		operator = "<"
	}
	if w.inclusive && to == len(w.order) {
		operator += "="
	}
	var columns, params []string
	for i := from; i < to; i++ {
		columns, params = append(columns, w.column(w.order[i])), append(params, w.param(i))
	}
	return "(" + strings.Join(columns, ", ") + ") " + operator + " (" + strings.Join(params, ", ") + ")"
}

// orderBy ends a SELECT. The limit is spelled out because planners choose
// better, and keep their plan, when they can see it.
func (w *sqlWriter) orderBy(order []Column) string {
	terms := make([]string, len(order))
	for i, c := range order {
		terms[i] = w.sortTerm(c)
	}
	return " ORDER BY " + strings.Join(terms, ", ") + " LIMIT " + strconv.Itoa(w.limit+1)
}

func (w *sqlWriter) sortTerm(c Column) string {
	term := w.column(c)
	if c.desc {
		term += " DESC"
	}
	switch {
	case !w.movesNulls(c):
		return term
	case w.dialect == MySQL && c.nullsFirst:
		return w.column(c) + " IS NOT NULL, " + term
	case w.dialect == MySQL:
		return w.column(c) + " IS NULL, " + term
	case c.nullsFirst:
		return term + " NULLS FIRST"
	default:
		return term + " NULLS LAST"
	}
}

// column is always qualified: SQLite takes an unknown "name" for a string.
func (w *sqlWriter) column(c Column) string { return "q." + w.dialect.quote(c.name) }

func (w *sqlWriter) eachColumn(text func(Column) string) string {
	texts := make([]string, len(w.order))
	for i, c := range w.order {
		texts[i] = text(c)
	}
	return strings.Join(texts, ", ")
}

func (w *sqlWriter) passQueryArgs() {
	for i := range w.queryArgs {
		w.params = append(w.params, i)
	}
}

// param returns the placeholder for the position's value in column i.
func (w *sqlWriter) param(i int) string {
	if w.dialect == MySQL {
		w.params = append(w.params, w.queryArgs+i)
		return mysqlPlaceholder(w.key[i])
	}
	number := strconv.Itoa(slices.Index(w.params, w.queryArgs+i) + 1)
	if w.dialect == Postgres {
		return "$" + number
	}
	return "+?" + number // SQLite would compile the statement again to look at a bare one
}
