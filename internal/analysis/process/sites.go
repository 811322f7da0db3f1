package process

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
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

// sites returns them in the order of trust in their signals: traces, goroutine profiles, CPU stacks.
func sites(x *code.Index, p *capture.Process, cpu CPU) []*Site {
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
	for _, sample := range cpu.Samples {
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
	return all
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

// Updates returns the sites that update or patch.
func (p *Process) Updates() []*Site {
	return slices.DeleteFunc(slices.Clone(p.Sites), func(s *Site) bool { return s.Verb != code.Put && s.Verb != code.Patch })
}

// Calls reports whether a part is seen to make requests.
func (p *Process) Calls(part code.Part) bool {
	return slices.ContainsFunc(p.Sites, func(s *Site) bool { return s.Part == part })
}
