package symbolize

import "sort"

// These are offsets in a runtime._func, and indexes into the two arrays that follow it.
const (
	nameField, stackField, fileField, lineField, valuesField, unitField = 4, 16, 20, 24, 28, 32

	inlineIndexes, inlineTrees = 2, 3

	// writesSP flags a function that switches stacks.
	writesSP = 2
	none     = 1<<32 - 1
)

// tables reads the runtime's tables from one copy of a build.
type tables struct {
	*file
	*layout
}

// function is a runtime._func at a place in the file. Its code starts at entry, counted from the text's start.
type function struct {
	tables
	at, entry, length uint64
}

func (t tables) function(i uint64) function {
	entry := t.u32(t.funcs + 8*i)
	return function{t, t.funcs + t.u32(t.funcs+8*i+4), entry, t.u32(t.funcs+8*i+8) - entry}
}

// functionAt returns the function that holds an address, and how far into it that is.
func (t tables) functionAt(address uint64) (f function, pc uint64, ok bool) {
	after := uint64(sort.Search(int(t.count)+1, func(i int) bool { return t.u32(t.funcs+8*uint64(i)) > address-t.start }))
	if address < t.start || after == 0 || after > t.count {
		return function{}, 0, false
	}
	f = t.function(after - 1)
	return f, address - t.start - f.entry, true
}

func (f function) field(at uint64) uint64 { return f.u32(f.at + at) }
func (f function) kind() byte             { return f.u8(f.at + f.funcSize - 4) }
func (f function) flags() byte            { return f.u8(f.at + f.funcSize - 3) }

func (f function) inlineTree() (at uint64, ok bool) {
	if f.u8(f.at+f.funcSize-1) <= inlineTrees {
		return 0, false
	}
	offset := f.field(f.funcSize + 4*f.field(valuesField) + 4*inlineTrees)
	return f.data + offset, offset != none
}

// inlinedAt returns the place of the inlined call whose code is at pc.
func (f function) inlinedAt(pc uint64) (at uint64, ok bool) {
	tree, ok := f.inlineTree()
	if !ok || f.field(valuesField) <= inlineIndexes {
		return 0, false
	}
	i := f.value(f.funcSize+4*inlineIndexes, pc)
	return tree + uint64(i)*f.callSize, i >= 0
}

// value looks pc up in the table that a field points to. It returns -1 if the table does not tell.
func (f function) value(field, pc uint64) int32 {
	start := f.field(field)
	if start == 0 {
		return -1
	}
	value, end := int32(-1), uint64(0)
	for at := f.values + start; f.err == nil; {
		var change, length uint32
		if change, at = f.uvarint(at); change == 0 && end > 0 {
			break
		}
		length, at = f.uvarint(at)
		value += int32(-(change & 1) ^ change>>1)
		if end += uint64(length) * f.quantum; pc < end {
			return value
		}
	}
	return -1
}

// fileAt returns the place of the name of pc's source file.
func (f function) fileAt(pc uint64) (at uint64, ok bool) {
	i := f.value(fileField, pc)
	if i < 0 {
		return 0, false
	}
	offset := f.u32(f.units + 4*(f.field(unitField)+uint64(i)))
	return f.files + offset, offset != none
}
