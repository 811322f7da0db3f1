package symbolize

import (
	"cmp"
	"errors"
)

const (
	go118 = 0xfffffff0
	go120 = 0xfffffff1

	// These are indexes of words in runtime.moduledata. The place of gofunc moves from one release to the next.
	textWord                = 22
	firstGofunc, lastGofunc = 36, 52

	// maxData bounds the section that is searched for runtime.moduledata.
	maxData = 32 << 20
	// surveyed is how many functions are read to learn what differs between releases.
	surveyed = 2048
)

var errVersion = errors.New("its symbol table is not of a known Go release; those from 1.18 on are read")

// layout says where a build's tables are in its file.
type layout struct {
	// start is the address of the first Go function, and codeEnd that of the end of all code.
	start, codeEnd                     uint64
	names, units, files, values, funcs uint64
	// data is what the offsets of inline trees count from.
	data           uint64
	count, quantum uint64
	// funcSize is the size of a runtime._func, and the rest describes a runtime.inlinedCall.
	funcSize                                 uint64
	callSize, callKind, callName, callParent uint64
	// wrapper is the kind of the functions that the compiler generates.
	wrapper byte
}

// findLayout starts from runtime.moduledata, as the runtime does. Some linkers
// merge .gopclntab into another section, and it alone does not lead to the inline trees.
func findLayout(m *image) (layout, error) {
	s, ok := m.section(".go.module", ".noptrdata")
	if !ok {
		return layout{}, cmp.Or(m.err, ErrNotGo)
	}
	data := m.bytes(s.Off, min(s.Size, maxData))
	m.relocate(data, s.Addr)
	for ; len(data) > 8*(lastGofunc+1) && m.err == nil; data = data[8:] {
		word := func(i int) uint64 { return le.Uint64(data[8*i:]) }
		// It opens with the table's address, and a slice of the names, which follow the table's header.
		header, ok := m.offset(word(0), 72)
		namesOffset := word(1) - word(0)
		namesFollow := namesOffset < 256 && word(2) == word(3)
		if ok && namesFollow && m.u32(header)|1 == go120 && m.u64(header+32) == namesOffset {
			return readLayout(m, header, word)
		}
	}
	return layout{}, cmp.Or(m.err, errVersion)
}

func readLayout(m *image, header uint64, word func(int) uint64) (layout, error) {
	table := func(at uint64) uint64 { return header + m.u64(header+at) }
	l := layout{
		start: word(textWord), codeEnd: m.codeEnd(), quantum: uint64(m.u8(header + 6)), count: m.u64(header + 8),
		names: table(32), units: table(40), files: table(48), values: table(56), funcs: table(64),
		funcSize: 44, callSize: 16, callKind: 0, callName: 4, callParent: 8,
	}
	if m.u32(header) == go118 {
		l.funcSize, l.callSize, l.callKind, l.callName, l.callParent = 40, 20, 2, 12, 16
	}
	if l.count > m.size/8 || l.quantum == 0 {
		return l, errDamaged
	}
	var inlining []function
	for i := uint64(0); i < l.count && m.err == nil; i += l.count/surveyed + 1 {
		f := tables{m.file, &l}.function(i)
		// Wrappers are common, and theirs is the last kind in every release.
		l.wrapper = max(l.wrapper, f.kind())
		if _, ok := f.inlineTree(); ok && len(inlining) < 64 {
			inlining = append(inlining, f)
		}
	}
	for i := firstGofunc; i <= lastGofunc && m.err == nil; i++ {
		if l.data, _ = m.offset(word(i), 1); l.data != 0 && treesFit(inlining) {
			return l, m.err
		}
	}
	return l, cmp.Or(m.err, errVersion)
}

// treesFit reports whether each function's first inlined call has a name, and a place in the function.
func treesFit(functions []function) bool {
	for _, f := range functions {
		tree, _ := f.inlineTree()
		if tree+f.callSize > f.size {
			return false
		}
		name := f.names + f.u32(tree+f.callName)
		if name >= min(f.units, f.size) || name > f.names && f.u8(name-1) != 0 || f.u32(tree+f.callParent) >= f.length {
			return false
		}
	}
	// Zeros would pass all that.
	for _, f := range functions {
		if tree, _ := f.inlineTree(); f.u32(tree+f.callName) != 0 {
			return true
		}
	}
	return len(functions) == 0
}
