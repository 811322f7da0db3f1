package defect

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

func (s *search) fieldFight() []suspect {
	if len(s.object.Writers) > 1 {
		return s.searchAssignments(s.losses)
	}
	if suspects := s.searchAssignments(s.flips); len(suspects) > 0 {
		return suspects
	}
	// A map of two entries has just two orders, which look like two desired values.
	return s.searchFields(func(subject flow.Subject, writes []flow.Point) []suspect {
		return s.disorders(s.sent(subject, writes...), s.field())
	})
}

// searchAssignments runs a search among the assignments to each field in turn, until one has suspects.
func (s *search) searchAssignments(find func(flow.Subject, []*flow.Node) []suspect) []suspect {
	for _, writes := range s.handovers() {
		for _, subject := range s.subjects() {
			nodes := slices.DeleteFunc(s.sent(subject, writes...), func(n *flow.Node) bool {
				return n.Role == flow.Assigned && (isGuess(n) || !entersField(n, subject.Field) && !setsField(n, subject.Field) || s.isOtherObject(n, subject))
			})
			if suspects := find(subject, nodes); len(suspects) > 0 {
				return suspects
			}
			// The write has been followed back to its object, and what the callers hand over would only tell less.
			if len(readsOf(nodes, subject.Field)) > 0 {
				return nil
			}
		}
	}
	return nil
}

// entersField reports whether an assignment is to an object's field, or to a part of the object around that field.
func entersField(n *flow.Node, field flow.Path) bool {
	if n.Role != flow.Assigned || len(n.Path) > len(field) {
		return false
	}
	outer := n.Next.Path
	return len(outer) >= len(field) && outer[len(outer)-len(field):].Is(field)
}

// setsField reports whether an assignment is to the very field, wherever the struct or map that holds it is built.
func setsField(n *flow.Node, field flow.Path) bool {
	if n.Role != flow.Assigned || len(n.Path) > 0 || len(n.Next.Path) == 0 || len(field) == 0 {
		return false
	}
	// Once the trail has left the field, as for the spec that it is copied from, a field of the same name is another.
	for m := range n.Next.Onward() {
		if len(m.Path) == 0 {
			return false
		}
	}
	return true
}

// losses returns where the operator loses the value that another writer has set.
func (s *search) losses(subject flow.Subject, nodes []*flow.Node) []suspect {
	var overwrites, sets, gaps []suspect
	for _, n := range nodes {
		if n.Role != flow.Assigned {
			continue
		}
		if s.carriesLive(n, subject) {
			gaps = append(gaps, s.gapsIn(n, subject)...)
			continue
		}
		found, code := suspect{at: n.Point(), trail: n}, s.quote(n.Instr)
		switch onLive := entersField(n, subject.Field) && s.isOnLive(n, subject); {
		case onLive && len(n.Path) > 0 && replacesWhole(n):
			found.reason = fmt.Sprintf("%s is replaced as a whole in the live object, and the other writer's %s is lost with it.", code, s.field())
			found.fix = fmt.Sprintf("Set only the fields that the operator owns, or copy the live %s over before %s is replaced.", s.field(), code)
			overwrites = append(overwrites, found)
		case setsField(n, subject.Field):
			found.reason = fmt.Sprintf("%s sets %s, whatever the other writer has put there.", code, s.field())
			found.fix = fmt.Sprintf("Set %s only when the object is created, or keep the live value, unless the other writer is wrong to set it.", code)
			if onLive {
				overwrites = append(overwrites, found)
			} else {
				sets = append(sets, found)
			}
		}
	}
	if len(overwrites) > 0 {
		return append(overwrites, sets...)
	}
	// Two rival values are the assignment's doing. A value that comes and goes, or a list, is lost for want of a merge.
	if c := s.finding.Change; c != nil && c.Before != "" && c.After != "" && !strings.HasPrefix(c.After, "[") {
		return slices.Concat(sets, s.merges(subject, nodes), gaps)
	}
	return slices.Concat(s.merges(subject, nodes), sets, gaps)
}

// gapsIn returns where a function that merges the live value into the field returns nil instead, whatever that value is.
func (s *search) gapsIn(n *flow.Node, subject flow.Subject) (suspects []suspect) {
	call, ok := n.Stored[0].(*ssa.Call)
	if !ok || !entersField(n, subject.Field) {
		return nil
	}
	for _, fn := range s.graph.Callees(call, n.Frame) {
		for r := range flow.All[*ssa.Return](fn) {
			at := flow.Point{Instr: r, Frame: s.graph.Enter(n.Frame, call, fn)}
			asksLive := func(m *flow.Node) bool {
				return isRead(m) && kindRead(m) == subject.Kind && objectPath(m).Overlaps(subject.Field)
			}
			if none, fixed := r.Results[0].(*ssa.Const); fixed && none.IsNil() && !slices.ContainsFunc(s.inputs(at, flow.Guards(r.Block())...), asksLive) {
				suspects = append(suspects, suspect{
					at: at, trail: n,
					reason: fmt.Sprintf("`%s` carries the live %s over, but not on this way out, which drops what the other writer has set.", fn.Name(), s.field()),
					fix:    fmt.Sprintf("Have `%s` return the live value here, in place of nil.", fn.Name()),
				})
			}
		}
	}
	return suspects
}

// replacesWhole tells an assignment from a merge into a map, which loses nothing.
func replacesWhole(n *flow.Node) bool {
	_, stores := n.Instr.(*ssa.Store)
	return stores || flow.CalleeOf(n.Instr).Starts("Set") || flow.CalleeOf(n.Instr).Is("DeepCopyInto")
}

// carriesLive reports whether an assignment hands on the live value of the field.
func (s *search) carriesLive(n *flow.Node, subject flow.Subject) bool {
	return len(s.carried(n, subject)) > 0
}

// carried returns the reads whose value of the field an assignment hands on.
func (s *search) carried(n *flow.Node, subject flow.Subject) []ssa.Instruction {
	var starts []*flow.Node
	for _, v := range n.Stored {
		starts = append(starts, flow.Start(v, n.Path, n.Point()))
	}
	return readsOf(s.graph.Trace(subject, starts...), subject.Field)
}

func readsOf(nodes []*flow.Node, field flow.Path) (reads []ssa.Instruction) {
	for _, n := range nodes {
		if isRead(n) && len(n.Path) > 0 && objectPath(n).Is(field) {
			reads = append(reads, n.Instr)
		}
	}
	return reads
}

// isOnLive reports whether an assignment changes an object that was read from the API.
func (s *search) isOnLive(n *flow.Node, subject flow.Subject) bool {
	for m := range n.Next.Onward() {
		if m.Role == flow.Assigned {
			return false
		}
		// CreateOrUpdate reads the object, and then runs a closure on it.
		if m.Next == nil && flow.RequestOf(m.Use).Verb == "Mutate" {
			return slices.ContainsFunc(slices.Collect(n.Point().Outward()), func(p flow.Point) bool {
				_, isClosure := p.Instr.(*ssa.MakeClosure)
				return isClosure
			})
		}
	}
	return slices.ContainsFunc(s.sibling(n.Next, len(subject.Field), flow.Path{flow.Identity}), isRead)
}

// merges returns where a desired object is given the live one's resourceVersion, and not its value of the field.
func (s *search) merges(subject flow.Subject, nodes []*flow.Node) (suspects []suspect) {
	version := flow.Subject{Kind: subject.Kind, Field: flow.ParsePath("resourceVersion")}
	kept := readsOf(nodes, subject.Field)
	for _, n := range s.sent(version, s.requests(func(r flow.Request) bool { return r.Verb == "Update" })...) {
		if entersField(n, version.Field) && slices.ContainsFunc(s.carried(n, version), func(read ssa.Instruction) bool { return !slices.Contains(kept, read) }) {
			suspects = append(suspects, suspect{
				at: n.Point(), trail: n,
				reason: fmt.Sprintf("The desired object takes over the live one's resourceVersion here, but not its %s, so the update drops what the other writer has set.", s.field()),
				fix:    fmt.Sprintf("Carry %s over from the live object beside %s, or change the live object instead of replacing it.", s.field(), s.quote(n.Instr)),
			})
		}
	}
	return suspects
}

// flips returns where one program comes by two desired values for the field.
func (s *search) flips(subject flow.Subject, nodes []*flow.Node) []suspect {
	var rivals, shared []suspect
	for _, n := range nodes {
		found := suspect{at: n.Point(), trail: n}
		if entersField(n, subject.Field) && len(n.Path) < len(subject.Field) && s.isSharedByTurns(n, subject) {
			found.reason = fmt.Sprintf("%s differs in each turn of a loop while the object's name does not, so the turns overwrite each other's %s.", s.quote(n.Instr), s.field())
			found.fix = fmt.Sprintf("Give each turn an object with a name of its own, or leave what differs out of %s.", s.quote(n.Instr))
			shared = append(shared, found)
		}
		if setsField(n, subject.Field) && !s.carriesLive(n, subject) && s.mayStoreSeenValue(n) {
			found.reason = fmt.Sprintf("%s is one of several places that set %s, each for a write of its own.", s.quote(n.Instr), s.field())
			found.fix = fmt.Sprintf("Work out one value for %s, in place of %s and its rivals, and write it once.", s.field(), s.quote(n.Instr))
			rivals = append(rivals, found)
		}
	}
	differ := func(a suspect) bool {
		return a.at.Instr != rivals[0].at.Instr && writeOf(a.trail) != writeOf(rivals[0].trail)
	}
	if len(shared) > 0 || !slices.ContainsFunc(rivals, differ) {
		return shared
	}
	return rivals
}

func writeOf(trail *flow.Node) (write flow.Point) {
	for n := range trail.Onward() {
		write = flow.Point{Instr: n.Use, Frame: n.Frame}
	}
	return write
}

// isSharedByTurns reports whether a loop builds one object again and again, with another value of the field each time.
func (s *search) isSharedByTurns(n *flow.Node, subject flow.Subject) bool {
	// An item of a list is another object in each turn.
	if len(n.Next.Path) > len(subject.Field) {
		return false
	}
	trace := func(field flow.Path) []*flow.Node { return s.sibling(n.Next, len(subject.Field), field) }
	for _, r := range repetitions(n.Next.Point()) {
		if r.loop != nil && slices.ContainsFunc(trace(subject.Field), r.isTurn) {
			isNamespace := func(m *flow.Node) bool { return r.isTurn(m) && len(m.Path) == 0 }
			return !r.differs(trace(flow.ParsePath("name"))) && !slices.ContainsFunc(trace(flow.ParsePath("namespace")), isNamespace)
		}
	}
	return false
}

func (s *search) mayStoreSeenValue(n *flow.Node) bool {
	text, fixed := s.graph.Text(n.Stored[0], n.Frame)
	c := s.finding.Change
	// A masked value is no text that the code could spell.
	return !fixed || c == nil || len(s.names) == 0 || text == c.Before || text == c.After
}
