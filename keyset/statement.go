package keyset

import "sync"

// shape is everything that the text of a page's SQL depends on.
type shape struct {
	query     string
	queryArgs int
	limit     int
	backward  bool
	inclusive bool
	kinds     string // each sort value's kind and scale; empty on the first page
}

// statement is the SQL for every page of one shape.
type statement struct {
	sql    string
	params []int // each argument's index in: the query's arguments, then the sort values
	hidden int   // columns after the user's; the sort values come first
}

// maxStatements bounds the cache when queries are assembled per request.
const maxStatements = 512

type statementCache struct {
	mu      sync.RWMutex
	byShape map[shape]*statement
}

func (c *statementCache) get(s shape) *statement {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byShape[s]
}

func (c *statementCache) put(s shape, st *statement) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byShape == nil || len(c.byShape) >= maxStatements {
		c.byShape = map[shape]*statement{}
	}
	c.byShape[s] = st
}

func (l *List) statement(query string, queryArgs, limit int, from position) (*statement, error) {
	kinds := make([]byte, 0, 16)
	for _, v := range from.key {
		kinds = append(kinds, byte(v.kind), byte(v.scale()))
	}
	s := shape{query, queryArgs, limit, from.backward, from.inclusive, string(kinds)}
	if st := l.statements.get(s); st != nil {
		return st, nil
	}

	w := sqlWriter{shape: s, dialect: l.dialect, order: l.order, key: from.key}
	var err error
	if w.query, err = subquery(query, l.dialect); err != nil {
		return nil, err
	}
	if from.backward {
		w.order = reversed(l.order)
	}
	st := w.statement()
	l.statements.put(s, st)
	return st, nil
}
