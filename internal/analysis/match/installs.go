package match

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/timing"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// fewInstalls is how many installs are all worth a search for their clock's offset.
const fewInstalls = 4

// Matched is a flow with its writer.
type Matched struct {
	*changes.Flow
	Result
}

// Find returns a flow with its writer. Two installs of one operator are two writers, though they
// share a manager's name, so the flow may come back in parts.
func (m *Matcher) Find(h *changes.History, f *changes.Flow) []Matched {
	installs := m.installsBehind(f)
	if len(installs) == 0 {
		return m.findLoneInstall(h, f)
	}
	parts := changes.Group(h, f.Streams, func(s *changes.Stream) string { return s.Object.Namespace })
	if len(parts) == 1 {
		parts = changes.Group(h, f.Streams, func(s *changes.Stream) *changes.Object { return s.Object.Root() })
	}
	writers := m.assign(parts, installs)
	if len(slices.Concat(writers...)) == 0 {
		return []Matched{{f, m.among(f, slices.DeleteFunc(slices.Clone(m.Processes), func(p *measure.Process) bool {
			return slices.ContainsFunc(installs, func(install *measure.Process) bool { return p.Program() == install.Program() })
		}))}}
	}

	var found []Matched
	for _, p := range append(slices.Clone(installs), nil) {
		var streams []*changes.Stream
		var candidates []*measure.Process
		for i, part := range parts {
			if sole := len(writers[i]) == 1; sole && writers[i][0] == p || !sole && p == nil {
				streams, candidates = append(streams, part.Streams...), append(candidates, writers[i]...)
			}
		}
		if len(streams) == 0 {
			continue
		}
		own := Matched{Flow: h.Flow(streams)}
		if p != nil {
			own.Result = m.among(own.Flow, m.replicasOf(p))
		} else {
			own.Result = m.undivided(own.Flow, slices.DeleteFunc(slices.Clone(installs), func(p *measure.Process) bool {
				return !slices.Contains(candidates, p)
			}))
		}
		found = append(found, own)
	}
	return found
}

// findLoneInstall matches a flow when no program has several captured installs. It may have others
// that were not captured, so a pod that cannot be writing all of the flow is tried on its own namespace.
func (m *Matcher) findLoneInstall(h *changes.History, f *changes.Flow) []Matched {
	whole := []Matched{{f, m.among(f, m.Processes)}}
	if whole[0].Writer != nil {
		return whole
	}
	parts := changes.Group(h, f.Streams, func(s *changes.Stream) string { return s.Object.Namespace })
	if len(parts) == 1 {
		return whole
	}
	var found []Matched
	var elsewhere []*changes.Stream
	others := slices.Clone(m.Processes)
	for _, part := range parts {
		local := slices.DeleteFunc(slices.Clone(m.Processes), func(p *measure.Process) bool {
			return p.Target.GetNamespace() != part.Members[0].Namespace
		})
		if r := m.among(part, local); r.Writer != nil && r.Writer.Firm() {
			found, others = append(found, Matched{part, r}), slices.DeleteFunc(others, r.Writes)
		} else {
			elsewhere = append(elsewhere, part.Streams...)
		}
	}
	if len(found) == 0 {
		return whole
	}
	if len(elsewhere) > 0 {
		rest := h.Flow(elsewhere)
		found = append(found, Matched{rest, m.among(rest, others)})
	}
	return found
}

// undivided returns the writers of a flow that nothing divides among some installs. If its field goes
// back and forth, those that are seen to write it share the objects, and fight over them.
func (m *Matcher) undivided(f *changes.Flow, installs []*measure.Process) Result {
	var seen []*Writer
	for _, p := range installs {
		if w, _ := m.bestSide(f, p); w != nil && (w.Site != nil || w.Witnesses&measure.AuditLog != 0 || Sent(p, w.Side).Known()) {
			seen = append(seen, w)
		}
	}
	if !f.TakesTurnsWithItself() || len(seen) < 2 {
		return Result{Candidates: installs}
	}
	return Result{Writer: seen[0], CoWriters: seen[1:]}
}

// installsBehind returns the busiest replica of each install of the programs that may write a flow, if they have several.
func (m *Matcher) installsBehind(f *changes.Flow) []*measure.Process {
	byProgram := map[string][]*measure.Process{}
	for _, p := range m.Processes {
		installs := byProgram[p.Program()]
		i := slices.IndexFunc(installs, func(o *measure.Process) bool { return o.Pod.Workload == p.Pod.Workload })
		if i < 0 {
			byProgram[p.Program()] = append(installs, p)
		} else if p.Cores.Min > installs[i].Cores.Min {
			installs[i] = p
		}
	}
	var best []*measure.Process
	most := -telling
	for _, p := range m.Processes {
		installs := byProgram[p.Program()]
		if len(installs) < 2 || installs[0] != p {
			continue
		}
		// The counters of one install cannot account for the writes of all, so only what the program is counts.
		for _, side := range f.Sides() {
			w := &Writer{Process: p, Side: side}
			w.weighName(f)
			if w.weighConcern(m, f); w.points > most {
				best, most = nil, w.points
			}
			if w.points == most && most > -telling && !slices.Contains(best, p) {
				best = append(best, installs...)
			}
		}
	}
	return best
}

// AreInstalls reports whether two processes are the same operator in different workloads.
func AreInstalls(a, b *measure.Process) bool {
	return a.Pod.Workload != b.Pod.Workload && a.Program() == b.Program()
}

func (m *Matcher) replicasOf(p *measure.Process) []*measure.Process {
	return slices.DeleteFunc(slices.Clone(m.Processes), func(o *measure.Process) bool { return o.Pod.Workload != p.Pod.Workload })
}

// assign returns, for each part, the installs that may write it.
func (m *Matcher) assign(parts []*changes.Flow, installs []*measure.Process) [][]*measure.Process {
	writers, taken := make([][]*measure.Process, len(parts)), map[*measure.Process]bool{}
	for i, part := range parts {
		r := m.among(part, m.shortlist(part, installs))
		if writers[i] = nearest(part, r.Candidates); r.Writer != nil {
			writers[i] = []*measure.Process{r.Writer.Process}
		}
		if len(writers[i]) == 1 {
			taken[writers[i][0]] = true
		}
	}
	// An install that is busy enough, and has nothing else to be busy with, is the one that is left.
	for i := range writers {
		if left := slices.DeleteFunc(slices.Clone(writers[i]), func(p *measure.Process) bool { return taken[p] }); len(left) == 1 {
			writers[i] = left
		}
	}
	return writers
}

// shortlist keeps the installs that something singles out, if any. Weighing all would grow with their square.
func (m *Matcher) shortlist(f *changes.Flow, installs []*measure.Process) []*measure.Process {
	audited, near := m.Audit.WritesTo(f.Members[0].Key), nearest(f, installs)
	many := len(installs) > fewInstalls
	for _, points := range []func(*measure.Process) bool{
		func(p *measure.Process) bool {
			return slices.ContainsFunc(audited, func(r *measure.Requests) bool { return r.IsBy(p) })
		},
		func(p *measure.Process) bool { return LogNames(p, f) > 0 },
		// The nearest are tried first, which mostly saves trying all.
		func(p *measure.Process) bool { return many && slices.Contains(near, p) && m.correlatedByClock(f, p) },
		func(p *measure.Process) bool { return many && len(near) < len(installs) && m.correlatedByClock(f, p) },
	} {
		isRuledOut := func(p *measure.Process) bool { return !points(p) || !CanKeepUp(p, f, f.Sides()[0]) }
		if listed := slices.DeleteFunc(slices.Clone(installs), isRuledOut); len(listed) > 0 {
			installs = listed
			break
		}
	}
	if len(installs) > fewInstalls {
		return nearest(f, installs)
	}
	return installs
}

// correlatedByClock reports whether some call lines up with a flow, with no search for an offset.
func (m *Matcher) correlatedByClock(f *changes.Flow, p *measure.Process) bool {
	side := f.Sides()[0]
	events := side.Times()
	return slices.ContainsFunc(p.Traces, func(t capture.Timed[*capture.Trace]) bool {
		return slices.ContainsFunc(p.Sites, func(site *measure.Site) bool {
			if site.Calls == 0 || !canWrite(site, side) {
				return false
			}
			marks := marksOf(t, callMarks(m.Code, t.V, site, (*churnv1.Trace_Call).GetEndOffsetNano))
			return marks.HasClock && timing.At(marks, events, marks.Agreed).Score >= correlated
		})
	})
}

// nearest keeps the installs whose namespace shares most words with the flow's, as a tenant's own install does.
func nearest(f *changes.Flow, installs []*measure.Process) (kept []*measure.Process) {
	words, most := measure.Words(f.Members[0].Namespace), 0
	for _, p := range installs {
		own := measure.Words(p.Target.GetNamespace())
		shared := len(slices.DeleteFunc(own, func(w string) bool { return !slices.Contains(words, w) }))
		if p.Target.GetNamespace() == f.Members[0].Namespace {
			shared++
		}
		if shared > most {
			kept, most = nil, shared
		}
		if shared == most {
			kept = append(kept, p)
		}
	}
	return kept
}
