package changes

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Fed says how far the news upstream accounts for a stream that repeats.
type Fed int

const (
	// Unfed streams have far more changes than the news explains.
	Unfed Fed = iota
	// PartlyFed streams have more, but not so many more that a loop is the only explanation.
	PartlyFed
	// FullyFed streams answer the news.
	FullyFed
)

// link finds what each stream may answer. Specs go down the owner references, and statuses come up.
func (h *History) link() {
	for _, s := range h.Streams {
		o := s.Object
		if o.IsBookkeeping() {
			continue
		}
		for _, owner := range o.Lineage()[1:] {
			s.follow(owner.Streams, (*Stream).isInput)
		}
		if s.Path == "" {
			continue
		}
		sumsUp := s.sumsUp()
		s.follow(o.Streams, func(u *Stream) bool {
			// Somebody's note on an object, such as its revision, rather follows from an edit than asks for one.
			editedByOthers := u.InContent() && (u.Path == "" || !shareWriter(u, s))
			return u.isInput() && (sumsUp || editedByOthers && s.Pattern != Fight)
		})
		for _, child := range o.children {
			if sumsUp && !child.IsBookkeeping() {
				s.follow(child.Streams, func(*Stream) bool { return true })
			}
		}
	}
	for _, s := range h.Streams {
		s.judge()
	}
}

func (s *Stream) follow(streams []*Stream, may func(*Stream) bool) {
	for _, u := range streams {
		if u != s && may(u) {
			s.Upstream = append(s.Upstream, u)
		}
	}
}

// sumsUp reports whether the field may only tell what happens to the object and its children.
func (s *Stream) sumsUp() bool {
	return s.Path != "" && (s.InStatus() || s.Role == convention.Derived && !s.InContent())
}

// isInput reports whether the changes give the object's controller something to do.
func (s *Stream) isInput() bool {
	return !s.InStatus() && (s.Role == convention.Ordinary || s.Role == convention.Derived && s.InContent())
}

func shareWriter(a, b *Stream) bool {
	return slices.ContainsFunc(a.Writers, func(w string) bool { return w != "" && slices.Contains(b.Writers, w) })
}

// judge sets Fed. In a ring of streams, none feeds the others.
func (s *Stream) judge() {
	if s.judged {
		return
	}
	s.judged = true
	// Two managers that take turns on a spec field are fighting, whatever starts each round.
	if !s.Repeats() || s.Pattern == Fight && s.InContent() && len(named(s.Writers)) > 1 {
		return
	}
	causes := 0
	if s.sumsUp() {
		causes = s.Object.Others.ChildChanges
	}
	for _, u := range s.Upstream {
		if u.judge(); u.bringsNewsTo(s) {
			causes += u.Count
		}
	}
	changes, allowed := s.Count, threshold.WritesPerChange*causes
	if s.Pattern == Recreate {
		// One edit of the owner explains one re-creation.
		created, _ := s.Object.tally(churnv1.Change_TYPE_ADDED)
		changes, allowed = created.Count, causes+1
	}
	switch {
	case causes == 0 || changes >= 2*allowed:
		s.Fed = Unfed
	case changes > allowed:
		s.Fed = PartlyFed
	default:
		s.Fed = FullyFed
	}
}

// bringsNewsTo reports whether a stream's changes are a reason for another's. A writer's own
// repeated write is no news to it, unless that in turn answers news.
func (s *Stream) bringsNewsTo(follower *Stream) bool {
	switch {
	case s.Role == convention.Heartbeat:
		return false
	case !s.Repeats() || s.Fed != Unfed:
		return true
	}
	return s.Pattern >= Drift && !shareWriter(s, follower)
}
