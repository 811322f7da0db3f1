package symbols

import (
	"bytes"

	"github.com/churnctl/churnctl/storage/internal/wire"
)

// RollUp is a sum of bodies. It adds up numbers by stack and touches no symbol,
// which is why a long window is cheap.
type RollUp struct {
	t   *Table
	sum Body
	// values holds those of all samples, which get them only when the sum is finished.
	values []int64
	// plain finds a sample without labels by its stack. labelled also has its set of labels, in the upper half.
	plain     *renumbering
	labelled  map[uint64]uint32
	labelSets map[string]uint32
	size      int
	cpuNanos  int64
}

// NewRollUp returns the sum of one body.
func (t *Table) NewRollUp(first *Body) *RollUp {
	r := &RollUp{
		t: t, plain: &renumbering{}, labelled: map[uint64]uint32{}, labelSets: map[string]uint32{},
		sum: Body{time: first.time, header: bytes.Clone(first.header), columns: first.columns},
	}
	if n := len(t.spare); n > 0 {
		r.plain, t.spare = t.spare[n-1], t.spare[:n-1]
	}
	r.plain.reset(t.stacks.len())
	r.sum.samples, r.values = make([]sample, 0, len(first.samples)), make([]int64, 0, len(first.samples)*first.columns)
	r.Add(first)
	return r
}

// Takes reports whether a body has the same header, and so can be added.
func (r *RollUp) Takes(p *Body) bool { return bytes.Equal(r.sum.header, p.header) }

// cpuNanos sums the last sample type, which in a CPU profile is its CPU time.
func (p *Body) cpuNanos() (total int64) {
	if p.columns == 0 {
		return 0
	}
	for _, s := range p.samples {
		total += s.values[p.columns-1]
	}
	return total
}

// Cores returns the mean CPU use that a CPU profile shows.
func (p *Body) Cores() float64 { return float64(p.cpuNanos()) / float64(max(p.duration, 1)) }

// Cores returns the mean CPU use that the sum shows.
func (r *RollUp) Cores() float64 { return float64(r.cpuNanos) / float64(max(r.sum.duration, 1)) }

// Add adds a body that the sum takes. The sum starts with its earliest
// body, and lasts as long as all of them together.
func (r *RollUp) Add(p *Body) {
	r.sum.time = min(r.sum.time, p.time)
	r.sum.duration += p.duration
	r.cpuNanos += p.cpuNanos()
	r.plain.grow(r.t.stacks.len())
	for _, s := range p.samples {
		i := int(r.place(s))
		if i == len(r.sum.samples) {
			r.sum.samples, r.values = append(r.sum.samples, sample{stack: s.stack, labels: s.labels}), append(r.values, s.values...)
			r.size += 2*len(r.t.stacks.at(s.stack)) + 8*len(s.values) + 24*len(s.labels)
			continue
		}
		for column, v := range s.values {
			r.values[i*p.columns+column] += v
		}
	}
}

// place returns the index of a sample in the sum, which for a new one is the next.
func (r *RollUp) place(s sample) uint32 {
	next := uint32(len(r.sum.samples))
	if len(s.labels) == 0 {
		return r.plain.indexOr(s.stack, next)
	}
	key := uint64(r.labelSet(s))<<32 | uint64(s.stack)
	if i, ok := r.labelled[key]; ok {
		return i
	}
	r.labelled[key] = next
	return next
}

func (r *RollUp) labelSet(s sample) uint32 {
	var key wire.Buffer
	for _, l := range s.labels {
		key.Uint(uint64(l.Key))
		key.Uint(uint64(l.Str))
		key.Uint(uint64(l.Unit))
		key.Int(l.Num)
	}
	id, ok := r.labelSets[string(key)]
	if !ok {
		id = uint32(len(r.labelSets) + 1)
		r.labelSets[string(key)] = id
	}
	return id
}

// Size estimates the bytes that the sum's samples take in pprof's format.
func (r *RollUp) Size() int { return r.size }

// Finish returns the sum. Nothing may be added afterwards.
func (r *RollUp) Finish() *Body {
	r.t.spare, r.plain = append(r.t.spare, r.plain), nil
	for i := range r.sum.samples {
		r.sum.samples[i].values = r.values[i*r.sum.columns:][:r.sum.columns]
	}
	return &r.sum
}

// Thin leaves a CPU profile about most samples. Each stands for the light ones just before it in the flame
// graph, which together have less than one part in most of the time. So no frame gains or loses more than that.
func (t *Table) Thin(p *Body, most int) {
	if len(p.samples) <= most || p.columns == 0 {
		return
	}
	order, least := t.byPath(p), p.cpuNanos()/int64(most)
	kept := make([]sample, 0, most+1)
	for i, s := range order {
		if s.values[p.columns-1] >= least || i == len(order)-1 {
			kept = append(kept, *s.sample)
			continue
		}
		for column, v := range s.values {
			order[i+1].values[column] += v
		}
	}
	p.samples = kept
}
