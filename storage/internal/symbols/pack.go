package symbols

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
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
	stringIDs, locationIDs, stackIDs index
	// locationKeys holds an encoding of each location, to find it by.
	locationKeys list
	functionIDs  map[pprofwire.Function]uint32
	ranks        map[call]uint32

	saved marks
	calls []call
}

// NewPacker returns a packer that continues t, whose deltas are all stored.
func NewPacker(t *Table) *Packer {
	k := &Packer{
		Table: t, saved: t.marks(),
		functionIDs: make(map[pprofwire.Function]uint32, len(t.functions)),
		ranks:       map[call]uint32{},
	}
	for i, f := range t.functions {
		k.functionIDs[f] = uint32(i)
	}
	var key wire.Buffer
	for _, l := range t.locations {
		key = locationKey(key[:0], l)
		k.locationKeys.add(key, nil)
	}
	for caller, callees := range t.callees {
		for rank := scannedCallees; rank < len(callees); rank++ {
			k.ranks[call{uint32(caller), callees[rank]}] = uint32(rank)
		}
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
	in := &packing{
		Packer: k, p: p,
		stringOf: make([]uint32, len(p.Strings)), functionOf: make([]uint32, len(p.Functions)), nodeOf: make([]uint32, len(p.Locations)),
	}
	body := Body{time: p.TimeNanos, duration: p.DurationNanos, columns: len(p.SampleTypes), samples: make([]sample, len(p.Samples))}
	body.header = encodeHeader(p, in.string)

	type newStack struct {
		path   []byte
		sample int
	}
	var added []newStack
	var path []byte
	for i, s := range p.Samples {
		path = in.appendPath(path[:0], s.Locations)
		id, ok := k.stackIDs.find(&k.stacks, path)
		if !ok {
			added = append(added, newStack{bytes.Clone(path), i})
		}
		body.samples[i] = sample{stack: id, values: s.Values}
		for _, l := range s.Labels {
			l.Key, l.Str, l.Unit = in.string(l.Key), in.string(l.Str), in.string(l.Unit)
			body.samples[i].labels = append(body.samples[i].labels, l)
		}
	}
	// In this order, a stack has the most in common with the one before it.
	slices.SortFunc(added, func(a, b newStack) int { return bytes.Compare(a.path, b.path) })
	for i, s := range added {
		if i == 0 || !bytes.Equal(s.path, added[i-1].path) {
			k.addStack(s.path)
		}
		body.samples[s.sample].stack = uint32(k.stacks.len() - 1)
	}
	return body.Encode(base)
}

func (k *Packer) internString(s []byte) uint32 {
	id, ok := k.stringIDs.find(&k.strings, s)
	if ok {
		return id
	}
	var prefix uint32
	if len(s) <= longestSplit {
		prefix = k.internString(s[:bytes.LastIndexAny(s[:len(s)-1], "./")+1])
	}
	k.addString(prefix, s[len(k.strings.at(prefix)):])
	return uint32(k.strings.len() - 1)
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
	stringOf, functionOf, nodeOf []uint32

	lines []pprofwire.Line
	key   wire.Buffer
}

func (in *packing) string(s pprofwire.String) pprofwire.String {
	if in.stringOf[s] == 0 {
		in.stringOf[s] = in.internString(in.p.Strings[s]) + 1
	}
	return pprofwire.String(in.stringOf[s] - 1)
}

func (in *packing) appendPath(path []byte, locations []uint32) []byte {
	var node uint32
	for i := len(locations) - 1; i >= 0; i-- {
		l := locations[i]
		if in.nodeOf[l] == 0 {
			in.nodeOf[l] = in.location(in.p.Locations[l]) + 1
		}
		path = binary.AppendUvarint(path, uint64(in.rank(call{node, in.nodeOf[l]})))
		node = in.nodeOf[l]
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
		if in.functionOf[line.Function] == 0 {
			in.functionOf[line.Function] = in.function(in.p.Functions[line.Function]) + 1
		}
		l.Lines[i].Function = in.functionOf[line.Function] - 1
	}
	in.key = locationKey(in.key[:0], l)
	id, ok := in.locationIDs.find(&in.locationKeys, in.key)
	if !ok {
		id, l.Lines = uint32(len(in.locations)), slices.Clone(l.Lines)
		in.locationKeys.add(in.key, nil)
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
