package keyset

import (
	"database/sql"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// Struct is a scan function for a struct type, or a pointer to one.
//
// A column goes to the exported field whose `db` tag names it, or else to the
// untagged field with its name, ignoring case and "_". The tag `db:"-"` leaves a
// field out. Fields of embedded structs count, unless an outer one hides them.
//
// A column with no field is an error, so that a misspelt name cannot lose data.
// A field with no column stays zero.
func Struct[T any](row Row) (T, error) {
	mapper, err := mapperFor[T](row)
	if err != nil {
		var none T
		return none, err
	}
	return mapper.scan(row)
}

// structMapper scans the rows of one result. Each goes into item, which is then
// copied out, so that the destinations are worked out only once.
type structMapper[T any] struct {
	item        T
	paths       [][]int // the index sequence of each column's field
	dest        []any
	hasPointers bool // some destinations are behind a pointer, which each item needs anew
}

// mapperFor returns the mapper for row's result, making it at the first row.
func mapperFor[T any](row Row) (*structMapper[T], error) {
	keyed, isKeyed := row.(*keyedRow)
	if isKeyed {
		if mapper, ok := keyed.mapper.(*structMapper[T]); ok {
			return mapper, nil
		}
	}
	columns, err := columnNames(row)
	if err != nil {
		return nil, err
	}
	paths, err := matchColumns(reflect.TypeFor[T](), columns)
	if err != nil {
		return nil, fmt.Errorf("keyset: Struct[%v]: %w", reflect.TypeFor[T](), err)
	}
	mapper := &structMapper[T]{paths: paths}
	if isKeyed {
		keyed.mapper = mapper
	}
	return mapper, nil
}

func (m *structMapper[T]) scan(row Row) (T, error) {
	var none T
	m.item = none
	if m.dest == nil || m.hasPointers {
		m.dest = m.dest[:0]
		for _, path := range m.paths {
			m.dest = append(m.dest, m.fieldPointer(path))
		}
	}
	if err := row.Scan(m.dest...); err != nil {
		return none, err
	}
	return m.item, nil
}

// fieldPointer returns the address of a field of item, allocating the structs
// on the way to it.
func (m *structMapper[T]) fieldPointer(path []int) any {
	v := reflect.ValueOf(&m.item).Elem()
	for _, index := range path {
		if v.Kind() == reflect.Pointer {
			m.hasPointers = true
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(index)
	}
	dest := v.Addr().Interface()
	if raw, ok := dest.(*sql.RawBytes); ok {
		return (*[]byte)(raw) // The item outlives the row, so it needs a copy.
	}
	return dest
}

// structField is a field that a column can go to.
type structField struct {
	name   string // its tag, or else its Go name without "_"
	tagged bool
	path   []int
}

// rank orders the fields that match one column: the lowest wins.
func (f structField) rank() int {
	if f.tagged {
		return 2 * len(f.path)
	}
	return 2*len(f.path) + 1
}

// matchColumns returns the index sequence of the field of t for each column.
func matchColumns(t reflect.Type, columns []string) ([][]int, error) {
	t = withoutPointer(t)
	if t.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%v is not a struct; write a scan function for it", t)
	}
	fields := cachedFields(t)
	paths := make([][]int, len(columns))
	for i, column := range columns {
		path, err := matchColumn(fields, column)
		if err != nil {
			return nil, err
		}
		if j := slices.IndexFunc(paths[:i], func(p []int) bool { return slices.Equal(p, path) }); j >= 0 {
			return nil, fmt.Errorf("columns %q and %q go to the same field; give one an alias", columns[j], column)
		}
		paths[i] = path
	}
	return paths, nil
}

// matchColumn finds column's field among fields, which are sorted by rank.
func matchColumn(fields []structField, column string) ([]int, error) {
	bare := strings.ReplaceAll(column, "_", "")
	matches := func(f structField) bool {
		if f.tagged {
			return strings.EqualFold(f.name, column)
		}
		return strings.EqualFold(f.name, bare)
	}
	i := slices.IndexFunc(fields, matches)
	if i < 0 {
		return nil, fmt.Errorf("column %q has no field; add an exported one, tag one `db:%q`, or do not select it", column, column)
	}
	best := fields[i]
	if slices.ContainsFunc(fields[i+1:], func(f structField) bool { return f.rank() == best.rank() && matches(f) }) {
		return nil, fmt.Errorf("column %q matches two fields; tell them apart with `db` tags", column)
	}
	return best.path, nil
}

var fieldsByType sync.Map // from reflect.Type to []structField

// cachedFields returns the fields of t, sorted by rank.
func cachedFields(t reflect.Type) []structField {
	if fields, ok := fieldsByType.Load(t); ok {
		return fields.([]structField)
	}
	fields := listFields(t, nil, nil)
	slices.SortStableFunc(fields, func(a, b structField) int { return a.rank() - b.rank() })
	fieldsByType.Store(t, fields)
	return fields
}

// listFields returns the fields of t and of the structs that it embeds. The
// path leads to t through the outer types, which t may embed in turn.
func listFields(t reflect.Type, path []int, outer []reflect.Type) []structField {
	if slices.Contains(outer, t) {
		return nil
	}
	var fields []structField
	for i := range t.NumField() {
		field := t.Field(i)
		fieldPath := append(slices.Clone(path), i)
		tag, _, _ := strings.Cut(field.Tag.Get("db"), ",")
		switch {
		case tag == "-":
		case tag == "" && isEmbeddedStruct(field):
			fields = append(fields, listFields(withoutPointer(field.Type), fieldPath, append(outer, t))...)
		case !field.IsExported():
		case tag != "":
			fields = append(fields, structField{name: tag, tagged: true, path: fieldPath})
		default:
			fields = append(fields, structField{name: strings.ReplaceAll(field.Name, "_", ""), path: fieldPath})
		}
	}
	return fields
}

// isEmbeddedStruct reports whether field lends its own fields to its parent. A
// struct that holds one column, such as a time, does not.
func isEmbeddedStruct(field reflect.StructField) bool {
	t := withoutPointer(field.Type)
	if !field.Anonymous || t.Kind() != reflect.Struct {
		return false
	}
	isOneColumn := t == reflect.TypeFor[time.Time]() || reflect.PointerTo(t).Implements(reflect.TypeFor[sql.Scanner]())
	canBeSet := field.IsExported() || field.Type.Kind() != reflect.Pointer
	return canBeSet && !isOneColumn
}

func withoutPointer(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
