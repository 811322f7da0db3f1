package process

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/stacks"
)

// NeverBlocks reports whether nearly every goroutine profile finds a part
// running or ready to. That holds however little CPU a crowded node gives it.
func (p *Process) NeverBlocks(x *code.Index, part code.Part) bool {
	ready := 0
	for _, profile := range p.Goroutines {
		// A dump made from text does not show who is parked.
		tells := slices.ContainsFunc(profile.V.Samples, func(s stacks.Sample) bool { return x.Blocks(s.Stack) })
		if tells && slices.ContainsFunc(profile.V.Samples, func(s stacks.Sample) bool { return x.PartOf(s.Stack) == part && !x.Blocks(s.Stack) }) {
			ready++
		}
	}
	return ready >= 5 && 10*ready >= 7*len(p.Goroutines) && p.Cores*p.Split.Share(part) >= 0.04
}

// AlwaysThere reports whether no goroutine profile lacks a part.
func (p *Process) AlwaysThere(x *code.Index, part code.Part) bool {
	for _, profile := range p.Goroutines {
		there := false
		for _, s := range profile.V.Samples {
			there = there || x.PartOf(s.Stack) == part
		}
		if !there {
			return false
		}
	}
	return true
}
