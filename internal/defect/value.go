package defect

import (
	"cmp"
	"fmt"
	"go/token"
	"regexp"
	"slices"
	"strconv"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
	"github.com/churnctl/churnctl/internal/report"
)

// novelty is a way in which a value comes out new each time.
type novelty int

const (
	clock novelty = iota
	counter
	random
	disorder
)

func (s *search) selfChangingValue() []suspect {
	return s.thenWatches(s.searchFields(func(subject flow.Subject, writes []flow.Point) []suspect {
		nodes := s.sent(subject, writes...)
		found := s.novelties(nodes, subject.Field, s.field())
		if len(subject.Field) > 0 && subject.Field[len(subject.Field)-1].Name == "lastTransitionTime" {
			found[clock] = append(slices.DeleteFunc(found[clock], passesSetter), s.transitions(subject, nodes)...)
		}
		for _, class := range likelyNovelties(s.finding.Change) {
			var suspects []suspect
			for _, kind := range class {
				suspects = append(suspects, found[kind]...)
			}
			if len(suspects) > 0 {
				return suspects
			}
		}
		return nil
	}))
}

// searchFields runs a search for each field in turn, until one has suspects. Where no stack shows the write,
// it tries every write, and keeps only what reaches a typed object of the kind with no guess.
func (s *search) searchFields(find func(flow.Subject, []flow.Point) []suspect) []suspect {
	starts := s.handovers()
	observed := len(starts) > 0
	if !observed {
		starts = append(starts, s.everyCall(func(call ssa.CallInstruction) bool { return flow.RequestOf(call).Writes() }))
	}
	for _, writes := range starts {
		for _, subject := range s.subjects() {
			suspects := slices.DeleteFunc(find(subject, writes), func(found suspect) bool {
				return s.isOtherObject(found.trail, subject) || !observed && (guesses(found.trail) > 0 || !passesKind(found.trail, subject.Kind))
			})
			if len(suspects) > 0 {
				return s.likeliest(suspects)
			}
		}
	}
	return nil
}

// thenWatches adds the watch that closes the loop, since mending that ends it too.
func (s *search) thenWatches(suspects []suspect) []suspect {
	if len(suspects) == 0 {
		return nil
	}
	return append(suspects, s.openWatches()...)
}

// novelties returns the origins among the nodes that give a new value each time. where names what they flow into.
func (s *search) novelties(nodes []*flow.Node, field flow.Path, where string) map[novelty][]suspect {
	found := map[novelty][]suspect{disorder: s.disorders(nodes, where)}
	add := func(kind novelty, n *flow.Node, reason, fix string) {
		if at := n.Point(); at.Instr != nil && s.runsEachTime(n) {
			found[kind] = append(found[kind], suspect{at: at, trail: n, reason: fmt.Sprintf(reason, s.quote(at.Instr), where), fix: fmt.Sprintf(fix, s.quote(at.Instr), where)})
		}
	}
	for _, n := range nodes {
		callee := flow.Callee{}
		if call := n.Call(); call != nil && len(s.graph.Callees(call, n.Frame)) == 0 {
			callee = flow.CalleeOf(call)
		}
		switch {
		case isRandom(callee):
			add(random, n, "%s gives a new random value in each reconcile, and it reaches %s.",
				"Call %s only while %s is empty, and keep the live value from then on.")
		case isClock(callee) && !slices.ContainsFunc(slices.Collect(n.Onward()), func(m *flow.Node) bool { return isRandom(flow.CalleeOf(m.Value)) }):
			add(clock, n, "%s reads the clock, and the time reaches %s.",
				"Keep the live value of %[2]s unless something else has changed, and call %[1]s only then.")
		case isRead(n) && isVersion(objectPath(n), field):
			add(counter, firstUse(n), "The version that %s reads reaches %s, and each write raises it.",
				"Keep the version that %s reads out of %s. To tell that the content has changed, store a hash of it.")
		case isRead(n) && objectPath(n).Is(field) && increment(n) != nil, s.countsInMemory(n):
			add(counter, increment(n), "%s counts up in each reconcile, and the count reaches %s.",
				"Let %s count only when something else has changed, so that %s can come to rest.")
		}
	}
	return found
}

func isClock(c flow.Callee) bool {
	return c.In("time", "meta/v1", "clock", "timestamppb") && c.Is("Now", "NowMicro", "Since", "Until") || c.Is("Now") && c.Receiver != ""
}

func isRandom(c flow.Callee) bool {
	return c.In("rand", "rand/v2") && !c.Is("New", "NewSource", "NewPCG", "SafeEncodeString") ||
		c.In("uuid") && c.Is("New", "NewString", "NewUUID", "NewRandom", "NewV4", "NewV7") ||
		c.In("bcrypt") && c.Is("GenerateFromPassword") || c.Is("GenerateKey") || c.In("storage/names") && c.Is("GenerateName")
}

// objectPath returns the part of an object that a read fetches, be it one object or a list.
func objectPath(read *flow.Node) flow.Path {
	path := read.Path
	if flow.RequestOf(read.Instr).Verb == "List" {
		path = path[slices.Index(path, flow.Item)+1:]
	}
	return path
}

// isVersion reports whether a path is one that rises with each write of the field.
func isVersion(path, field flow.Path) bool {
	raisesGeneration := len(field) > 0 && field[0].Name == "spec"
	return path.String() == "resourceVersion" || path.String() == "generation" && raisesGeneration
}

// firstUse returns the node at which a read's field is taken out of the object.
func firstUse(read *flow.Node) *flow.Node {
	for n := range read.Onward() {
		if len(n.Path) == 0 && n.Point().Instr != nil && n.Point().Instr.Pos().IsValid() {
			return n
		}
	}
	return read
}

func isIncrement(v ssa.Value) bool {
	sum, ok := v.(*ssa.BinOp)
	if !ok || sum.Op != token.ADD || isString(sum.Type()) {
		return false
	}
	_, fixed := sum.Y.(*ssa.Const)
	_, loopIndex := sum.X.(*ssa.Phi)
	return fixed && !loopIndex
}

// countsInMemory reports whether a node raises a variable that outlives the reconcile.
func (s *search) countsInMemory(n *flow.Node) bool {
	if n.Role != flow.Computed || !isIncrement(n.Value) {
		return false
	}
	load, ok := n.Value.(*ssa.BinOp).X.(*ssa.UnOp)
	return ok && isStoredBack(n.Value, load.X) && s.lasts(load.X, n.Frame)
}

func increment(from *flow.Node) *flow.Node {
	for n := range from.Onward() {
		if n.Role == flow.Computed && isIncrement(n.Value) {
			return n
		}
	}
	return nil
}

// timeLike matches a time of day, a duration or a time in Unix seconds or less.
var timeLike = regexp.MustCompile(`\d\d:\d\d:\d\d|\d(?:ns|µs|ms|s)\b|\b[12]\d{9}(?:\d{3}){0,3}\b`)

// likelyNovelties returns what could have made a change, in classes from the likeliest on.
func likelyNovelties(c *report.Change) [][]novelty {
	if c == nil || c.Before == "" || c.After == "" {
		return [][]novelty{{clock, random, counter, disorder}}
	}
	before, errBefore := strconv.ParseFloat(c.Before, 64)
	after, errAfter := strconv.ParseFloat(c.After, 64)
	numbers := cmp.Or(errBefore, errAfter) == nil
	switch {
	case timeLike.MatchString(c.After):
		return [][]novelty{{clock}, {random, counter, disorder}}
	case numbers && after > before:
		return [][]novelty{{counter}, {clock, random, disorder}}
	case numbers:
		return [][]novelty{{clock, random, disorder}}
	case slices.Equal(slices.Sorted(slices.Values([]byte(c.Before))), slices.Sorted(slices.Values([]byte(c.After)))):
		return [][]novelty{{disorder}, {clock, random, counter}}
	}
	return [][]novelty{{random, clock, counter, disorder}}
}
