package changes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// Flow is streams of one kind, field and writers. A loop can be spread so thin over many objects
// that it only shows in their sum.
type Flow struct {
	// Tally includes the changes that the members count for in a sample.
	summary.Tally
	Pattern Pattern
	Role    convention.Role
	Streams []*Stream
	// Members come busiest first.
	Members []Member
	// Fields are general paths, the one that defines the flow first.
	Fields []string

	history *History
	steps   []Step
	sides   []Side
}

// Member is an object in a flow.
type Member struct {
	*Object
	Changes int
}

// Weighted returns the member's changes with those that it counts for in a sample.
func (m Member) Weighted() int { return m.weigh(m.Changes) }

// Group gathers like streams into flows, the busiest first. Those for which apart differs stay apart.
func Group[K comparable](h *History, streams []*Stream, apart func(*Stream) K) []*Flow {
	type key struct {
		pattern                    Pattern
		role                       convention.Role
		renamed                    bool
		kind, owner, path, writers string
		apart                      K
	}
	var groups [][]*Stream
	index := map[key]int{}
	for _, s := range streams {
		k := key{
			s.Pattern, s.Role, s.Renamed, s.Object.Kind, s.Object.OwnerKind(), General(s.Path),
			strings.Join(named(s.Writers), "\x00"), apart(s),
		}
		i, ok := index[k]
		if !ok {
			i, index[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], s)
	}
	flows := make([]*Flow, len(groups))
	for i, group := range groups {
		flows[i] = h.Flow(group)
	}
	slices.SortStableFunc(flows, func(a, b *Flow) int { return cmp.Compare(b.Count, a.Count) })
	return flows
}

// Flow makes one flow of like streams.
func (h *History) Flow(streams []*Stream) *Flow {
	f := &Flow{Pattern: streams[0].Pattern, Role: streams[0].Role, Streams: streams, history: h}
	counts := map[*Object]int{}
	for _, s := range streams {
		f.Tally = f.Plus(summary.Tally{Count: s.Weighted(), First: s.First, Last: s.Last})
		counts[s.Object] += s.Count
	}
	for o, n := range counts {
		f.Members = append(f.Members, Member{o, n})
	}
	slices.SortFunc(f.Members, func(a, b Member) int { return cmp.Or(cmp.Compare(b.Changes, a.Changes), a.Compare(b.Key)) })
	f.Fields = f.fields()
	return f
}

func (f *Flow) fields() []string {
	var fields []string
	switch lead := f.Streams[0]; {
	case lead.Object.Kind == "Lease" && lead.Role == convention.Heartbeat:
		return []string{"spec.renewTime"} // A watch rarely looks inside a Lease.
	case f.Pattern == Runaway:
		return nil
	case lead.Path != "":
		fields = []string{General(lead.Path)}
	}
	// Riders are the fields that move along with the one that defines the flow.
	exact, riders := map[string]int{}, map[string]int{}
	for _, s := range f.Streams {
		for _, w := range s.writes {
			for _, path := range w.Paths() {
				exact[path] += s.Object.weigh(w.Count)
			}
		}
	}
	for path, n := range exact {
		riders[General(path)] += n
	}
	for _, path := range Commonest(riders) {
		regular := float64(riders[path]) >= threshold.Party*float64(f.Count-f.NotCompared())
		if f.Pattern == Recreate {
			regular = !convention.IsLifecycle(path)
		}
		if regular && !slices.Contains(fields, path) {
			fields = append(fields, path)
		}
	}
	return fields
}

// Kind returns the kind of the flow's objects.
func (f *Flow) Kind() string { return f.Members[0].Kind }

// InStatus reports whether the defining field lies in the status.
func (f *Flow) InStatus() bool { return f.Streams[0].InStatus() }

// InContent reports whether more than status, labels or annotations moves.
func (f *Flow) InContent() bool { return f.Streams[0].InContent() }

// BringsContent reports whether each change gives the object a spec or data that it has not had.
func (f *Flow) BringsContent() bool { return f.Pattern == Drift && f.InContent() }

// Renamed reports whether a Recreate gives each life a fresh name.
func (f *Flow) Renamed() bool { return f.Streams[0].Renamed }

// Timed reports whether the changes have the times of their arrival.
func (f *Flow) Timed() bool { return f.Members[0].Timed }

// Managers returns the known field managers that define the flow, in order.
func (f *Flow) Managers() []string { return named(f.Streams[0].Writers) }

// NotCompared counts the changes whose fields are unknown.
func (f *Flow) NotCompared() (n int) {
	for _, s := range f.Streams {
		n += s.Object.weigh(s.NotCompared)
	}
	return n
}

// Unlisted counts the objects that a sample leaves out, and the members count for.
func (f *Flow) Unlisted() (n int) {
	for _, m := range f.Members {
		n += m.Others.Objects
	}
	return n
}

// Size counts the flow's objects, the unlisted ones too.
func (f *Flow) Size() int { return len(f.Members) + f.Unlisted() }

// IsPartial reports whether the summary lists only some of the flow's single changes.
func (f *Flow) IsPartial() bool {
	return slices.ContainsFunc(f.Members, func(m Member) bool { return m.IsPartial() })
}

// Objects returns the members' objects.
func (f *Flow) Objects() []*Object {
	objects := make([]*Object, len(f.Members))
	for i, m := range f.Members {
		objects[i] = m.Object
	}
	return objects
}

// IsRelatedTo reports whether most of the flow's objects share a top owner with those of some others.
func (f *Flow) IsRelatedTo(others ...*Flow) bool {
	roots := map[*Object]bool{}
	for _, other := range others {
		for _, m := range other.Members {
			roots[m.Root()] = true
		}
	}
	related := 0
	for _, m := range f.Members {
		if roots[m.Root()] {
			related++
		}
	}
	return 2*related >= len(f.Members)
}

// TakesTurnsWithItself reports whether a field goes back and forth under one manager's name.
func (f *Flow) TakesTurnsWithItself() bool {
	return f.Pattern == Flip || f.Pattern == Fight && len(f.Writers()) < 2
}

// OnlyRises reports whether the flow's field is a number that has gone up with every change.
func (f *Flow) OnlyRises() bool {
	s := f.Streams[0]
	field := s.Object.Fields[s.Path]
	return f.Pattern == Drift && field != nil && field.Rises == field.Changes
}
