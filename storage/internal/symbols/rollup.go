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
	// index finds a sample by its stack and, in the upper half, its set of labels.
	index     map[uint64]int32
	labelSets map[string]uint32
	size      int
	cpuNanos  int64
}

// NewRollUp returns the sum of one body.
func (t *Table) NewRollUp(first *Body) *RollUp {
	r := &RollUp{
		t: t, index: map[uint64]int32{}, labelSets: map[string]uint32{},
		sum: Body{time: first.time, header: bytes.Clone(first.header), columns: first.columns},
	}
	r.Add(first)
	return r
}

// Header returns bytes that are equal in bodies that can be added up.
func (p *Body) Header() []byte { return p.header }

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

// Add adds a body that has the same header. The sum starts with its earliest
// body, and lasts as long as all of them together.
func (r *RollUp) Add(p *Body) {
	r.sum.time = min(r.sum.time, p.time)
	r.sum.duration += p.duration
	r.cpuNanos += p.cpuNanos()
	for _, s := range p.samples {
		key := uint64(r.labelSet(s))<<32 | uint64(s.stack)
		i, ok := r.index[key]
		if !ok {
			r.index[key] = int32(len(r.sum.samples))
			s.values = append([]int64(nil), s.values...)
			r.sum.samples = append(r.sum.samples, s)
			r.size += 2*len(r.t.stacks.at(s.stack)) + 8*len(s.values) + 24*len(s.labels)
			continue
		}
		for column, v := range s.values {
			r.sum.samples[i].values[column] += v
		}
	}
}

func (r *RollUp) labelSet(s sample) uint32 {
	if len(s.labels) == 0 {
		return 0
	}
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

// Sum returns the sum, for Expand.
func (r *RollUp) Sum() *Body { return &r.sum }
