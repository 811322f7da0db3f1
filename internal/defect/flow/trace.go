package flow

import (
	"go/token"
	"go/types"
	"iter"
	"slices"

	"golang.org/x/tools/go/ssa"
)

const (
	// maxSteps bounds the work of one trace. It goes breadth first, so what it misses is farthest from the write.
	maxSteps = 300_000
	// maxPath ends the growth of paths in recursive types.
	maxPath = 14
)

// Role is what a node does for the value that is followed.
type Role int

const (
	// Computed is a value on the way.
	Computed Role = iota
	// Assigned is an instruction that sets it, or a struct or map around it.
	Assigned
	// Read is a request that fetches it from the API or a cache.
	Read
)

// Node is one station of a trace.
type Node struct {
	Role Role
	// Value is the value or, where Instr is set, the one that Instr changes.
	Value ssa.Value
	Instr ssa.Instruction
	// Path leads from the value, or from what Instr stores or fetches, to the part in question.
	Path  Path
	Frame *Frame
	// Use is the instruction at which the value counts. Nil is the function's end.
	Use ssa.Instruction
	// Next is the node towards the trace's start.
	Next *Node
	// Sorted says that it is put in order on the way, and Kept that it waits in a variable that outlives a reconcile.
	Sorted, Kept bool
	// Vague marks an assignment that may be to another item than the one in question.
	Vague bool
	// Stored is what an assignment stores.
	Stored []ssa.Value

	// taken is where a map or a list was taken out of the value. What replaces it after that does not matter.
	taken ssa.Instruction
}

// Point returns the node's instruction. A parameter or a constant has none.
func (n *Node) Point() Point {
	if call := n.Call(); call != nil {
		return Point{call, n.Frame}
	}
	if instr, ok := n.Value.(ssa.Instruction); ok && n.Instr == nil {
		return Point{instr, n.Frame}
	}
	return Point{n.Instr, n.Frame}
}

// Onward yields the node and those from it to the trace's start.
func (n *Node) Onward() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for at := n; at != nil && yield(at); at = at.Next {
		}
	}
}

// Start returns the node that asks for a path inside a value at a point.
func Start(v ssa.Value, path Path, at Point) *Node {
	return &Node{Value: v, Path: path, Frame: at.Frame, Use: at.Instr}
}

// Subject is the field that a trace is about. The same field of objects of other kinds is passed over.
type Subject struct {
	Kind  string
	Field Path
}

type nodeKey struct {
	scanKey
	instr, use, taken ssa.Instruction
	sorted            bool
}

type tracer struct {
	*Graph
	Subject
	nodes []*Node
	seen  map[nodeKey]bool
	scans map[scanKey][]effect
	steps int
}

// Trace returns all that can flow into the nodes, the nearest first.
func (g *Graph) Trace(subject Subject, starts ...*Node) []*Node {
	t := &tracer{Graph: g, Subject: subject, seen: map[nodeKey]bool{}, scans: map[scanKey][]effect{}}
	for _, n := range starts {
		t.push(n)
	}
	for i := 0; i < len(t.nodes); i++ {
		switch n := t.nodes[i]; n.Role {
		case Computed:
			t.visit(n)
		case Assigned:
			for _, v := range n.Stored {
				t.from(n, v, n.Path)
			}
		}
	}
	return t.nodes
}

func (t *tracer) spend() bool {
	t.steps++
	t.Budget--
	return t.steps < maxSteps && t.Budget > 0
}

func (t *tracer) isOtherKind(v ssa.Value, path Path) bool {
	kind := KindOf(v.Type())
	return t.Kind != "" && kind != "" && kind != t.Kind && len(path) > 0 && path.Is(t.Field)
}

func (t *tracer) push(n *Node) {
	if n.Value == nil || len(n.Path) > maxPath || n.Role == Computed && t.isOtherKind(n.Value, n.Path) {
		return
	}
	if key := (nodeKey{scanKey{n.Value, n.Path.String(), n.Frame}, n.Instr, n.Use, n.taken, n.Sorted}); !t.seen[key] && t.spend() {
		t.seen[key], t.nodes = true, append(t.nodes, n)
	}
}

// from goes on at a value of the same frame.
func (t *tracer) from(n *Node, v ssa.Value, path Path) {
	use := n.Use
	// A copy shows no later change.
	if at := n.Point().Instr; at != nil && v != nil && !isShared(v.Type()) {
		use = at
	}
	t.push(&Node{Value: v, Path: path, Frame: n.Frame, Use: use, Next: n, Sorted: n.Sorted, Kept: n.Kept, taken: n.taken})
}

// take goes on at the value out of which an instruction takes the node's.
func (t *tracer) take(n *Node, at ssa.Instruction, whole ssa.Value, path Path) {
	next := &Node{Value: whole, Path: path, Frame: n.Frame, Use: at, Next: n, Sorted: n.Sorted, Kept: n.Kept}
	if isShared(n.Value.Type()) {
		next.Use = n.Use
		if next.taken = n.taken; len(path) > len(n.Path) || isField(whole) {
			next.taken = at
		}
	}
	t.push(next)
}

func isField(v ssa.Value) bool {
	_, ok := v.(*ssa.FieldAddr)
	return ok
}

func (t *tracer) across(n *Node, v ssa.Value, path Path, at Point) {
	t.push(&Node{Value: v, Path: path, Frame: at.Frame, Use: at.Instr, Next: n, Sorted: n.Sorted, Kept: n.Kept})
}

func (t *tracer) visit(n *Node) {
	if t.derive(n) {
		return
	}
	definition, _ := n.Value.(ssa.Instruction)
	effects := slices.DeleteFunc(slices.Clone(t.effectsOn(n.Value, n.Path, n.Frame)), func(e effect) bool {
		return n.Use != nil && !Reaches(n.Frame.Func, e.route[0], n.Use, definition)
	})
	// survives tells whether what a route leaves behind is still there at the use, and whether it has been sorted.
	survives := func(route []ssa.Instruction) (ok, inOrder bool) {
		for _, e := range effects {
			if e.replaces && t.spend() && n.isReplaced(route, e) {
				return false, false
			}
			inOrder = inOrder || e.role == sorted && e.hides(route, n.Use)
		}
		return true, inOrder || n.Sorted
	}
	for _, e := range effects {
		if ok, inOrder := survives(e.route); ok && e.role != sorted {
			t.pushEffect(n, e, inOrder, n.Kept)
		}
	}
	var made []ssa.Instruction
	if definition != nil {
		made = append(made, definition)
	}
	if ok, inOrder := survives(made); ok {
		n.Sorted = inOrder
		t.origin(n)
	}
}

func (n *Node) isReplaced(route []ssa.Instruction, by effect) bool {
	if n.taken == nil {
		return by.hides(route, n.Use)
	}
	comesBefore := len(route) == 0 || Reaches(n.Frame.Func, route[0], n.taken, nil)
	return comesBefore && by.hides(route, n.taken)
}

func (t *tracer) pushEffect(n *Node, e effect, inOrder, kept bool) {
	child := &Node{Role: e.role, Value: e.value, Instr: e.instr, Path: e.path, Frame: e.frame, Next: n, Sorted: inOrder, Kept: kept, Vague: e.vague, Stored: e.from}
	if e.frame == n.Frame {
		child.Use = n.Use
	}
	t.push(child)
}

// derive goes from a part or a view of a value to that value, whose effects include the part's.
func (t *tracer) derive(n *Node) bool {
	switch v := n.Value.(type) {
	case *ssa.FieldAddr:
		t.from(n, v.X, fieldSteps(v.X.Type(), v.Field).Then(n.Path...))
	case *ssa.Field:
		t.from(n, v.X, fieldSteps(v.X.Type(), v.Field).Then(n.Path...))
	case *ssa.IndexAddr:
		t.from(n, v.X, Path{Item}.Then(n.Path...))
	case *ssa.Index:
		t.from(n, v.X, Path{Item}.Then(n.Path...))
	case *ssa.Lookup:
		t.from(n, v.X, t.keySteps(v.Index, n.Frame).Then(n.Path...))
	case *ssa.UnOp:
		if v.Op != token.ARROW {
			t.take(n, v, v.X, n.Path)
		}
	case *ssa.MakeInterface, *ssa.ChangeInterface, *ssa.ChangeType, *ssa.Convert, *ssa.TypeAssert, *ssa.Slice:
		t.from(n, *v.(ssa.Instruction).Operands(nil)[0], n.Path)
	default:
		return false
	}
	return true
}

// origin goes on at what a value was made of.
func (t *tracer) origin(n *Node) {
	switch v := n.Value.(type) {
	case *ssa.Phi:
		for _, edge := range v.Edges {
			t.from(n, edge, n.Path)
		}
	case *ssa.BinOp:
		t.from(n, v.X, nil)
		t.from(n, v.Y, nil)
	case *ssa.Call:
		t.returned(n, v, 0)
	case *ssa.Extract:
		switch tuple := v.Tuple.(type) {
		case *ssa.Call:
			t.returned(n, tuple, v.Index)
		case *ssa.Next:
			t.from(n, tuple.Iter.(*ssa.Range).X, Path{Item}.Then(n.Path...))
		case *ssa.Lookup, *ssa.TypeAssert:
			t.across(n, tuple, n.Path, Point{n.Use, n.Frame})
		}
	case *ssa.MakeClosure:
		for _, fn := range t.Functions(v, n.Frame) {
			t.results(n, t.Enter(n.Frame, v, fn), 0)
		}
	case *ssa.FreeVar:
		variable, f := t.Captured(v, n.Frame)
		t.across(n, variable, n.Path, Point{callTo(n.Frame, f), f})
	case *ssa.Parameter:
		t.passed(n, v)
	case *ssa.Global:
		for _, user := range t.users(v) {
			t.kept(n, v, n.Path, user.Parent())
		}
	}
}

// callTo returns the call of outer during which inner runs. It is nil if inner may run later, as a deferred closure does.
func callTo(inner, outer *Frame) ssa.Instruction {
	for f := inner; f != nil; f = f.Caller {
		if call, ok := f.Site.(*ssa.Call); ok && f.Caller == outer {
			return call
		}
	}
	return nil
}

func (t *tracer) passed(n *Node, p *ssa.Parameter) {
	if arg := n.Frame.Argument(p); arg != nil {
		use := n.Frame.Site
		if _, deferred := use.(*ssa.Defer); deferred {
			use = nil
		}
		t.across(n, arg, n.Path, Point{use, n.Frame.Caller})
		return
	}
	fn := p.Parent()
	// A reconciler lives as long as the program, so any function may have set its fields.
	if isReceiver := fn.Signature.Recv() != nil && p == fn.Params[0]; isReceiver && KindOf(p.Type()) == "" {
		if len(n.Path) > 0 && n.Path[0].field != nil {
			for _, address := range t.fields[n.Path[0].field] {
				t.kept(n, address, n.Path[1:], address.Parent())
			}
		}
		return
	}
	for _, call := range t.callers[fn] {
		f := t.Enter(t.Root(call.Parent()), call, fn)
		t.across(n, f.Argument(p), n.Path, Point{call, f.Caller})
	}
}

// kept goes on at what fn does to a variable that outlives it.
func (t *tracer) kept(n *Node, address ssa.Value, path Path, fn *ssa.Function) {
	effects := t.effectsOn(address, path, t.Root(fn))
	inOrder := n.Sorted || slices.ContainsFunc(effects, func(e effect) bool { return e.role == sorted })
	for _, e := range effects {
		if e.role != sorted {
			t.pushEffect(n, e, inOrder, true)
		}
	}
}

func (t *tracer) results(n *Node, f *Frame, index int) {
	for r := range All[*ssa.Return](f.Func) {
		if index < len(r.Results) {
			t.across(n, r.Results[index], n.Path, Point{r, f})
		}
	}
}

func (t *tracer) returned(n *Node, call *ssa.Call, index int) {
	if RequestOf(call).Verb != "" {
		t.pushEffect(n, effect{role: Read, instr: call, cursor: cursor{value: n.Value, path: n.Path, frame: n.Frame}}, n.Sorted, n.Kept)
		return
	}
	if bodies := t.bodies(call, n.Frame); len(bodies) > 0 {
		for _, fn := range bodies {
			t.results(n, t.Enter(n.Frame, call, fn), index)
		}
		return
	}
	c := CalleeOf(call)
	if whole, at, ok := t.part(call, n.Frame); ok {
		t.take(n, call, whole, at.Then(n.Path...))
		return
	}
	if returnsSorted(c) {
		n.Sorted = true
	}
	for _, arg := range Arguments(call.Common()) {
		switch {
		case isTooling(arg.Type()):
		case keepsShape(c) || types.Identical(deref(arg.Type()), deref(n.Value.Type())):
			t.across(n, arg, n.Path, Point{call, n.Frame})
		case slices.Contains(n.Path, Identity):
		case IsObject(arg.Type()) && refersTo(c):
			for _, field := range referenceFields(c, n.Path) {
				t.across(n, arg, field, Point{call, n.Frame})
			}
		default:
			t.across(n, arg, nil, Point{call, n.Frame})
		}
	}
}

// Call returns the call whose result the node's value is, or nil.
func (n *Node) Call() *ssa.Call {
	v := n.Value
	if extract, ok := v.(*ssa.Extract); ok {
		v = extract.Tuple
	}
	if call, ok := v.(*ssa.Call); ok && n.Role == Computed {
		return call
	}
	return nil
}
