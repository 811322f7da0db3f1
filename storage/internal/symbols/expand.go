package symbols

import (
	"bytes"
	"slices"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// Expand returns a body in pprof's format, not compressed, with only the symbols that it uses.
// Samples whose stacks start alike follow one another, which spares their reader most of its work.
func (t *Table) Expand(body *Body) ([]byte, error) {
	e := &t.expander
	e.reset(t)
	p := &e.out
	p.TimeNanos, p.DurationNanos = body.time, body.duration
	if err := t.decodeHeader(body.header, p, e.string); err != nil {
		return nil, err
	}
	type placed struct{ stack, index uint32 }
	size, order := 0, make([]placed, len(body.samples))
	for i, s := range body.samples {
		size, order[i] = size+len(t.stacks.at(s.stack)), placed{s.stack, uint32(i)}
	}
	slices.SortFunc(order, func(a, b placed) int { return bytes.Compare(t.stacks.at(a.stack), t.stacks.at(b.stack)) })
	e.frames, p.Samples = slices.Grow(e.frames, size), slices.Grow(p.Samples, len(order))
	for _, next := range order {
		s := &body.samples[next.index]
		out := pprofwire.Sample{Values: s.values}
		var err error
		if out.Locations, err = e.stack(t.stacks.at(s.stack)); err != nil {
			return nil, err
		}
		for _, l := range s.labels {
			l.Key, l.Str, l.Unit = e.string(l.Key), e.string(l.Str), e.string(l.Unit)
			out.Labels = append(out.Labels, l)
		}
		p.Samples = append(p.Samples, out)
	}
	size = 2*len(e.frames) + 16*len(p.Samples) + 32*len(p.Locations) + 16*len(p.Functions) + 80*len(p.Strings)
	return p.Append(make([]byte, 0, size)), nil
}

// expander translates the table's indexes into one profile's, as they are first used.
type expander struct {
	t   *Table
	out pprofwire.Profile

	strings, functions, locations renumbering

	frames []uint32
	lines  []pprofwire.Line
}

func (e *expander) reset(t *Table) {
	e.t = t
	e.out.Reset()
	e.strings.reset(t.strings.len())
	e.functions.reset(len(t.functions))
	e.locations.reset(len(t.locations))
	e.frames, e.lines = e.frames[:0], e.lines[:0]
	e.string(0)
}

func (e *expander) stack(path []byte) ([]uint32, error) {
	first := len(e.frames)
	var node, rank, shift uint32
	for _, b := range path {
		rank |= uint32(b&0x7f) << shift
		if b >= 0x80 {
			shift += 7
			continue
		}
		callees := e.t.callees[node]
		if uint64(rank) >= uint64(len(callees)) {
			return nil, wire.ErrMalformed
		}
		node, rank, shift = callees[rank], 0, 0
		index, fresh := e.locations.index(node - 1)
		if fresh {
			if err := e.location(e.t.locations[node-1]); err != nil {
				return nil, err
			}
		}
		e.frames = append(e.frames, index)
	}
	slices.Reverse(e.frames[first:])
	return e.frames[first:], nil
}

func (e *expander) location(l pprofwire.Location) error {
	if uint64(l.Mapping) > uint64(len(e.out.Mappings)) {
		return wire.ErrMalformed
	}
	if l.Mapping > 0 {
		l.Address += e.out.Mappings[l.Mapping-1].Start
	}
	first := len(e.lines)
	for _, line := range l.Lines {
		index, fresh := e.functions.index(line.Function)
		if fresh {
			f := e.t.functions[line.Function]
			f.Name, f.SystemName, f.File = e.string(f.Name), e.string(f.SystemName), e.string(f.File)
			e.out.Functions = append(e.out.Functions, f)
		}
		line.Function = index
		e.lines = append(e.lines, line)
	}
	l.Lines = e.lines[first:]
	e.out.Locations = append(e.out.Locations, l)
	return nil
}

func (e *expander) string(s pprofwire.String) pprofwire.String {
	index, fresh := e.strings.index(uint32(s))
	if fresh {
		e.out.Strings = append(e.out.Strings, e.t.strings.at(uint32(s)))
	}
	return pprofwire.String(index)
}

// renumbering gives out indexes from zero. A reset costs as much as was used, not the table's size.
type renumbering struct {
	// plusOne is zero for what has no index yet.
	plusOne []uint32
	used    []uint32
}

func (r *renumbering) reset(n int) {
	for _, i := range r.used {
		r.plusOne[i] = 0
	}
	r.used = r.used[:0]
	r.grow(n)
}

func (r *renumbering) grow(n int) { r.plusOne = append(r.plusOne, make([]uint32, n-len(r.plusOne))...) }

func (r *renumbering) index(i uint32) (index uint32, fresh bool) {
	next := uint32(len(r.used))
	index = r.indexOr(i, next)
	return index, index == next
}

// indexOr gives the index next to what has none yet.
func (r *renumbering) indexOr(i, next uint32) uint32 {
	if r.plusOne[i] == 0 {
		r.used, r.plusOne[i] = append(r.used, i), next+1
	}
	return r.plusOne[i] - 1
}
