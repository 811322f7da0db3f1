package bolt

import (
	"slices"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	slotLength = int64(time.Minute)
	// tick is how exactly a slot knows a change's time.
	tick = int64(250 * time.Millisecond)

	detailBits, tickBits = 2, 8
	mostDetail           = 1<<detailBits - 1
	noteMask             = 1<<(detailBits+tickBits) - 1
)

// slot remembers the changes of a minute, in eight bytes each. A storm has several hundred thousand.
type slot struct {
	// buckets go by the low bits of a change's hash, in whose place its entry has a note. Each is sorted.
	buckets map[uint16][]uint64
	used    uint64
}

// note tells a change's tick in its slot, and how detailed its report is.
type note uint64

func noteOf(at int64, detail churnv1.Change_Detail) note {
	return note(at%slotLength/tick<<detailBits) | note(min(max(detail, 0), mostDetail))
}

func (n note) offset() int64 { return int64(n>>detailBits) * tick }

func (n note) detail() churnv1.Change_Detail { return churnv1.Change_Detail(n & mostDetail) }

// place returns a hash's bucket, and where in that it is or belongs.
func (s *slot) place(hash uint64) (key uint16, i int, found bool) {
	key = uint16(hash & noteMask)
	bucket := s.buckets[key]
	i, _ = slices.BinarySearch(bucket, hash&^noteMask)
	return key, i, i < len(bucket) && bucket[i]&^noteMask == hash&^noteMask
}

func (s *slot) get(hash uint64) (note, bool) {
	key, i, found := s.place(hash)
	if !found {
		return 0, false
	}
	return note(s.buckets[key][i] & noteMask), true
}

func (s *slot) put(hash uint64, n note) {
	key, i, found := s.place(hash)
	bucket := s.buckets[key]
	// append would leave up to half of the room unused.
	if !found && len(bucket) == cap(bucket) {
		bucket = append(make([]uint64, 0, len(bucket)+len(bucket)/8+2), bucket...)
	}
	if !found {
		bucket = slices.Insert(bucket, i, 0)
	}
	bucket[i], s.buckets[key] = hash&^noteMask|uint64(n), bucket
}

func (s *slot) remove(hash uint64) {
	if key, i, found := s.place(hash); found {
		s.buckets[key] = slices.Delete(s.buckets[key], i, i+1)
	}
}
