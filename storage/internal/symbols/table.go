// Package symbols splits profiles into a table of strings, functions, locations
// and stacks, which they share, and a small packed body each.
//
// A table only grows, and is stored as a series of deltas. A stack is a path
// through the call graph: at each step, the callee's rank among those of its
// caller. Most callers have one or two callees, so a frame takes about a bit
// once it is compressed.
package symbols

import (
	"github.com/churnctl/churnctl/internal/extract/pprofwire"
)

// Table is what a workload's profiles have in common. It is not safe for concurrent use.
type Table struct {
	// A string is stored as an earlier one, its prefix, and the rest.
	strings  list
	prefixes []uint32

	functions []pprofwire.Function
	// A location's address counts from the start of its mapping, which is the
	// same in every run of a binary.
	locations []pprofwire.Location
	// callees is indexed by node: zero is the root, and a location's node is its index plus one.
	callees [][]uint32
	// stacks holds paths of ranks, as varints, outermost first.
	stacks list

	// lastAddress holds each function's latest location, which predicts its next.
	lastAddress []uint64
	bytes       int

	// This is memory that one profile after another is handled in.
	parsed   Body
	values   []int64
	expander expander
	// spare are the indexes of roll-ups that have ended.
	spare []*renumbering
}

// NewTable returns an empty table.
func NewTable() *Table {
	return &Table{strings: list{ends: []uint32{0}}, prefixes: []uint32{0}, callees: [][]uint32{nil}}
}

// Reset empties the table, and keeps its memory for another workload's symbols.
func (t *Table) Reset() {
	t.strings, t.stacks = list{t.strings.data[:0], t.strings.ends[:1]}, list{t.stacks.data[:0], t.stacks.ends[:0]}
	t.prefixes, t.functions, t.locations, t.lastAddress = t.prefixes[:1], t.functions[:0], t.locations[:0], t.lastAddress[:0]
	t.callees, t.bytes = append(t.callees[:0], nil), 0
}

// Size estimates the memory of the table and of a Packer's indexes, in bytes.
func (t *Table) Size() int { return t.bytes }

func (t *Table) addString(prefix uint32, rest []byte) {
	t.strings.add(t.strings.at(prefix), rest)
	t.prefixes = append(t.prefixes, prefix)
	t.bytes += len(t.strings.at(prefix)) + len(rest) + 32
}

func (t *Table) addFunction(f pprofwire.Function) {
	t.functions, t.lastAddress = append(t.functions, f), append(t.lastAddress, 0)
	t.bytes += 80
}

func (t *Table) addLocation(l pprofwire.Location) {
	t.locations, t.callees = append(t.locations, l), append(t.callees, nil)
	t.bytes += 104 + 32*len(l.Lines)
}

func (t *Table) addCall(c call) {
	t.callees[c.caller] = append(t.callees[c.caller], c.callee)
	t.bytes += 16
}

func (t *Table) addStack(path []byte) {
	t.stacks.add(path, nil)
	t.bytes += len(path) + 24
}

// call is an edge between two nodes.
type call struct{ caller, callee uint32 }

// marks holds a table's lengths at some moment.
type marks struct{ strings, functions, locations, stacks int }

func (t *Table) marks() marks {
	return marks{t.strings.len(), len(t.functions), len(t.locations), t.stacks.len()}
}
