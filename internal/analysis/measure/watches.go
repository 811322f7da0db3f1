package measure

import "github.com/churnctl/churnctl/internal/extract/stacks"

// Watches follows how many watches the process has open. Each has a goroutine.
func (p *Process) Watches() Series { return p.goroutinesIn(p.code.Listens) }

// Handlers follows how many handlers its shared informers have.
func (p *Process) Handlers() Series { return p.goroutinesIn(p.code.Handles) }

func (p *Process) goroutinesIn(is func(stacks.ID) bool) (counts Series) {
	for _, profile := range p.Goroutines {
		r := Reading{At: profile.At}
		for _, s := range profile.V.Samples {
			if is(s.Stack) {
				r.Value += float64(s.Value)
			}
		}
		counts = append(counts, r)
	}
	return counts
}
