package symbols

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
)

const (
	// A caller's first callees are found faster by looking than by hashing.
	scannedCallees = 8
	// Longer strings are stored whole, since all their prefixes would take quadratic room.
	longestSplit = 256
	noNode       = ^uint32(0)
)

// Packer adds profiles to a table.
type Packer struct {
	*Table
	stringIDs, stackIDs index
	// locationIDs goes by a hash of all that a location says, names included. Most
	// are known, and then none of their functions and strings need be looked up.
	locationIDs map[uint64]uint32
	functionIDs map[pprofwire.Function]uint32
	ranks       map[call]uint32

	saved marks
	calls []call
}

// NewPacker returns a packer that continues t, whose deltas are all stored.
func NewPacker(t *Table) *Packer {
	k := &Packer{
		Table: t, saved: t.marks(),
		functionIDs: make(map[pprofwire.Function]uint32, len(t.functions)),
		locationIDs: make(map[uint64]uint32, len(t.locations)),
		ranks:       map[call]uint32{},
	}
	for i, f := range t.functions {
		k.functionIDs[f] = uint32(i)
	}
	h := newHasher(t.functions, func(s pprofwire.String) []byte { return t.strings.at(uint32(s)) })
	for i, l := range t.locations {
		k.locationIDs[h.location(l)] = uint32(i)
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
		Packer: k, p: p, hasher: newHasher(p.Functions, func(s pprofwire.String) []byte { return p.Strings[s] }),
		stringOf: make([]uint32, len(p.Strings)), functionOf: make([]uint32, len(p.Functions)), reached: make([]reached, len(p.Locations)),
	}
	in.findLocations()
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

// packing translates one profile's indexes into the table's, as they are first used.
type packing struct {
	*Packer
	p      *pprofwire.Profile
	hasher *hasher
	// These hold the table's index plus one, or zero.
	stringOf, functionOf []uint32
	// These go by location.
	hashes  []uint64
	reached []reached
}

// reached is a location's node, or zero, and the last call of it. The next is mostly the same.
type reached struct {
	call
	rank uint32
}

func (in *packing) string(s pprofwire.String) pprofwire.String {
	if in.stringOf[s] == 0 {
		in.stringOf[s] = in.internString(in.p.Strings[s]) + 1
	}
	return pprofwire.String(in.stringOf[s] - 1)
}

// findLocations looks them all up in one loop, in which the waits for memory overlap.
func (in *packing) findLocations() {
	in.hashes = make([]uint64, len(in.p.Locations))
	for i := range in.hashes {
		in.hashes[i] = in.hasher.location(in.relative(uint32(i)))
	}
	for i, hash := range in.hashes {
		if id, ok := in.locationIDs[hash]; ok {
			in.reached[i].call = call{caller: noNode, callee: id + 1}
		}
	}
}

// relative returns a location with its address from the start of its mapping.
func (in *packing) relative(i uint32) pprofwire.Location {
	l := in.p.Locations[i]
	if l.Mapping > 0 {
		l.Address -= in.p.Mappings[l.Mapping-1].Start
	}
	return l
}

func (in *packing) appendPath(path []byte, locations []uint32) []byte {
	var node uint32
	for i := len(locations) - 1; i >= 0; i-- {
		at := &in.reached[locations[i]]
		if at.callee == 0 {
			at.call = call{caller: noNode, callee: in.location(locations[i]) + 1}
		}
		if at.caller != node {
			at.caller = node
			at.rank = in.rank(at.call)
		}
		path, node = binary.AppendUvarint(path, uint64(at.rank)), at.callee
	}
	return path
}

// location adds one, unless the profile has it twice.
func (in *packing) location(i uint32) uint32 {
	l, hash := in.relative(i), in.hashes[i]
	if id, ok := in.locationIDs[hash]; ok {
		return id
	}
	l.Lines = slices.Clone(l.Lines)
	for i, line := range l.Lines {
		if in.functionOf[line.Function] == 0 {
			in.functionOf[line.Function] = in.function(in.p.Functions[line.Function]) + 1
		}
		l.Lines[i].Function = in.functionOf[line.Function] - 1
	}
	id := uint32(len(in.locations))
	in.locationIDs[hash] = id
	in.addLocation(l)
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
