package codec

import (
	"bytes"
	"math"
	"slices"

	"github.com/churnctl/churnctl/storage/internal/symbols"
)

const (
	// A sum is cut at a size that gzip brings well below gRPC's limit.
	fullSumBytes = 12 << 20
	// maxSums bounds those that are open at once. They differ in source, image or mappings.
	maxSums = 8

	// CPU use is steady while it is within a share of the sum's mean, or within sampling noise of it.
	steadyShare = 0.5
	noiseCores  = 0.05
)

// merger adds up one stream's CPU profiles, and passes each sum that is complete to done.
type merger struct {
	// No sum crosses a multiple of length or, with steadyOnly, a change in the use of CPU.
	length     int64
	steadyOnly bool
	done       func(*sum) error

	period int64
	open   []*sum
}

// sum is count profiles. Its entry has their span and their earliest time.
type sum struct {
	Entry
	samples *symbols.RollUp
	count   uint32
}

// merge adds an entry that stands for count profiles.
func (m *merger) merge(t *symbols.Table, e Entry, count uint32) error {
	if period := e.Start / m.length; period != m.period || len(m.open) > maxSums {
		m.period = period
		if err := m.flush(); err != nil {
			return err
		}
	}
	body, err := t.Parse(e.Profile, e.Start)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(m.open, func(s *sum) bool { return bytes.Equal(s.Record, e.Record) && s.samples.Takes(body) })
	if i >= 0 && m.steadyOnly && !steady(m.open[i].samples.Cores(), body.Cores()) {
		if err := m.flush(); err != nil {
			return err
		}
		i = -1
	}
	if i < 0 {
		m.open = append(m.open, &sum{e, t.NewRollUp(body), count})
		return nil
	}
	s := m.open[i]
	s.samples.Add(body)
	s.Span, s.time, s.count = s.Union(e.Span), min(s.time, e.time), s.count+count
	if s.samples.Size() >= fullSumBytes {
		return m.flush()
	}
	return nil
}

func steady(meanCores, cores float64) bool {
	return math.Abs(cores-meanCores) <= max(steadyShare*meanCores, noiseCores)
}

func (m *merger) flush() error {
	list := m.open
	m.open = nil
	for _, s := range list {
		if err := m.done(s); err != nil {
			return err
		}
	}
	return nil
}
