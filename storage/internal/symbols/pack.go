package symbols

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/churnctl/churnctl/internal/pprofwire"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

const (
	// A caller's first callees are found faster by looking than by hashing.
	scannedCallees = 8
	// Longer strings are stored whole, since all their prefixes would take quadratic room.
	longestSplit = 256
)

// Packer adds profiles to a table.
type Packer struct {
	*Table
	stringIDs   map[string]uint32
	functionIDs map[pprofwire.Function]uint32
	locationIDs map[string]uint32
	ranks       map[call]uint32
	stackIDs    map[string]uint32

	saved marks
	calls []call
}

// NewPacker returns a packer that continues t, whose deltas are all stored.
func NewPacker(t *Table) *Packer {
	k := &Packer{
		Table: t, saved: t.marks(),
		stringIDs:   make(map[string]uint32, len(t.strings)),
		functionIDs: make(map[pprofwire.Function]uint32, len(t.functions)),
		locationIDs: make(map[string]uint32, len(t.locations)),
		ranks:       map[call]uint32{},
		stackIDs:    make(map[string]uint32, len(t.stacks)),
	}
	for i, s := range t.strings {
		k.stringIDs[s] = uint32(i)
	}
	for i, f := range t.functions {
		k.functionIDs[f] = uint32(i)
	}
	for i, l := range t.locations {
		k.locationIDs[string(locationKey(nil, l))] = uint32(i)
	}
	for caller, callees := range t.callees {
		for rank := scannedCallees; rank < len(callees); rank++ {
			k.ranks[call{uint32(caller), callees[rank]}] = uint32(rank)
		}
	}
	for i, path := range t.stacks {
		k.stackIDs[path] = uint32(i)
	}
	return k
}

// Delta returns what the table has gained since the last call, or nil. It must
// be stored together with the bodies that were packed meanwhile.
func (k *Packer) Delta() []byte {
	if k.marks() == k.saved {
		return nil
	}
	delta := k.encodeDelta(k.saved, k.calls)
	k.saved, k.calls = k.marks(), nil
	return delta
}

// Pack returns p's body. Its time is stored as a difference from base.
func (k *Packer) Pack(p *pprofwire.Profile, base int64) []byte {
	in := &packing{Packer: k, p: p, functions: make([]uint32, len(p.Functions)), nodes: make([]uint32, len(p.Locations))}
	body := Body{time: p.TimeNanos, duration: p.DurationNanos, columns: len(p.SampleTypes), samples: make([]sample, len(p.Samples))}
	body.header = encodeHeader(p, in.string)

	type newStack struct {
		path   string
		sample int
	}
	var added []newStack
	var path []byte
	for i, s := range p.Samples {
		path = in.appendPath(path[:0], s.Locations)
		id, ok := k.stackIDs[string(path)]
		if !ok {
			added = append(added, newStack{string(path), i})
		}
		body.samples[i] = sample{stack: id, values: s.Values}
		for _, l := range s.Labels {
			l.Key, l.Str, l.Unit = in.string(l.Key), in.string(l.Str), in.string(l.Unit)
			body.samples[i].labels = append(body.samples[i].labels, l)
		}
	}
	// In this order, a stack has the most in common with the one before it.
	slices.SortFunc(added, func(a, b newStack) int { return cmp.Compare(a.path, b.path) })
	for i, s := range added {
		if i == 0 || s.path != added[i-1].path {
			k.stackIDs[s.path] = uint32(len(k.stacks))
			k.addStack(s.path)
		}
		body.samples[s.sample].stack = uint32(len(k.stacks) - 1)
	}
	slices.SortFunc(body.samples, func(a, b sample) int { return cmp.Compare(a.stack, b.stack) })
	return body.encode(base)
}

func (k *Packer) internString(s []byte) uint32 {
	id, ok := k.stringIDs[string(s)]
	if ok {
		return id
	}
	var prefix uint32
	if len(s) <= longestSplit {
		prefix = k.internString(s[:bytes.LastIndexAny(s[:len(s)-1], "./")+1])
	}
	id = uint32(len(k.strings))
	k.addString(string(s), prefix)
	k.stringIDs[k.strings[id]] = id
	return id
}

func (k *Packer) rank(c call) uint32 {
	callees := k.callees[c.caller]
	if i := slices.Index(callees[:min(len(callees), scannedCallees)], c.callee); i >= 0 {
		return uint32(i)
	}
	rank := uint32(len(callees))
	if rank >= scannedCallees {
		if known, ok := k.ranks[c]; ok {
			return known
		}
		k.ranks[c] = rank
	}
	k.addCall(c)
	k.calls = append(k.calls, c)
	return rank
}

func locationKey(b wire.Buffer, l pprofwire.Location) wire.Buffer {
	b.Uint(placeBits(l))
	b.Uint(l.Address)
	for _, line := range l.Lines {
		b.Uint(uint64(line.Function))
		b.Int(line.Line)
		b.Int(line.Column)
	}
	return b
}

// packing translates one profile's indexes into the table's, as they are first used.
type packing struct {
	*Packer
	p *pprofwire.Profile
	// These hold the table's index plus one, or zero.
	functions, nodes []uint32

	lines []pprofwire.Line
	key   wire.Buffer
}

func (in *packing) string(s pprofwire.String) pprofwire.String {
	return pprofwire.String(in.internString(in.p.Strings[s]))
}

func (in *packing) appendPath(path []byte, locations []uint32) []byte {
	var node uint32
	for _, l := range slices.Backward(locations) {
		if in.nodes[l] == 0 {
			in.nodes[l] = in.location(in.p.Locations[l]) + 1
		}
		path = binary.AppendUvarint(path, uint64(in.rank(call{node, in.nodes[l]})))
		node = in.nodes[l]
	}
	return path
}

func (in *packing) location(l pprofwire.Location) uint32 {
	if l.Mapping > 0 {
		l.Address -= in.p.Mappings[l.Mapping-1].Start
	}
	in.lines = append(in.lines[:0], l.Lines...)
	l.Lines = in.lines
	for i, line := range l.Lines {
		if in.functions[line.Function] == 0 {
			in.functions[line.Function] = in.function(in.p.Functions[line.Function]) + 1
		}
		l.Lines[i].Function = in.functions[line.Function] - 1
	}
	in.key = locationKey(in.key[:0], l)
	id, ok := in.locationIDs[string(in.key)]
	if !ok {
		id, l.Lines = uint32(len(in.locations)), slices.Clone(l.Lines)
		in.locationIDs[string(in.key)] = id
		in.addLocation(l)
	}
	return id
}

func (in *packing) function(f pprofwire.Function) uint32 {
	f.File, f.Name, f.SystemName = in.string(f.File), in.string(f.Name), in.string(f.SystemName)
	id, ok := in.functionIDs[f]
	if !ok {
		id = uint32(len(in.functionIDs))
		in.functionIDs[f] = id
		in.addFunction(f)
	}
	return id
}
