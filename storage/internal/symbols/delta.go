package symbols

import (
	"errors"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// A delta has three sections, which are compressed apart because their bytes
// are so unlike: numbers, the text of strings, and the ranks of stacks.

// encodeDelta returns what the table has gained since from.
func (t *Table) encodeDelta(from marks, calls []call) []byte {
	var numbers, text, ranks wire.Buffer

	numbers.Len(t.strings.len() - from.strings)
	for i := from.strings; i < t.strings.len(); i++ {
		rest := t.strings.at(uint32(i))[len(t.strings.at(t.prefixes[i])):]
		numbers.Uint(uint64(t.prefixes[i]))
		numbers.Len(len(rest))
		text = append(text, rest...)
	}

	numbers.Len(len(t.functions) - from.functions)
	name := int64(from.strings)
	for _, f := range t.functions[from.functions:] {
		numbers.Int(int64(f.Name) - name)
		name = int64(f.Name)
		numbers.Int(int64(f.SystemName) - name)
		numbers.Uint(uint64(f.File))
		numbers.Int(f.StartLine)
	}

	numbers.Len(len(t.locations) - from.locations)
	fresh := counter(from.functions)
	for _, l := range t.locations[from.locations:] {
		t.encodeLocation(&numbers, l, &fresh)
	}

	numbers.Len(len(calls))
	fresh = counter(from.locations + 1)
	var previous call
	for _, c := range calls {
		// New calls come in chains, in which a caller is the previous callee.
		if c.caller == previous.callee {
			numbers.Uint(0)
		} else {
			numbers.Uint(uint64(c.caller) + 1)
		}
		fresh.encode(&numbers, c.callee)
		previous = c
	}

	numbers.Len(t.stacks.len() - from.stacks)
	var last []byte
	for i := from.stacks; i < t.stacks.len(); i++ {
		path, shared := t.stacks.at(uint32(i)), 0
		for shared < min(len(last), len(path)) && last[shared] == path[shared] {
			shared++
		}
		numbers.Len(shared)
		numbers.Len(len(path))
		ranks, last = append(ranks, path[shared:]...), path
	}

	var delta wire.Buffer
	// The numbers repeat too little to be worth a closer search.
	delta.Bytes(wire.Compress(nil, numbers))
	delta.Bytes(wire.CompressWell(nil, text))
	delta.Bytes(wire.CompressWell(nil, ranks))
	return delta
}

func (t *Table) encodeLocation(b *wire.Buffer, l pprofwire.Location, fresh *counter) {
	b.Uint(placeBits(l))
	b.Len(len(l.Lines))
	last := new(uint64)
	for _, line := range l.Lines {
		fresh.encode(b, line.Function)
		b.Int(line.Line - t.functions[line.Function].StartLine)
		b.Int(line.Column)
		last = &t.lastAddress[line.Function]
	}
	b.Int(int64(l.Address - *last))
	*last = l.Address
}

func placeBits(l pprofwire.Location) uint64 {
	if l.Folded {
		return uint64(l.Mapping)<<1 | 1
	}
	return uint64(l.Mapping) << 1
}

// Apply adds a delta to the table. After an error the table must not be used.
func (t *Table) Apply(delta []byte) error {
	frames := wire.NewReader(delta)
	var sections [3]*wire.Reader
	for i := range sections {
		plain, err := wire.Decompress(nil, frames.Bytes())
		if err != nil {
			return err
		}
		sections[i] = wire.NewReader(plain)
	}
	numbers, text, ranks := sections[0], sections[1], sections[2]
	from := t.marks()

	for range numbers.Count() {
		prefix := numbers.Index(t.strings.len())
		t.addString(prefix, text.Take(numbers.Uint()))
	}

	name := uint32(from.strings)
	for range numbers.Count() {
		name = numbers.Check(int64(name)+numbers.Int(), t.strings.len())
		t.addFunction(pprofwire.Function{
			Name:       pprofwire.String(name),
			SystemName: pprofwire.String(numbers.Check(int64(name)+numbers.Int(), t.strings.len())),
			File:       pprofwire.String(numbers.Index(t.strings.len())),
			StartLine:  numbers.Int(),
		})
	}

	fresh := counter(from.functions)
	for range numbers.Count() {
		t.addLocation(t.decodeLocation(numbers, &fresh))
	}

	fresh = counter(from.locations + 1)
	var c call
	for range numbers.Count() {
		c.caller = c.callee
		if n := numbers.Index(len(t.callees) + 1); n > 0 {
			c.caller = n - 1
		}
		if c.callee = fresh.decode(numbers, len(t.callees)); c.callee == 0 {
			return wire.ErrMalformed
		}
		t.addCall(c)
	}

	var path []byte
	for range numbers.Count() {
		shared := numbers.Index(len(path) + 1)
		path = append(path[:shared], ranks.Take(numbers.Uint()-uint64(shared))...)
		t.addStack(path)
	}
	return errors.Join(frames.Err(), numbers.Err(), text.Err(), ranks.Err())
}

func (t *Table) decodeLocation(r *wire.Reader, fresh *counter) pprofwire.Location {
	place := r.Uint()
	l := pprofwire.Location{Mapping: uint32(place >> 1), Folded: place&1 != 0, Lines: make([]pprofwire.Line, r.Count())}
	last := new(uint64)
	for i := range l.Lines {
		f := fresh.decode(r, len(t.functions))
		if r.Err() != nil {
			break
		}
		l.Lines[i] = pprofwire.Line{Function: f, Line: t.functions[f].StartLine + r.Int(), Column: r.Int()}
		last = &t.lastAddress[f]
	}
	l.Address = *last + uint64(r.Int())
	*last = l.Address
	return l
}

// counter is the first index that nothing has named yet. Entries are made in
// order of first use, so that index is the commonest, and is written as zero.
type counter uint32

func (c *counter) encode(b *wire.Buffer, index uint32) {
	if index == uint32(*c) {
		*c++
		b.Uint(0)
		return
	}
	b.Uint(uint64(index) + 1)
}

func (c *counter) decode(r *wire.Reader, n int) uint32 {
	index := int64(r.Uint()) - 1
	if index == -1 {
		index = int64(*c)
		*c++
	}
	return r.Check(index, n)
}
