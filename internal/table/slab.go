package table

// A record's chunk comes from the class of its size. A class stays dense: when
// it has a spare chunk already and another is freed, its last record moves
// into the hole. So free memory always turns into whole pages, which any class
// of any shard can use, and no write compacts more than it frees.

func (s *shard) class(blocks uint32) *class { return &s.classes[blocks-1] }

// filled returns how many blocks of the class's last page are in use, from 1
// to blocksPerPage. An empty class counts as ending on a full page.
func (c *class) filled(blocks uint32) uint32 { return (c.count*blocks-1)%blocksPerPage + 1 }

// pagesFor returns how many free pages a record of the given size would take.
func (s *shard) pagesFor(size extent) uint32 {
	if c := s.class(size.blocks); c.spare == 0 && c.filled(size.blocks)+size.blocks > blocksPerPage {
		return size.pages + 1
	}
	return size.pages
}

func (s *shard) hasMemory(size extent) bool { return s.pagesFor(size) <= s.freePages.count }

// allocate returns the address of a chunk and the first page of a body.
func (s *shard) allocate(size extent) (address, body uint32) {
	if size.pages > 0 {
		var pages pageList
		s.t.transfer(&s.freePages, &pages, size.pages, s.owner())
		body = pages.first
	}
	c := s.class(size.blocks)
	if c.spare != 0 {
		address, c.spare = c.spare, 0
		crashPoint()
		return address, body
	}
	filled := c.filled(size.blocks)
	address = c.last*blocksPerPage + filled
	if filled+size.blocks > blocksPerPage {
		s.grow(c)
		if filled == blocksPerPage {
			address = c.last * blocksPerPage
		}
	}
	// The page is linked before the count covers it.
	c.count++
	crashPoint()
	return address, body
}

// grow adds one of the free pages to the end of a class.
func (s *shard) grow(c *class) {
	var added pageList
	s.t.transfer(&s.freePages, &added, 1, s.owner())
	s.t.pages[added.first].previous = c.last
	crashPoint()
	if c.count == 0 {
		c.first = added.first
	} else {
		s.t.pages[c.last].next = added.first
	}
	crashPoint()
	c.last = added.first
	crashPoint()
}

// free takes back the memory of a record that no slot names.
func (s *shard) free(address uint32, size extent) {
	if size.pages > 0 {
		s.t.transfer(&pageList{s.t.record(address).body, size.pages}, &s.freePages, size.pages, s.owner())
	}
	c := s.class(size.blocks)
	if c.spare == 0 {
		c.spare = address
		crashPoint()
	} else {
		s.closeHole(size.blocks, address)
	}
	if c.count == 1 {
		s.dropSpare(size.blocks) // or each size ever written would keep a page
	}
}

// closeHole makes a class one chunk shorter, by moving its last chunk into the hole.
func (s *shard) closeHole(blocks, hole uint32) {
	c := s.class(blocks)
	filled := c.filled(blocks)
	last := c.last*blocksPerPage + filled - blocks
	if filled < blocks { // the chunk starts in the page before
		last = (s.t.pages[c.last].previous+1)*blocksPerPage + filled - blocks
	}
	switch last {
	case hole:
	case c.spare:
		c.spare = hole
		crashPoint()
	default:
		s.move(last, hole, blocks)
	}
	// The count gives up the page before the page is unlinked.
	c.count--
	crashPoint()
	if filled <= blocks {
		emptied := pageList{c.last, 1}
		c.last = s.t.pages[c.last].previous
		crashPoint()
		s.t.transfer(&emptied, &s.freePages, 1, s.owner())
	}
}

// move copies a live chunk and then points its slot at the copy.
func (s *shard) move(from, to, blocks uint32) {
	p := s.placeOf(s.t.record(from).hash, from)
	source, target := s.t.openChunk(from, blocks), s.t.openChunk(to, blocks)
	for n := int(blocks) * blockSize; n > 0; {
		run := source.next(n)
		if source.lost {
			panic(errBrokenChain)
		}
		target.write(text(run))
		n -= len(run)
		crashPoint()
	}
	s.publish(p, to, s.load(p))
}

// dropSpares gives up the spare chunk of every class.
func (s *shard) dropSpares() {
	for i := range s.classes {
		s.dropSpare(uint32(i) + 1)
	}
}

func (s *shard) dropSpare(blocks uint32) {
	if c := s.class(blocks); c.spare != 0 {
		hole := c.spare
		c.spare = 0
		crashPoint()
		s.closeHole(blocks, hole)
	}
}
