package pagination

import (
	"fmt"
	"regexp"

	"github.com/larder/larder/keyset"
)

// order sorts by one column and then by id.
type order struct {
	name, lead       string
	leadDesc, idDesc bool
	nullsLast        bool
}

var orders = []order{
	{name: "newest first", lead: "created_at", leadDesc: true, idDesc: true},
	{name: "3-value leading column", lead: "status"},
	{name: "mixed directions", lead: "status", idDesc: true},
	{name: "30% NULLs, last", lead: "score", nullsLast: true},
}

func (o order) columns() []keyset.Column {
	direction := map[bool]func(string) keyset.Column{false: keyset.Asc, true: keyset.Desc}
	lead := direction[o.leadDesc](o.lead)
	if o.nullsLast {
		lead = lead.NullsLast()
	}
	return []keyset.Column{lead, direction[o.idDesc]("id").Unique()}
}

// orderBy leaves the NULLs where the database puts them.
func (o order) orderBy() string {
	suffix := map[bool]string{true: " DESC"}
	return o.lead + suffix[o.leadDesc] + ", id" + suffix[o.idDesc]
}

func (db database) fullOrderBy(o order) string {
	switch {
	case !o.nullsLast:
		return " ORDER BY " + o.orderBy()
	case db.dialect == keyset.MySQL:
		return " ORDER BY " + o.lead + " IS NULL, " + o.orderBy()
	default:
		return " ORDER BY " + o.lead + " NULLS LAST, id"
	}
}

const (
	selectAll = "SELECT id, created_at, status, score, title FROM t"
	plainOR   = "OR"
)

// handWritten returns the known ways to ask for the page after the row whose
// sort values are $1 and $2.
func (db database) handWritten(o order, leadIsNull bool) map[string]string {
	operator := map[bool]string{false: " > ", true: " < "}
	limit := fmt.Sprint(" LIMIT ", pageSize+1)
	tail := " ORDER BY " + o.orderBy() + limit
	const where = selectAll + " WHERE "
	laterID := "id" + operator[o.idDesc] + "$2"
	if leadIsNull {
		nulls := where + o.lead + " IS NULL AND " + laterID
		return map[string]string{
			plainOR:             nulls + db.fullOrderBy(o) + limit,
			"NULLs, by id":      nulls + " ORDER BY id" + limit,
			"NULLs, by index":   nulls + tail,
			"NULLs, as a range": nulls + " OR " + o.lead + " < NULL" + tail,
		}
	}
	tie, beyond := o.lead+" = $1 AND "+laterID, o.lead+operator[o.leadDesc]+"$1"
	forms := map[string]string{
		plainOR:     where + beyond + " OR " + tie + tail,
		"UNION ALL": "(" + where + tie + tail + ") UNION ALL (" + where + beyond + tail + ")" + tail,
	}
	if db.dialect == keyset.SQLite {
		forms["UNION ALL"] = where + tie + " UNION ALL " + where + beyond + tail
	}
	if o.leadDesc == o.idDesc {
		forms["row value"] = where + "(" + o.lead + ", id)" + operator[o.idDesc] + "($1, $2)" + tail
	}
	return forms
}

var placeholder = regexp.MustCompile(`\$[12]`)

// bind rewrites $1 and $2 for this database and lists the arguments.
func (db database) bind(query string, lead, id any) (string, []any) {
	values := map[string]any{"$1": lead, "$2": id}
	numbers := map[string]int{}
	var args []any
	query = placeholder.ReplaceAllStringFunc(query, func(name string) string {
		if db.dialect == keyset.MySQL {
			args = append(args, values[name])
			return "?"
		}
		if numbers[name] == 0 {
			args = append(args, values[name])
			numbers[name] = len(args)
		}
		return fmt.Sprint("$", numbers[name])
	})
	return query, args
}
