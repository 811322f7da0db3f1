package defect

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

// maxLists bounds the lists whose order is followed, each of which takes a trace.
const maxLists = 40

func (s *search) unstableOrder() []suspect {
	return s.thenWatches(s.searchFields(func(subject flow.Subject, writes []flow.Point) []suspect {
		list := subject.Field
		subject.Field = list.Then(flow.Order)
		nodes := s.sent(subject, writes...)
		if found := s.disorders(nodes, s.field()); len(found) > 0 {
			return found
		}
		if found := s.disorders(s.throughAliases(nodes, subject.Kind, list), s.field()); len(found) > 0 {
			return found
		}
		return s.copiedReplies(nodes)
	}))
}

// copiedReplies returns where a list is built, unsorted, in the order of one that was decoded from another server's reply.
func (s *search) copiedReplies(nodes []*flow.Node) (suspects []suspect) {
	isDecoded := func(n *flow.Node) bool { return !n.Sorted && flow.CalleeOf(n.Instr).Is("Unmarshal") }
	for _, n := range nodes {
		sources := s.orderSources(n)[1:]
		if !n.Sorted && len(sources) > 0 && slices.ContainsFunc(s.graph.Trace(flow.Subject{}, sources...), isDecoded) {
			suspects = append(suspects, suspect{
				at: n.Point(), trail: n,
				reason: fmt.Sprintf("This builds %s in the order of a decoded reply, which its server need not keep, and nothing sorts it.", s.field()),
				fix:    fmt.Sprintf("Sort %s on a complete key after this loop.", s.field()),
			})
		}
	}
	return suspects
}

// throughAliases returns what flows into a list by way of a second pointer to the object, which a trace from the write misses.
// It takes the reconcile's assignments to the same Go field, unless they are to a new struct or the field is sorted anywhere.
func (s *search) throughAliases(traced []*flow.Node, kind string, list flow.Path) []*flow.Node {
	object := slices.IndexFunc(traced, func(n *flow.Node) bool { return flow.KindOf(n.Value.Type()) == kind })
	if object < 0 || len(s.paths) == 0 {
		return nil
	}
	var starts []*flow.Node
	for _, address := range s.graph.Addresses(traced[object].Value.Type(), list) {
		if flow.IsSorted(address) {
			return nil
		}
		for _, user := range *address.Referrers() {
			store, ok := user.(*ssa.Store)
			if !ok || isInOther(address, kind) || slices.ContainsFunc(traced, func(n *flow.Node) bool { return n.Instr == store }) {
				continue
			}
			start := flow.Start(store.Val, flow.Path{flow.Order}, flow.Point{Instr: store, Frame: s.graph.Root(store.Parent())})
			if s.runsEachTime(start) {
				starts = append(starts, start)
			}
		}
	}
	return s.graph.Trace(flow.Subject{}, starts...)
}

// isInOther reports whether an address lies in a struct of the function's own making, or in an object of another kind.
func isInOther(address ssa.Value, kind string) (other bool) {
	bases(address, func(base ssa.Value, _ bool) bool {
		_, local := base.(*ssa.Alloc)
		of := flow.KindOf(base.Type())
		other = other || local || of != "" && of != kind
		return true
	})
	return other
}

// disorders returns the maps and caches whose order reaches the nodes' start. A list that is built in a loop has the
// order of what the loop runs over, so that is followed in turn.
func (s *search) disorders(nodes []*flow.Node, where string) (suspects []suspect) {
	type list struct {
		value ssa.Value
		frame *flow.Frame
	}
	followed := map[list]bool{}
	for ; len(nodes) > 0; nodes = nodes[1:] {
		n := nodes[0]
		if n.Sorted {
			continue
		}
		for _, source := range s.orderSources(n) {
			if found, ok := s.disorder(source, where); ok {
				suspects = append(suspects, found)
			} else if key := (list{source.Value, source.Frame}); source != n && !followed[key] && len(followed) < maxLists {
				followed[key] = true
				nodes = slices.Concat(nodes, s.graph.Trace(flow.Subject{}, source))
			}
		}
	}
	return suspects
}

func (s *search) disorder(n *flow.Node, where string) (suspect, bool) {
	found := suspect{at: n.Point(), trail: n}
	_, ranges := n.Value.(*ssa.Range)
	callee, request := flow.CalleeOf(found.at.Instr), flow.RequestOf(n.Instr)
	listsMap := callee.In("maps", "lo") && callee.Is("Keys", "Values", "All") || callee.Is("UnsortedList", "MapKeys") || callee.In("sync") && callee.Is("Range")
	switch {
	case ranges:
		found.reason = "The loop over the map %s runs in a new order each time, and that order reaches %s unsorted."
		found.fix, found.repair = "Take the keys of %s in sorted order, or sort the result before it goes into %s.", rangeInOrder
	case listsMap && n.Path.IsOrder() && n.Role == flow.Computed:
		found.reason = "%s gives a map's entries in a new order each time, and that order reaches %s unsorted."
		found.fix = "Sort what %s returns before it goes into %s."
	case isRead(n) && request.Verb == "List" && request.Cached && listPath(n.Path).IsOrder():
		found.reason = "%s reads the cache, which returns objects in a new order each time, and that order reaches %s unsorted."
		found.fix = "Sort what %s returns by kind, namespace and name, or sort the result before it goes into %s."
	default:
		return found, false
	}
	code := s.quote(found.at.Instr)
	found.reason, found.fix = fmt.Sprintf(found.reason, code, where), fmt.Sprintf(found.fix, code, where)
	return found, s.runsEachTime(n)
}

// listPath returns a path within a list object as one within its items.
func listPath(path flow.Path) flow.Path {
	if len(path) > 0 && path[0].Name == "items" {
		return path[1:]
	}
	return path
}

// orderSources returns the node and, if it adds to a list or a text, what the loops around it run over.
func (s *search) orderSources(n *flow.Node) []*flow.Node {
	sources := []*flow.Node{n}
	add := func(v ssa.Value, path flow.Path, at flow.Point) {
		source := flow.Start(v, path.Then(flow.Order), at)
		source.Next, source.Kept = n, n.Kept
		sources = append(sources, source)
	}
	grown := growing(n)
	for at := range n.Point().Outward() {
		if grown == nil {
			break
		}
		if closure, ok := at.Instr.(*ssa.MakeClosure); ok {
			if over, path := calledFor(closure); over != nil {
				add(over, path, at)
			}
		}
		for _, loop := range flow.Loops(at.Instr.Block()) {
			if !outlives(grown, loop) {
				return sources
			}
			if over := loop.Over(); over != nil {
				add(over, nil, flow.Point{Instr: loop.Head.Instrs[0], Frame: at.Frame})
			}
		}
		grown = s.inCaller(grown, at.Frame)
	}
	return sources
}

// growing returns the list, text or hash that a node adds to, or nil.
func growing(n *flow.Node) ssa.Value {
	if !n.Path.IsOrder() {
		return nil
	}
	switch instr := n.Point().Instr.(type) {
	case *ssa.BinOp:
		if instr.Op == token.ADD && isString(instr.Type()) {
			return instr
		}
	case *ssa.Store:
		// A list that is filled at the index of the loop's own counter.
		if item, ok := instr.Addr.(*ssa.IndexAddr); ok {
			if _, fixed := item.Index.(*ssa.Const); !fixed {
				return item
			}
		}
	case *ssa.Call:
		callee := flow.CalleeOf(instr)
		if n.Role == flow.Assigned && !callee.Starts("Set", "Insert", "Store", "Copy") {
			return n.Value
		}
		if n.Role == flow.Computed && (callee.Is("append", "Sprintf") || callee.Starts("Append")) {
			return instr
		}
	}
	return nil
}

func isString(t types.Type) bool {
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&types.IsString != 0
}

// bases calls visit with each value that v is a later state or a part of. inPlace says that v changes that value itself.
func bases(v ssa.Value, visit func(base ssa.Value, inPlace bool) (goOn bool)) {
	seen := map[ssa.Value]bool{}
	var walk func(ssa.Value, bool)
	walk = func(v ssa.Value, inPlace bool) {
		_, pointer := v.Type().Underlying().(*types.Pointer)
		inPlace = inPlace || pointer || types.IsInterface(v.Type())
		if seen[v] || !visit(v, inPlace) {
			return
		}
		seen[v] = true
		var next []ssa.Value
		switch v := v.(type) {
		case *ssa.Phi:
			next = v.Edges
		case *ssa.BinOp:
			next = []ssa.Value{v.X, v.Y}
		case *ssa.Lookup:
			next, inPlace = []ssa.Value{v.X}, true
		case *ssa.UnOp, *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Slice, *ssa.MakeInterface, *ssa.ChangeInterface, *ssa.ChangeType:
			next = []ssa.Value{*v.(ssa.Instruction).Operands(nil)[0]}
		case *ssa.Call:
			if callee := flow.CalleeOf(v); callee.Is("append") || callee.Starts("Append") {
				next = flow.Arguments(&v.Call)[:min(1, len(v.Call.Args))]
			} else if callee.In("fmt") && callee.Is("Sprintf") {
				for _, arg := range flow.Spread(v.Call.Args[1]) {
					if boxed, ok := arg.(*ssa.MakeInterface); ok {
						next = append(next, boxed.X)
					}
				}
			}
		}
		for _, base := range next {
			// What a sum or a format reads from memory is not changed by it, unless it is stored back.
			if load, reads := base.(*ssa.UnOp); !reads || inPlace || isStoredBack(v, load.X) {
				walk(base, inPlace)
			}
		}
	}
	walk(v, false)
}

// isStoredBack reports whether v, or a sum with it, is assigned to the place that address names.
func isStoredBack(v, address ssa.Value) bool {
	return slices.ContainsFunc(*v.Referrers(), func(user ssa.Instruction) bool {
		switch user := user.(type) {
		case *ssa.Store:
			return samePlace(user.Addr, address)
		case *ssa.BinOp:
			return isStoredBack(user, address)
		}
		return false
	})
}

// samePlace reports whether two addresses are spelled alike.
func samePlace(a, b ssa.Value) bool {
	switch a := a.(type) {
	case *ssa.FieldAddr:
		other, ok := b.(*ssa.FieldAddr)
		return ok && a.Field == other.Field && samePlace(a.X, other.X)
	case *ssa.IndexAddr:
		other, ok := b.(*ssa.IndexAddr)
		return ok && samePlace(a.X, other.X)
	case *ssa.UnOp:
		other, ok := b.(*ssa.UnOp)
		return ok && samePlace(a.X, other.X)
	}
	return a == b
}

// outlives reports whether what one turn of a loop adds is still there in the next.
func outlives(grown ssa.Value, loop flow.Loop) (carried bool) {
	bases(grown, func(base ssa.Value, inPlace bool) bool {
		phi, merges := base.(*ssa.Phi)
		carried = carried || merges && phi.Block() == loop.Head || inPlace && !loop.Makes(base)
		return loop.Makes(base)
	})
	return carried
}

// inCaller returns what a frame's caller has handed in to be added to, or nil.
func (s *search) inCaller(grown ssa.Value, f *flow.Frame) (outer ssa.Value) {
	bases(grown, func(base ssa.Value, inPlace bool) bool {
		switch base := base.(type) {
		case *ssa.Parameter:
			if inPlace || types.Identical(base.Type(), grown.Type()) && outer == nil {
				outer = f.Argument(base)
			}
		case *ssa.FreeVar:
			outer, _ = s.graph.Captured(base, f)
		}
		return true
	})
	return outer
}

// calledFor returns what a closure is called for each item of: an iterator, a sync.Map or a list object.
func calledFor(closure *ssa.MakeClosure) (ssa.Value, flow.Path) {
	for _, user := range *closure.Referrers() {
		call, ok := user.(*ssa.Call)
		switch callee := flow.CalleeOf(user); {
		case !ok:
		case callee.Is("EachListItem"):
			return call.Call.Args[0], flow.ParsePath("items")
		case callee.In("sync") && callee.Is("Range"):
			return call, nil
		case flow.TypePackage(call.Call.Value.Type()) == "iter":
			return call.Call.Value, nil
		}
	}
	return nil, nil
}
