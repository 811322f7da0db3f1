package process

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// fewSnapshots is the least number of goroutine profiles that tell a state from an accident.
const fewSnapshots = 5

// StarvedCores is the least that a goroutine which never blocks gets on a crowded node.
const StarvedCores = 0.04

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
	return ready >= fewSnapshots && 10*ready >= 7*len(p.Goroutines) && p.Cores*p.Split.Share(part) >= StarvedCores
}

// Presence returns the share of the goroutine profiles that hold a part, or zero if they are too few to tell.
func (p *Process) Presence(x *code.Index, part code.Part) float64 {
	if len(p.Goroutines) < fewSnapshots {
		return 0
	}
	return float64(p.holding(x, part)) / float64(len(p.Goroutines))
}

// AlwaysThere reports whether no goroutine profile lacks a part.
func (p *Process) AlwaysThere(x *code.Index, part code.Part) bool {
	return p.holding(x, part) == len(p.Goroutines)
}

func (p *Process) holding(x *code.Index, part code.Part) (profiles int) {
	for _, profile := range p.Goroutines {
		if slices.ContainsFunc(profile.V.Samples, func(s stacks.Sample) bool { return x.PartOf(s.Stack) == part }) {
			profiles++
		}
	}
	return profiles
}
