package symbols

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// Expand returns a body in pprof's format, not compressed, with only the symbols that it uses.
// Samples whose stacks start alike follow one another, which spares their reader most of its work.
func (t *Table) Expand(body *Body) ([]byte, error) {
	p, err := t.expand(body)
	if err != nil {
		return nil, err
	}
	size := 2*len(t.expander.frames) + 16*len(p.Samples) + 32*len(p.Locations) + 16*len(p.Functions) + 80*len(p.Strings)
	return p.Append(make([]byte, 0, size)), nil
}

// Unpack returns what Pack was given, so that it can be packed for another table. It is valid until the table's next use.
func (t *Table) Unpack(data []byte, base int64) (*pprofwire.Profile, error) {
	body, err := t.Parse(data, base)
	if err != nil {
		return nil, err
	}
	return t.expand(body)
}

func (t *Table) expand(body *Body) (*pprofwire.Profile, error) {
	e := &t.expander
	e.reset(t)
	p := &e.out
	p.TimeNanos, p.DurationNanos = body.time, body.duration
	if err := t.decodeHeader(body.header, p, e.string); err != nil {
		return nil, err
	}
	size, order := 0, t.byPath(body)
	for _, s := range order {
		size += len(s.path)
	}
	e.frames, p.Samples = slices.Grow(e.frames, size), slices.Grow(p.Samples, len(order))
	locations := min(size, len(t.locations))
	p.Locations, e.lines = slices.Grow(p.Locations, locations), slices.Grow(e.lines, locations+locations/2)
	for _, s := range order {
		out := pprofwire.Sample{Values: s.values}
		var err error
		if out.Locations, err = e.stack(s.path); err != nil {
			return nil, err
		}
		for _, l := range s.labels {
			l.Key, l.Str, l.Unit = e.string(l.Key), e.string(l.Str), e.string(l.Unit)
			out.Labels = append(out.Labels, l)
		}
		p.Samples = append(p.Samples, out)
	}
	return p, nil
}

type placed struct {
	path []byte
	*sample
}

// byPath orders a body's samples so that those under any one frame follow one another.
func (t *Table) byPath(body *Body) []placed {
	order := make([]placed, len(body.samples))
	for i, s := range body.samples {
		order[i] = placed{t.stacks.at(s.stack), &body.samples[i]}
	}
	slices.SortFunc(order, func(a, b placed) int { return bytes.Compare(a.path, b.path) })
	return order
}

// expander translates the table's indexes into one profile's, as they are first used.
type expander struct {
	t   *Table
	out pprofwire.Profile

	strings, functions, locations renumbering

	frames []uint32
	lines  []pprofwire.Line
	// last is the last stack, and steps has the root and then its frames.
	last  []byte
	steps []step
}

// step is a frame: its node in the table, its location in the profile, and where its rank ends in the stack.
type step struct {
	node, location uint32
	end            int
}

func (e *expander) reset(t *Table) {
	e.t = t
	e.out.Reset()
	e.strings.reset(t.strings.len())
	e.functions.reset(len(t.functions))
	e.locations.reset(len(t.locations))
	e.frames, e.lines = e.frames[:0], e.lines[:0]
	e.last, e.steps = nil, append(e.steps[:0], step{})
	e.string(0)
}

// stack returns a stack's locations, innermost first. It follows only the calls that the last stack lacks.
func (e *expander) stack(path []byte) ([]uint32, error) {
	shared := 0
	for shared < min(len(path), len(e.last)) && path[shared] == e.last[shared] {
		shared++
	}
	for e.steps[len(e.steps)-1].end > shared {
		e.steps = e.steps[:len(e.steps)-1]
	}
	kept := len(e.steps) - 1
	e.last = path
	for at := e.steps[len(e.steps)-1]; at.end < len(path); e.steps = append(e.steps, at) {
		rank, n := binary.Uvarint(path[at.end:])
		callees := e.t.callees[at.node]
		if n <= 0 || rank >= uint64(len(callees)) {
			return nil, wire.ErrMalformed
		}
		index, fresh := e.locations.index(callees[rank] - 1)
		at = step{callees[rank], index, at.end + n}
		if fresh {
			if err := e.location(e.t.locations[at.node-1]); err != nil {
				return nil, err
			}
		}
	}
	first := len(e.frames)
	for i := len(e.steps) - 1; i > kept; i-- {
		e.frames = append(e.frames, e.steps[i].location)
	}
	e.frames = append(e.frames, e.frames[first-kept:first]...)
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
	r.used, r.plusOne = r.used[:0], r.plusOne[:min(n, len(r.plusOne))]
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
