package sampler

import (
	"bytes"
	"compress/gzip"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// These are the fields of pprof's Profile message.
const (
	sampleTypeField protowire.Number = iota + 1
	sampleField
	mappingField
	locationField
	functionField
	stringField
	_
	_
	timeField
	durationField
	periodTypeField
	periodField
)

type message []byte

func (m message) number(field protowire.Number, v uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), v)
}

func (m message) bytes(field protowire.Number, v []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), v)
}

// encoder streams a profile. pprof's own model would take a kilobyte for each sample with a label.
type encoder struct {
	zip       *gzip.Writer
	strings   map[string]uint64
	functions map[[2]string]uint64
	buffer    message
}

func (e *encoder) write(field protowire.Number, m []byte) {
	e.buffer = e.buffer[:0].bytes(field, m)
	_, _ = e.zip.Write(e.buffer) // It goes to memory.
}

func (e *encoder) text(s string) uint64 {
	i, ok := e.strings[s]
	if !ok {
		i = uint64(len(e.strings))
		e.strings[s] = i
		e.write(stringField, []byte(s))
	}
	return i
}

func (e *encoder) function(name, file string) uint64 {
	key := [2]string{name, file}
	if e.functions[key] == 0 {
		e.functions[key] = uint64(len(e.functions) + 1)
		e.write(functionField, message{}.number(1, e.functions[key]).number(2, e.text(name)).number(3, e.text(name)).number(4, e.text(file)))
	}
	return e.functions[key]
}

func (r *recording) encode(path string, start time.Time, length, period time.Duration) []byte {
	var out bytes.Buffer
	e := &encoder{zip: gzip.NewWriter(&out), strings: map[string]uint64{}, functions: map[[2]string]uint64{}}
	e.text("")
	nanoseconds := e.text("nanoseconds")
	cpu := message{}.number(1, e.text("cpu")).number(2, nanoseconds)
	e.write(sampleTypeField, message{}.number(1, e.text("samples")).number(2, e.text("count")))
	e.write(sampleTypeField, cpu)
	e.write(periodTypeField, cpu)
	// The last four say that it has functions, files, lines and inlined frames.
	e.write(mappingField, message{}.number(1, 1).number(3, r.binary.CodeEnd()).number(5, e.text(strings.ToValidUTF8(path, "?"))).
		number(7, 1).number(8, 1).number(9, 1).number(10, 1))
	for i, l := range r.locations {
		m := message{}.number(1, uint64(i+1)).number(2, 1).number(3, l.address)
		for _, f := range l.frames {
			m = m.bytes(4, message{}.number(1, e.function(f.Function, f.File)).number(2, uint64(f.Line)))
		}
		e.write(locationField, m)
	}
	key, values := e.text("time"), protowire.AppendVarint([]byte{1}, uint64(period))
	var m, label message
	for _, s := range r.samples {
		label = label[:0].number(1, key).number(3, uint64(s.unixNano)).number(4, nanoseconds)
		m = m[:0].bytes(1, []byte(s.stack)).bytes(2, values).bytes(3, label)
		e.write(sampleField, m)
	}
	_, _ = e.zip.Write(message{}.number(timeField, uint64(start.UnixNano())).number(durationField, uint64(length)).number(periodField, uint64(period)))
	_ = e.zip.Close()
	return out.Bytes()
}
