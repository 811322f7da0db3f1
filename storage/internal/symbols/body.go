package symbols

import (
	"slices"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// Body is a profile whose stacks and strings are in a table.
type Body struct {
	time, duration int64
	// header holds all but the time, the duration and the samples. Bodies with equal headers can be merged.
	header  []byte
	columns int
	samples []sample
}

type sample struct {
	stack  uint32
	values []int64
	labels []pprofwire.Label
}

// Encode returns the body as it is stored, with its time as a difference from base.
func (p *Body) Encode(base int64) []byte {
	samples := p.byStack()
	b := make(wire.Buffer, 0, 32+len(p.header)+(3+p.columns)*len(p.samples))
	b.Int(p.time - base)
	b.Int(p.duration)
	b.Bytes(p.header)
	b.Len(len(p.samples))
	var stack uint32
	for _, s := range samples {
		b.Uint(uint64(s.stack - stack))
		stack = s.stack
	}
	// Once it is divided by its unit, a CPU profile's second column repeats its first.
	for column := range p.columns {
		unit := p.unit(column)
		b.Int(unit)
		for _, s := range samples {
			b.Int(s.values[column] / unit)
		}
	}
	var number int64
	for _, s := range samples {
		b.Len(len(s.labels))
		for _, l := range s.labels {
			b.Uint(uint64(l.Key))
			b.Uint(uint64(l.Str))
			b.Uint(uint64(l.Unit))
			b.Int(l.Num - number)
			number = l.Num
		}
	}
	return b
}

// byStack sorts the samples by way of plain numbers, which is several times as fast.
func (p *Body) byStack() []*sample {
	keys, sorted := make([]uint64, len(p.samples)), make([]*sample, len(p.samples))
	for i, s := range p.samples {
		keys[i] = uint64(s.stack)<<32 | uint64(i)
	}
	slices.Sort(keys)
	for i, key := range keys {
		sorted[i] = &p.samples[uint32(key)]
	}
	return sorted
}

// unit returns a common divisor of a column's values.
func (p *Body) unit(column int) int64 {
	var unit int64
	for _, s := range p.samples {
		for v := s.values[column]; v != 0; {
			unit, v = v, unit%v
		}
		if unit == 1 {
			break
		}
	}
	return max(unit, -unit, 1)
}

// Parse decodes a body that was packed for this table with that base. The result is valid until the next call.
func (t *Table) Parse(data []byte, base int64) (*Body, error) {
	r := wire.NewReader(data)
	p := &t.parsed
	p.time, p.duration, p.header = base+r.Int(), r.Int(), r.Bytes()
	p.columns = wire.NewReader(p.header).Count()
	count := r.Count()
	if p.columns*count > len(data) {
		return nil, wire.ErrMalformed
	}
	p.samples, t.values = slices.Grow(p.samples[:0], count)[:count], slices.Grow(t.values[:0], p.columns*count)
	values := t.values[:p.columns*count]
	var stack uint32
	for i := range p.samples {
		stack = r.Check(int64(stack)+int64(r.Uint()), t.stacks.len())
		p.samples[i] = sample{stack: stack, values: values[i*p.columns:][:p.columns]}
	}
	for column := range p.columns {
		unit := r.Int()
		for i := range p.samples {
			values[i*p.columns+column] = r.Int() * unit
		}
	}
	text := func() pprofwire.String { return pprofwire.String(r.Index(t.strings.len())) }
	var number int64
	for i := range p.samples {
		for range r.Count() {
			l := pprofwire.Label{Key: text(), Str: text(), Unit: text()}
			number += r.Int()
			l.Num = number
			p.samples[i].labels = append(p.samples[i].labels, l)
		}
	}
	return p, r.Err()
}

func encodeHeader(p *pprofwire.Profile, intern func(pprofwire.String) pprofwire.String) []byte {
	var b wire.Buffer
	text := func(list ...pprofwire.String) {
		for _, s := range list {
			b.Uint(uint64(intern(s)))
		}
	}
	b.Len(len(p.SampleTypes))
	for _, t := range p.SampleTypes {
		text(t.Type, t.Unit)
	}
	b.Int(p.Period)
	text(p.PeriodType.Type, p.PeriodType.Unit, p.DropFrames, p.KeepFrames, p.DefaultSampleType, p.DocURL)
	b.Len(len(p.Comments))
	text(p.Comments...)
	b.Len(len(p.Mappings))
	for _, m := range p.Mappings {
		b.Uint(m.Start)
		b.Uint(m.Limit)
		b.Uint(m.Offset)
		text(m.File, m.BuildID)
		b.Uint(uint64(m.Has))
	}
	return b
}

func (t *Table) decodeHeader(header []byte, p *pprofwire.Profile, intern func(pprofwire.String) pprofwire.String) error {
	r := wire.NewReader(header)
	text := func() pprofwire.String { return intern(pprofwire.String(r.Index(t.strings.len()))) }
	for range r.Count() {
		p.SampleTypes = append(p.SampleTypes, pprofwire.ValueType{Type: text(), Unit: text()})
	}
	p.Period = r.Int()
	p.PeriodType = pprofwire.ValueType{Type: text(), Unit: text()}
	p.DropFrames, p.KeepFrames, p.DefaultSampleType, p.DocURL = text(), text(), text(), text()
	for range r.Count() {
		p.Comments = append(p.Comments, text())
	}
	for range r.Count() {
		p.Mappings = append(p.Mappings, pprofwire.Mapping{
			Start: r.Uint(), Limit: r.Uint(), Offset: r.Uint(), File: text(), BuildID: text(), Has: uint8(r.Uint()),
		})
	}
	return r.Err()
}
