package symbols

import (
	"bytes"
	"hash/maphash"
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
	// slots holds an item's index plus one, or zero. Its length is a power of two.
	slots   []uint32
	indexed uint32
}

var seed = maphash.MakeSeed()

// find returns the index of an item in l, which may have grown since the last call.
func (x *index) find(l *list, item []byte) (uint32, bool) {
	if size := max(len(x.slots), 64); 2*l.len() >= len(x.slots) {
		for 2*l.len() >= size {
			size *= 2
		}
		x.slots, x.indexed = make([]uint32, size), 0
	}
	for ; int(x.indexed) < l.len(); x.indexed++ {
		*x.slot(l, l.at(x.indexed)) = x.indexed + 1
	}
	found := *x.slot(l, item)
	return found - 1, found != 0
}

func (x *index) slot(l *list, item []byte) *uint32 {
	for i := maphash.Bytes(seed, item); ; i++ {
		if slot := &x.slots[i&uint64(len(x.slots)-1)]; *slot == 0 || bytes.Equal(l.at(*slot-1), item) {
			return slot
		}
	}
}
