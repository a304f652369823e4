package redisstore

import (
	"cmp"
	"strings"
)

// While a cluster moves a slot, each of its keys is on one node or the other, and
// a command that names several is refused. A slot can stay that way for days. So
// each operation then runs by itself, with no receipt, on the node that has the
// one key that it changes. The script takes a key on the other node for absent.
//
// A load whose lease and entry are on different nodes is not stored, and so does
// no harm. But the two could meet again after a write, so a write first ends the
// lease with a call of its own.

// runInMigratingSlot answers a call that the cluster refused.
func (c *call) runInMigratingSlot(ctx *stepContext) error {
	if c.inDoubt && !c.onlyRemoves() {
		return errLostReply
	}
	c.replies = nil
	c.inDoubt, c.ranAlone = true, true // if this attempt fails, some operations have run
	for _, op := range c.operations {
		reply, err := c.runAlone(ctx, op)
		if err != nil {
			return err
		}
		c.replies = append(c.replies, reply)
	}
	c.answered = true
	return nil
}

func (c *call) runAlone(ctx *stepContext, op *operation) (reply string, err error) {
	alone := op.withoutUpload()
	steps := []*operation{alone}
	switch op.verb {
	case verbSet, verbDelete, verbFlush, verbIncrement:
		if token, isLoad := strings.CutPrefix(op.term, termLeased); isLoad {
			steps = append(steps, &operation{verb: verbRelease, key: op.key, term: token})
		} else {
			steps = []*operation{{verb: verbRelease, key: op.key}, alone}
		}
	}
	for _, step := range steps {
		single := &call{epoch: c.epoch, operations: []*operation{step}}
		if err := c.epoch.sendCalls(ctx, []*call{single}, false); err != nil {
			return "", err
		}
		if single.refusal != nil {
			c.refusal = single.refusal
			return "", nil
		}
		c.ranAt = cmp.Or(c.ranAt, single.ranAt)
		if step == alone {
			reply = single.replies[0]
		}
	}
	return reply, nil
}
