package main

import "io"

// capture holds a command's output, up to a limit. Past that, all of the output
// goes to overflow instead, so that memory stays bounded.
type capture struct {
	held       []byte
	limit      int
	overflow   io.Writer
	overflowed bool
}

func (c *capture) Write(p []byte) (int, error) {
	c.held = append(c.held, p...)
	if len(c.held) > c.limit {
		c.overflowed = true
	}
	if !c.overflowed {
		return len(p), nil
	}
	_, err := c.overflow.Write(c.held)
	c.held = c.held[:0]
	return len(p), err
}
