package fleet

import (
	"hash/maphash"
	"maps"
	"math"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/fleet/internal/segment"
	"github.com/churnctl/churnctl/storage/internal/codec"
	"github.com/churnctl/churnctl/storage/internal/symbols"
)

// changes passes on the best report of each change: the most detailed, and of
// those the earliest. The reports may have come through different replicas, so
// they first meet when they are read.
//
// A report waits until no rival can follow. It waits compressed, since those minutes of a storm would take gigabytes.
type changes struct {
	answer *codec.Answer
	// held are in the order of reading, and reports are numbered in it.
	held  []heldReports
	count uint32
	// best goes by the hash of an identity. It had swept entries when the old ones last went.
	best    map[uint64]report
	swept   int
	outdone map[uint32]bool
}

func newChanges(answer *codec.Answer) changes {
	return changes{answer: answer, best: map[uint64]report{}, outdone: map[uint32]bool{}}
}

// heldReports are those of a segment.
type heldReports struct {
	*segment.Selection
	window codec.Span
	// first is the number of the first, and latest the time of the last in the window.
	first  uint32
	latest int64
}

type identity struct {
	storage.Identity
	// An import is kept for a time of its own, so a copy elsewhere does not stand for it.
	imported bool
}

var identitySeed = maphash.MakeSeed()

type report struct {
	at     int64
	number uint32
	detail churnv1.Change_Detail
}

func (r report) outdoes(rival report) bool {
	return r.detail > rival.detail || r.detail == rival.detail && r.at < rival.at
}

func apart(earlier, later int64) time.Duration { return time.Unix(0, later).Sub(time.Unix(0, earlier)) }

// add takes a segment's changes.
func (c *changes) add(s *segment.Selection, window codec.Span, imported bool) error {
	first, inWindow := c.count, codec.Never
	err := s.Each(func(_ codec.Stream, e codec.Entry, _ *symbols.Table) error {
		if e.Overlaps(window) {
			inWindow = inWindow.Union(e.Span)
		}
		if id, detail := e.Change().Identify(); id.IsKnown() && e.Overlaps(reach(codec.ChangeSignal, window)) {
			c.compete(maphash.Comparable(identitySeed, identity{id, imported}), report{e.Start, c.count, detail})
		}
		c.count++
		return nil
	})
	if !inWindow.Empty() {
		c.held = append(c.held, heldReports{s, window, first, inWindow.End})
	}
	return err
}

func (c *changes) compete(hash uint64, r report) {
	if rival, ok := c.best[hash]; ok && apart(rival.at, r.at).Abs() <= codec.SameChange {
		if !r.outdoes(rival) {
			c.outdone[r.number] = true
			return
		}
		c.outdone[rival.number] = true
	}
	c.best[hash] = r
}

// release passes on the reports that none from a time on can outdo.
func (c *changes) release(from int64) error {
	isSettled := func(at int64) bool { return from == math.MaxInt64 || apart(at, from) > codec.SameChange }
	for ; len(c.held) > 0 && isSettled(c.held[0].latest); c.held = c.held[1:] {
		h := c.held[0]
		c.held[0] = heldReports{}
		next := h.first
		err := h.Each(func(stream codec.Stream, e codec.Entry, _ *symbols.Table) error {
			if next++; c.outdone[next-1] {
				return nil
			}
			return c.answer.Entry(e, stream, h.window, nil)
		})
		if err != nil {
			return err
		}
	}
	if len(c.best) > c.swept+c.swept/4 {
		maps.DeleteFunc(c.best, func(_ uint64, r report) bool { return isSettled(r.at) })
		c.swept = len(c.best)
	}
	return nil
}
