package symbols

import (
	"bytes"
	"hash/maphash"
	"math/bits"
)

// list holds byte strings in one array. Without pointers, a table costs the
// garbage collector little, and more of it fits the processor's cache.
type list struct {
	data []byte
	ends []uint32
}

func (l *list) len() int { return len(l.ends) }

func (l *list) at(i uint32) []byte {
	if i == 0 {
		return l.data[:l.ends[0]]
	}
	return l.data[l.ends[i-1]:l.ends[i]]
}

// add appends one item, which is head and then tail.
func (l *list) add(head, tail []byte) {
	l.data = append(append(l.data, head...), tail...)
	l.ends = append(l.ends, uint32(len(l.data)))
}

// index finds a list's items. A map would hold each of them a second time.
type index struct {
	// slots is a hash table whose length is a power of two.
	slots   []slot
	indexed uint32
}

// slot keeps its item's hash, since a look at the item would miss the cache.
type slot struct{ hash, plusOne uint32 }

var seed = maphash.MakeSeed()

func hash(item []byte) uint32 { return uint32(maphash.Bytes(seed, item)) }

// find returns the index of an item in l, which may have grown since the last call.
func (x *index) find(l *list, item []byte) (uint32, bool) {
	if 4*l.len() >= 3*len(x.slots) {
		old := x.slots
		x.slots = make([]slot, 1<<bits.Len(uint(3*l.len()/2+32)))
		for _, s := range old {
			if s.plusOne != 0 {
				x.insert(s)
			}
		}
	}
	for ; int(x.indexed) < l.len(); x.indexed++ {
		x.insert(slot{hash(l.at(x.indexed)), x.indexed + 1})
	}
	h, mask := hash(item), uint32(len(x.slots)-1)
	for i := h; ; i++ {
		if s := x.slots[i&mask]; s.plusOne == 0 || s.hash == h && bytes.Equal(l.at(s.plusOne-1), item) {
			return s.plusOne - 1, s.plusOne != 0
		}
	}
}

func (x *index) insert(s slot) {
	i, mask := s.hash, uint32(len(x.slots)-1)
	for x.slots[i&mask].plusOne != 0 {
		i++
	}
	x.slots[i&mask] = s
}
