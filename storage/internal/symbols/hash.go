package symbols

import (
	"encoding/binary"
	"hash/maphash"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
)

// hasher gives equal locations the same hash, whether they are a profile's or a table's.
// Its seed is secret, so others have the same only by a chance of one in 2^64.
type hasher struct {
	functions []pprofwire.Function
	text      func(pprofwire.String) []byte
	// known has each function's hash, or zero.
	known []uint64
	key   []byte
}

func newHasher(functions []pprofwire.Function, text func(pprofwire.String) []byte) *hasher {
	return &hasher{functions: functions, text: text, known: make([]uint64, len(functions))}
}

func (h *hasher) function(i uint32) uint64 {
	if h.known[i] == 0 {
		f := h.functions[i]
		of := func(s pprofwire.String) uint64 { return maphash.Bytes(seed, h.text(s)) }
		h.known[i] = maphash.Comparable(seed, [...]uint64{of(f.Name), of(f.SystemName), of(f.File), uint64(f.StartLine)})
	}
	return h.known[i]
}

func (h *hasher) location(l pprofwire.Location) uint64 {
	add := func(key []byte, n uint64) []byte { return binary.LittleEndian.AppendUint64(key, n) }
	h.key = add(add(h.key[:0], placeBits(l)), l.Address)
	for _, line := range l.Lines {
		h.key = add(add(add(h.key, h.function(line.Function)), uint64(line.Line)), uint64(line.Column))
	}
	return maphash.Bytes(seed, h.key)
}
