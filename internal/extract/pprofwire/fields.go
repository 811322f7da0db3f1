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

// numbers reads a message whose fields 1, 2, 3 and so on are numbers.
func (f *fields) numbers(to ...*uint64) {
	for f.next() {
		if i := f.number - 1; i < uint64(len(to)) {
			*to[i] = f.uint()
		} else {
			f.unknown()
		}
	}
}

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
