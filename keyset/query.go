package keyset

// Query is the statement for one page. Run SQL with Args on any driver, and
// give the rows to [Collect].
type Query struct {
	SQL  string
	Args []any

	list   *List
	label  string // the purpose under which the page's cursors are sealed
	from   position
	limit  int
	hidden int // see statement
}

// Build returns the statement for the page of query that r asks for. A bad
// request gets cursor.ErrInvalid or ErrInvalidLimit.
func (l *List) Build(r Request, query string, args ...any) (*Query, error) {
	label, err := l.label(args)
	if err != nil {
		return nil, err
	}
	var from position
	if r.Cursor != "" {
		payload, err := l.codec.Open(label, r.Cursor)
		if err != nil {
			return nil, err
		}
		if from, err = parsePosition(payload, l.order); err != nil {
			return nil, err
		}
	}
	q, err := l.buildFrom(from, r.Limit, query, args)
	if err != nil {
		return nil, err
	}
	q.label = label
	return q, nil
}

func (l *List) buildFrom(from position, limit int, query string, args []any) (*Query, error) {
	limit, err := l.pageSize(limit)
	if err != nil {
		return nil, err
	}
	st, err := l.statement(query, len(args), limit, from)
	if err != nil {
		return nil, err
	}
	q := &Query{SQL: st.sql, Args: make([]any, len(st.params)), list: l, from: from, limit: limit, hidden: st.hidden}
	for i, param := range st.params {
		if param < len(args) {
			q.Args[i] = driverArg(args[param])
		} else {
			q.Args[i] = from.key[param-len(args)].arg()
		}
	}
	return q, nil
}
