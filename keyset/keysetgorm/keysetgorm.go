// Package keysetgorm runs keyset lists on GORM.
package keysetgorm

import (
	"errors"
	"reflect"
	"slices"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/larder/larder/keyset"
)

// Find returns the page that r asks for, of the rows that db.Find would return
// into a []T. The conditions, scopes, joins, locking, context and transaction of
// db apply. Preload and AfterFind hooks run for the page's items only.
//
// The list's columns are output columns of the query, such as "created_at".
// Leave Order, Limit and Offset to the list.
func Find[T any](db *gorm.DB, l *keyset.List, r keyset.Request) (keyset.Page[T], error) {
	// GORM has no way to wrap the SELECT that it writes. So the finder runs the
	// page's statement at the moment when the SELECT is complete, and makes the
	// rest a dry run. Callbacks and the logger then see the real statement and
	// rows. Until that moment, scopes and callbacks can run queries of their own.
	f := &finder[T]{list: l, request: r}
	tx := db.Session(&gorm.Session{}).Scopes(f.addClause).Find(&f.page.Items)
	if tx.Error == nil && !tx.DryRun {
		return keyset.Page[T]{}, errors.New("keysetgorm: a plugin wrote and ran the SQL itself; give the SQL and Vars of a dry run to keyset.Fetch")
	}
	if !f.ran {
		f.Build(tx.Statement) // A Raw query has no clauses to build.
	}
	if tx.Error != nil {
		return keyset.Page[T]{}, tx.Error
	}
	return f.page, nil
}

// finder fetches one page. It is a clause.Expression that writes nothing.
type finder[T any] struct {
	list    *keyset.List
	request keyset.Request
	page    keyset.Page[T] // its Items are the statement's destination
	ran     bool
}

const clauseName = "keyset"

// addClause makes f the last clause of the statement.
func (f *finder[T]) addClause(db *gorm.DB) *gorm.DB {
	if hasPendingScopes(db.Statement) {
		return db.Scopes(f.addClause) // A session that one of them makes would drop BuildClauses.
	}
	// The settings and the statement must be this call's own, whatever a scope returned.
	isRaw := db.Statement.SQL.Len() > 0
	db = db.Session(&gorm.Session{DryRun: isRaw}).Clauses()
	db.Statement.Clauses[clauseName] = clause.Clause{Expression: f}
	db.Statement.BuildClauses = append(slices.Clone(db.Callback().Query().Clauses), clauseName)
	return db
}

// hasPendingScopes reports whether a scope has added others, which are yet to
// run. GORM does not export them.
func hasPendingScopes(stmt *gorm.Statement) bool {
	scopes := reflect.ValueOf(stmt).Elem().FieldByName("scopes")
	return scopes.Kind() == reflect.Slice && scopes.Len() > 0
}

// Build implements clause.Expression.
func (f *finder[T]) Build(builder clause.Builder) {
	stmt := builder.(*gorm.Statement)
	db := stmt.DB
	f.ran = true
	if db.Error != nil {
		return
	}
	// Preloads and hooks run real queries, through copies of this session.
	db.DryRun = false
	defer func() { db.DryRun = true }()

	if err := f.fetch(db); err != nil {
		_ = db.AddError(err) // It returns what it has stored.
		return
	}
	for _, name := range []string{"gorm:preload", "gorm:after_query"} {
		if callback := db.Callback().Query().Get(name); callback != nil {
			callback(db)
		}
	}
	// The dry run has yet to reach those two callbacks, and must not repeat them.
	stmt.Preloads = nil
	stmt.SkipHooks = true
}

// fetch fills f.page from the SELECT that db's statement holds.
func (f *finder[T]) fetch(db *gorm.DB) error {
	stmt := db.Statement
	scanner := &scanner{db: db}
	run := func(q *keyset.Query, collect func(keyset.Rows) error) error {
		stmt.SQL.Reset()
		stmt.SQL.WriteString(q.SQL)
		stmt.Vars = q.Args
		rows, err := stmt.ConnPool.QueryContext(stmt.Context, q.SQL, q.Args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		f.page.Items = make([]T, 0, min(max(f.request.Limit, 1), 128)) // GORM keeps a destination that has room.
		scanner.reset(rows)
		defer scanner.finish()
		return collect(rows)
	}
	indexes, err := keyset.FetchWith(f.list, f.request, run, scanner.scan, stmt.SQL.String(), stmt.Vars...)
	if err != nil {
		return err
	}
	if !slices.IsSorted(indexes.Items) {
		slices.Reverse(f.page.Items) // The page was read backward.
	}
	f.page.PageInfo, f.page.Cursors = indexes.PageInfo, indexes.Cursors
	return nil
}
