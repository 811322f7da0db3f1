package defect

import (
	"go/token"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

// likeliest keeps the suspects that reach the item which was seen to change, and whose trails take the fewest guesses.
// Those in functions that were seen to run come first.
func (s *search) likeliest(suspects []suspect) []suspect {
	if inItem := slices.DeleteFunc(slices.Clone(suspects), s.isOtherItem); len(inItem) > 0 {
		suspects = inItem
	}
	fewest := guesses(slices.MinFunc(suspects, func(a, b suspect) int { return guesses(a.trail) - guesses(b.trail) }).trail)
	var seen, unseen []suspect
	for _, found := range suspects {
		switch {
		case guesses(found.trail) > fewest:
		case s.seen[found.at.Frame.Func] != "":
			seen = append(seen, found)
		default:
			unseen = append(unseen, found)
		}
	}
	return append(seen, unseen...)
}

// guesses counts the assignments on a trail whose map key is not known to be the one in question.
func guesses(trail *flow.Node) (count int) {
	for n := range trail.Onward() {
		if isGuess(n) {
			count++
		}
	}
	return count
}

func isGuess(n *flow.Node) bool {
	update, ok := n.Instr.(*ssa.MapUpdate)
	if !ok {
		return false
	}
	_, fixed := update.Key.(*ssa.Const)
	return n.Vague && !fixed && len(n.Next.Path) > 0
}

func passesKind(trail *flow.Node, kind string) bool {
	for n := range trail.Onward() {
		if flow.KindOf(n.Value.Type()) == kind {
			return true
		}
	}
	return false
}

// isOtherObject reports whether a trail leads into an object that the code gives another name than the finding's objects have.
func (s *search) isOtherObject(trail *flow.Node, subject flow.Subject) bool {
	if len(s.names) == 0 {
		return false
	}
	for n := range trail.Onward() {
		if _, literal := n.Value.(*ssa.Alloc); !literal || n.Role != flow.Computed || flow.KindOf(n.Value.Type()) != subject.Kind {
			continue
		}
		if s.isNamedOtherwise(n, "name", s.names) {
			return true
		}
	}
	return false
}

// keyedItem matches the last item with a key in a change's path, such as [type=Ready].message.
var keyedItem = regexp.MustCompile(`\[(\w+)=([^\]]+)\]([^\[]+)$`)

// isOtherItem reports whether a suspect leads into an item of a list that the code gives another key than the one that changed.
func (s *search) isOtherItem(found suspect) bool {
	if s.finding.Change == nil {
		return false
	}
	item := keyedItem.FindStringSubmatch(s.finding.Change.Field)
	for n := range found.trail.Onward() {
		if _, literal := n.Value.(*ssa.Alloc); item != nil && literal && n.Role == flow.Computed && n.Path.Is(flow.ParsePath(item[3])) {
			return s.isNamedOtherwise(n, item[1], item[2:3])
		}
	}
	return false
}

// isNamedOtherwise reports whether the code sets a field of a node's struct, and never to one of the names.
func (s *search) isNamedOtherwise(n *flow.Node, field string, names []string) (named bool) {
	path := flow.ParsePath(field)
	for _, m := range s.sibling(n, len(n.Path), path) {
		sets := setsField(m, path)
		if isRead(m) || sets && slices.ContainsFunc(names, func(name string) bool { return s.maySpell(m.Stored[0], m.Frame, name, true) }) {
			return false
		}
		named = named || sets
	}
	return named
}

// sibling traces another field of the object that a node stands at. depth is the length of the node's path within that object.
func (s *search) sibling(n *flow.Node, depth int, field flow.Path) []*flow.Node {
	start := flow.Start(n.Value, n.Path[:len(n.Path)-depth].Then(field...), flow.Point{Instr: n.Use, Frame: n.Frame})
	return s.graph.Trace(flow.Subject{Kind: s.object.Kind, Field: field}, start)
}

// maySpell reports whether a string's fixed parts allow it to be the name, or a part of it.
func (s *search) maySpell(v ssa.Value, f *flow.Frame, name string, whole bool) bool {
	if text, fixed := s.graph.Text(v, f); fixed {
		return text == name || !whole && strings.Contains(name, text)
	}
	switch v := v.(type) {
	case *ssa.BinOp:
		return v.Op != token.ADD || s.maySpell(v.X, f, name, false) && s.maySpell(v.Y, f, name, false)
	case *ssa.Parameter:
		return f.Argument(v) == nil || s.maySpell(f.Argument(v), f.Caller, name, whole)
	}
	return true
}
