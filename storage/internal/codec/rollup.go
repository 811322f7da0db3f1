package codec

import (
	"math"

	"github.com/churnctl/churnctl/storage/internal/symbols"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// RollUp holds the CPU profiles of some blocks, added up over each run of steady use. It names stacks
// by their place in the blocks' own table, which has nine tenths of what a profile takes to store.
// It goes by blocks and not by hours, so a late profile never makes it wrong: that goes into a later block.
type RollUp struct {
	span Span
	// hasOthers says that the blocks also hold entries that are not in the sums.
	hasOthers bool
	// counts has the number of profiles in each entry of sums.
	counts []uint32
	sums   Block
}

// A roll-up that does not shrink its blocks this many times would cost room, and save little time.
const leastShrinking = 4

// EncodeRollUp returns the roll-up of blocks that will not change again, or nil if it is not worth keeping.
func EncodeRollUp(t *symbols.Table, blocks []Block) ([]byte, error) {
	var sums []Entry
	var counts wire.Buffer
	span, others, size := Never, 0, 0
	m := merger{length: math.MaxInt64, steadyOnly: true, done: func(s *sum) error {
		s.Profile = s.samples.Finish().Encode(s.Start)
		sums, span = append(sums, s.Entry), span.Union(s.Span)
		counts.Uint(uint64(s.count))
		return nil
	}}
	for _, b := range blocks {
		size += len(b.Frame)
		entries, err := b.Entries()
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			r, err := e.Decode()
			if err == nil && isCPU(r) && len(e.Profile) > 0 {
				err = m.merge(t, e, 1)
			} else {
				others++
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if err := m.flush(); err != nil || len(sums) == 0 {
		return nil, err
	}
	var value wire.Buffer
	value.Int(span.Start)
	value.Int(span.End)
	value.Len(others)
	value.Bytes(counts)
	if value = append(value, EncodeBlock(sums)...); len(value)*leastShrinking > size {
		return nil, nil
	}
	return value, nil
}

// ParseRollUp reads what EncodeRollUp wrote.
func ParseRollUp(value []byte) (u *RollUp, err error) {
	r := wire.NewReader(value)
	u = &RollUp{span: Span{r.Int(), r.Int()}, hasOthers: r.Uint() > 0}
	for counts := wire.NewReader(r.Bytes()); len(counts.Rest()) > 0; {
		u.counts = append(u.counts, uint32(counts.Uint()))
	}
	// After a fault no bytes are left, and those are no block.
	u.sums, err = ParseBlock(r.Rest())
	return u, err
}

func (u *RollUp) profiles() (total int) {
	for _, count := range u.counts {
		total += int(count)
	}
	return total
}

func (u *RollUp) addTo(m *merger, t *symbols.Table) error {
	entries, err := u.sums.Entries()
	if err == nil && len(entries) != len(u.counts) {
		err = wire.ErrMalformed
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = m.merge(t, entries[i], u.counts[i])
	}
	return err
}
