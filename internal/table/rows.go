package table

// The limit on rows is table-wide, so one shared word counts them in its upper
// half. A writer takes a row before it publishes and returns it after it
// unpublishes, so its death leaves the count right or one too high. To tell
// which, the same update flips the shard's bit in the lower half: the bit is
// the parity of the rows that the shard has taken.

const oneRow = 1 << maxShards

func (s *shard) takeRow() bool {
	rows := &s.t.control.rows
	for {
		was := rows.Load()
		if was/oneRow >= uint64(s.t.header.Rows) {
			return false
		}
		if rows.CompareAndSwap(was, (was+oneRow)^1<<s.number) {
			crashPoint()
			return true
		}
	}
}

func (s *shard) returnRow() {
	for rows := &s.t.control.rows; ; {
		was := rows.Load()
		fewer := max(was, oneRow|was%oneRow) - oneRow // a damaged count stops at 0
		if rows.CompareAndSwap(was, fewer^1<<s.number) {
			crashPoint()
			return
		}
	}
}

// owesRow reports whether the shard has taken a row more than it has.
func (s *shard) owesRow(has uint32) bool {
	return (uint32(s.t.control.rows.Load()>>s.number)^has)&1 != 0
}
