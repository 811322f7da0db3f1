package fleet

import (
	"math"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// changes passes on the best report of each change: the most detailed, and of
// those the earliest. The reports may have come through different replicas, so
// they first meet when they are read.
type changes struct {
	answer *codec.Answer
	// held are in the order of reading. Each waits until no rival can follow.
	held []*report
	best map[identity]*report
}

type identity struct {
	storage.Identity
	// An import is kept for a time of its own, so a copy elsewhere does not stand for it.
	imported bool
}

type report struct {
	identity
	entry    codec.Entry
	stream   *codec.Stream
	window   codec.Span
	detail   churnv1.Change_Detail
	outdated bool
}

func (c *changes) add(stream codec.Stream, e codec.Entry, window codec.Span, imported bool) {
	r := &report{entry: e, stream: &stream, window: window}
	r.Identity, r.detail = e.Change().Identify()
	r.imported = imported
	if r.IsKnown() {
		if rival := c.best[r.identity]; rival != nil && time.Unix(0, e.Start).Sub(time.Unix(0, rival.entry.Start)).Abs() <= codec.SameChange {
			if better := r.detail > rival.detail || r.detail == rival.detail && e.Start < rival.entry.Start; !better {
				return
			}
			rival.outdated = true
		}
		if c.best == nil {
			c.best = map[identity]*report{}
		}
		c.best[r.identity] = r
	}
	c.held = append(c.held, r)
}

// release passes on the reports that none from a time on can outdo.
func (c *changes) release(from int64) error {
	for ; len(c.held) > 0; c.held = c.held[1:] {
		r := c.held[0]
		if from != math.MaxInt64 && time.Unix(0, from).Sub(time.Unix(0, r.entry.Start)) <= codec.SameChange {
			break
		}
		if c.held[0] = nil; c.best[r.identity] == r {
			delete(c.best, r.identity)
		}
		if !r.outdated {
			if err := c.answer.Entry(r.entry, *r.stream, r.window, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
