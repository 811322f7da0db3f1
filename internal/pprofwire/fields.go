package pprofwire

import (
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

var errMalformed = errors.New("it is cut short or not in pprof's format")

// fields steps through a message. Faults go to its decoder.
type fields struct {
	d    *Decoder
	rest []byte

	number    uint64
	delimited bool
	value     uint64
	data      []byte
}

func (f *fields) varint() uint64 {
	if len(f.rest) > 0 && f.rest[0] < 0x80 {
		v := f.rest[0]
		f.rest = f.rest[1:]
		return uint64(v)
	}
	v, n := binary.Uvarint(f.rest)
	if n <= 0 {
		f.fail()
		return 0
	}
	f.rest = f.rest[n:]
	return v
}

func (f *fields) fail() {
	f.rest = nil
	f.d.fail(errMalformed)
}

func (f *fields) take(n uint64) []byte {
	if n > uint64(len(f.rest)) {
		f.fail()
		return nil
	}
	data := f.rest[:n:n]
	f.rest = f.rest[n:]
	return data
}

func (f *fields) next() bool {
	for len(f.rest) > 0 && f.d.err == nil {
		tag := f.varint()
		f.number = tag >> 3
		switch protowire.Type(tag & 7) {
		case protowire.VarintType:
			f.delimited, f.value = false, f.varint()
			return true
		case protowire.BytesType:
			f.delimited, f.data = true, f.take(f.varint())
			return true
		case protowire.Fixed64Type:
			f.take(8)
			f.unknown()
		case protowire.Fixed32Type:
			f.take(4)
			f.unknown()
		default:
			f.fail()
		}
	}
	return false
}

func (f *fields) unknown() { f.d.p.Extended = true }

func (f *fields) uint() uint64 {
	if f.delimited {
		f.fail()
	}
	return f.value
}

func (f *fields) int() int64 { return int64(f.uint()) }

func (f *fields) string() String { return f.d.string(f.uint()) }

func (f *fields) bytes() []byte {
	if !f.delimited {
		f.fail()
	}
	return f.data
}

func (f *fields) message() fields { return fields{d: f.d, rest: f.bytes()} }

// repeated appends a repeated number, whether it is packed or not.
func (f *fields) repeated(to []uint64) []uint64 {
	if !f.delimited {
		return append(to, f.value)
	}
	for b := f.data; len(b) > 0; {
		switch {
		case b[0] < 0x80:
			to, b = append(to, uint64(b[0])), b[1:]
		case len(b) > 1 && b[1] < 0x80:
			to, b = append(to, uint64(b[0]&0x7f)|uint64(b[1])<<7), b[2:]
		default:
			v, n := binary.Uvarint(b)
			if n <= 0 {
				f.fail()
				return to
			}
			to, b = append(to, v), b[n:]
		}
	}
	return to
}

// ids turns a table's IDs into indexes. Go numbers its tables from one, which needs no map.
type ids struct {
	dense  uint64
	sparse map[uint64]uint32
}

func (t *ids) reset() { *t = ids{} }

// add reports whether id is new and not zero.
func (t *ids) add(id uint64) bool {
	if t.sparse == nil && id == t.dense+1 {
		t.dense++
		return true
	}
	if _, again := t.index(id); again || id == 0 {
		return false
	}
	if t.sparse == nil {
		t.sparse = map[uint64]uint32{}
	}
	t.sparse[id] = uint32(t.dense) + uint32(len(t.sparse))
	return true
}

func (t *ids) index(id uint64) (uint32, bool) {
	if id-1 < t.dense {
		return uint32(id - 1), true
	}
	i, ok := t.sparse[id]
	return i, ok
}
