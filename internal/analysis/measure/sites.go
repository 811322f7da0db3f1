package measure

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Site is a line that makes requests, with how often each signal saw it.
type Site struct {
	code.Site
	// Calls counts traced requests, Snapshots goroutines caught in one, and Nanos CPU spent in one.
	Calls, Snapshots int
	Nanos            int64
}

// findSites lists them in the order of trust in their signals: traces, goroutine profiles, CPU stacks.
func (p *Process) findSites() {
	x := p.code
	var all []*Site
	type line struct {
		stack stacks.ID
		verb  code.Verb
	}
	byLine := map[line]*Site{}
	note := func(id stacks.ID, count func(*Site)) {
		site, ok := x.SiteOf(id)
		if !ok {
			return
		}
		key := line{site.Stack, site.Verb}
		if byLine[key] == nil {
			site.Part = p.PartOf(id)
			byLine[key] = &Site{Site: site}
			all = append(all, byLine[key])
		}
		count(byLine[key])
	}
	for _, t := range p.Traces {
		for _, call := range t.V.GetCalls() {
			note(t.V.IDs[call.GetStack()], func(s *Site) { s.Calls++ })
		}
	}
	for _, profile := range p.Goroutines {
		for _, sample := range profile.V.Samples {
			note(sample.Stack, func(s *Site) { s.Snapshots += int(sample.Value) })
		}
	}
	for _, sample := range p.Split.Samples {
		if sample.Part.Kind != code.Cut {
			note(sample.Stack, func(s *Site) { s.Nanos += sample.Nanos })
		}
	}
	// A stack that lost its root is the tail of another site's, not one of its own.
	all = slices.DeleteFunc(all, func(s *Site) bool {
		return s.Calls+s.Snapshots == 0 && slices.ContainsFunc(all, func(o *Site) bool { return isTail(x, s.Stack, o.Stack) })
	})
	slices.SortFunc(all, func(a, b *Site) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(b.Snapshots, a.Snapshots), cmp.Compare(b.Nanos, a.Nanos),
			x.Compare(a.Stack, b.Stack), cmp.Compare(a.Verb, b.Verb))
	})
	p.Sites = all
}

func isTail(x *code.Index, tail, whole stacks.ID) bool {
	for tail != 0 && whole != 0 {
		var a, b stacks.FrameID
		tail, a = x.Pop(tail)
		whole, b = x.Pop(whole)
		if a != b {
			return false
		}
	}
	return whole != 0
}

// Is reports whether a traced stack is this site's.
func (s *Site) Is(x *code.Index, id stacks.ID) bool {
	site, _ := x.SiteOf(id)
	return site.Stack == s.Stack && site.Verb == s.Verb
}

// UpdateSites returns the sites that update or patch.
func (p *Process) UpdateSites() []*Site {
	return p.sitesWhere(func(s *Site) bool { return s.Writes() && slices.Contains(Updates, s.Verb) })
}

func (p *Process) sitesWhere(is func(*Site) bool) []*Site {
	return slices.DeleteFunc(slices.Clone(p.Sites), func(s *Site) bool { return !is(s) })
}

// Calls reports whether a part is seen to make requests of the API server.
func (p *Process) Calls(part code.Part) bool {
	return slices.ContainsFunc(p.Sites, func(s *Site) bool { return s.Part == part && !s.External })
}

// Writing returns the share of the goroutine profiles that catch a write, as most do behind a client's rate limiter.
func (p *Process) Writing() float64 {
	return p.shareOfSnapshots(func(id stacks.ID) bool {
		site, ok := p.code.SiteOf(id)
		return ok && site.Writes()
	})
}
