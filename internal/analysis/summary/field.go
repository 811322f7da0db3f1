package summary

import (
	"math"
	"slices"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// memory is how many changes back a value counts as one that returns. It bounds a field's summary,
// and holds most orders of four items.
const memory = 32

// Field counts what the changes of one field of one object did to its value.
type Field struct {
	Changes int
	// Reorders kept the same items, Clocks moved only a time, and Returns restored a recent value.
	Reorders, Clocks, Returns int
	// Turns came from another known manager than the change before.
	Turns int
	// Numbers and Digests count the new values that look like one.
	Numbers, Digests int
	// Rises and CountDowns count the moves of a number, and Advances those of a text such as "12 of 100".
	Rises, CountDowns, Advances int
	// Largest is the largest number. Gained and Lost add up its whole rises and falls.
	Largest      float64
	Gained, Lost int64
	// Writers come in the order of their first changes. A map would double the size of a summary.
	Writers []Writer
	// First is the first change, and Latest the last value.
	First  Example
	Latest string

	// head and tail hold the first and the last changes. With lastWriter, that is all that a merge needs to join two periods.
	head, tail []step
	lastWriter string
}

// Example is a change for people to read.
type Example struct {
	Before, After string
	// Items is the length of a list, and SameItems says that only the order of its items or words changed.
	Items     int
	SameItems bool
}

// Writer counts a field manager's changes. Its name is empty for those that left no mark.
type Writer struct {
	Name    string
	Changes int
}

func (f *Field) addWriter(w Writer) {
	if i := slices.IndexFunc(f.Writers, func(known Writer) bool { return known.Name == w.Name }); i >= 0 {
		f.Writers[i].Changes += w.Changes
	} else {
		f.Writers = append(f.Writers, w)
	}
}

type step struct {
	before, after uint32
	// counted says that the change is a clock's, or already among the returns.
	counted bool
}

// hashOf shortens a value's hash. It is only held against a few others.
func hashOf(v *churnv1.Value) uint32 { return uint32(v.GetTimelessHash() ^ v.GetTimelessHash()>>32) }

func hasSameItems(c *churnv1.FieldChange) bool {
	return c.GetBefore() != nil && c.GetBefore().GetUnorderedHash() == c.GetAfter().GetUnorderedHash()
}

func (f *Field) add(at int64, c *churnv1.FieldChange, writer string) {
	before, after := c.GetBefore(), c.GetAfter()
	s := step{before: hashOf(before), after: hashOf(after)}
	sameItems := hasSameItems(c)
	switch {
	case isClock(at, before, after):
		f.Clocks++
		s.counted = true
	case c.GetOp() == churnv1.FieldChange_OP_REORDER || sameItems:
		f.Reorders++
	}
	if isDigest(after.GetText()) {
		f.Digests++
	}
	if advances(before.GetText(), after.GetText()) {
		f.Advances++
	}
	f.addNumber(before.GetText(), after.GetText())
	if f.Changes == 0 {
		f.First = Example{before.GetText(), after.GetText(), int(after.GetItemCount()), sameItems}
	}
	f.Changes++
	f.addWriter(Writer{writer, 1})
	f.Latest = after.GetText()
	f.turn(writer, writer)
	f.join([]step{s}, []step{s})
}

func (f *Field) addNumber(before, after string) {
	to, ok := number(after)
	if !ok {
		return
	}
	from, known := number(before)
	f.Numbers++
	f.Largest = max(f.Largest, to)
	if !known || to > from {
		f.Rises++
	}
	// With a unit or a fraction, a number that falls is rather the time that is left.
	if isCount(after) && (!known || to < from) {
		f.CountDowns++
	}
	moved := int64(max(math.MinInt32, min(to-from, math.MaxInt32)))
	f.Gained, f.Lost = f.Gained+max(moved, 0), f.Lost+max(-moved, 0)
}

func (f *Field) merge(later *Field) {
	if f.Changes == 0 {
		f.First = later.First
	}
	f.Changes += later.Changes
	f.Reorders += later.Reorders
	f.Clocks += later.Clocks
	f.Returns += later.Returns
	f.Turns += later.Turns
	f.Numbers += later.Numbers
	f.Digests += later.Digests
	f.Rises += later.Rises
	f.CountDowns += later.CountDowns
	f.Advances += later.Advances
	f.Gained += later.Gained
	f.Lost += later.Lost
	f.Largest, f.Latest = max(f.Largest, later.Largest), later.Latest
	for _, w := range later.Writers {
		f.addWriter(w)
	}
	f.turn(later.Writers[0].Name, later.lastWriter)
	f.join(later.head, later.tail)
}

// turn counts the turn that only shows across the border to a later period, which has a first and a last writer.
func (f *Field) turn(first, last string) {
	if f.lastWriter != first && f.lastWriter != "" && first != "" {
		f.Turns++
	}
	f.lastWriter = last
}

// join counts the returns that only show across the border to a later period.
func (f *Field) join(head, tail []step) {
	for i, s := range head {
		remembered := f.tail[max(0, len(f.tail)-(memory-i)):]
		if !s.counted && slices.ContainsFunc(remembered, func(old step) bool { return old.before == s.after }) {
			f.Returns++
			s.counted = true
		}
		if len(f.head) < memory {
			f.head = append(f.head, s)
		}
	}
	for _, s := range tail {
		s.counted = false // Only a head's changes are ever counted again.
		f.tail = append(f.tail, s)
	}
	f.tail = f.tail[max(0, len(f.tail)-memory):]
}

// IsShuffled reports whether the recent values follow one another in no fixed order. It takes three values.
// Desired states that take turns have a fixed order.
func (f *Field) IsShuffled() bool {
	next := map[uint32]uint32{}
	for _, s := range f.tail {
		if was, ok := next[s.before]; ok && was != s.after && was != s.before && s.after != s.before {
			return true
		}
		next[s.before] = s.after
	}
	return false
}
