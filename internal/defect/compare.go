package defect

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

// comparison is a test of the live object that decides whether a request is sent.
type comparison struct {
	at flow.Point
	// deep says that it compares whole structs or lists, field by field.
	deep bool
	// sides are the two values that it compares, as far as their types are known.
	sides []ssa.Value
	// parts are those of the live object that it looks at, and inputs all that flows into it.
	parts  []flow.Path
	inputs []*flow.Node
}

func (s *search) recreateLoop() (suspects []suspect) {
	isDelete := func(r flow.Request) bool { return r.Verb == "Delete" }
	deletes := s.requests(isDelete)
	if create := s.main(); len(deletes) == 0 && create.frame != nil {
		for f := create.frame; f != nil && len(deletes) == 0; f = f.Caller {
			for call, frame := range s.graph.Below(f) {
				if isDelete(flow.RequestOf(call)) && frame.Func.Pkg == f.Func.Pkg && (frame == f || frame.Caller == f) {
					deletes = append(deletes, flow.Point{Instr: call, Frame: frame})
				}
			}
		}
	}
	for _, at := range deletes {
		suspects = append(suspects, s.neverEqual(s.comparisons(at), "deleted and made again")...)
	}
	return suspects
}

func (s *search) noopWrites() (suspects []suspect) {
	writes := s.requests(flow.Request.Writes)
	if len(writes) == 0 {
		return nil
	}
	write := writes[0]
	if flow.RequestOf(write.Instr).Verb == "Mutate" {
		return s.lostDefaults(write)
	}
	if comparisons := s.comparisons(write); len(comparisons) > 0 {
		return s.neverEqual(comparisons, "written again")
	}
	if s.isGuardedByLibrary(write) {
		return nil
	}
	return append([]suspect{{
		at:     write,
		reason: fmt.Sprintf("%s is sent in each reconcile, and nothing before it compares the object with the live one.", s.quote(write.Instr)),
		fix:    fmt.Sprintf("Read the object from the cache, and skip %s when the fields that the operator sets are equal.", s.quote(write.Instr)),
	}}, s.shortRequeues(outermost(write.Frame), false)...)
}

// isGuardedByLibrary reports whether a write depends on what a library makes of the whole live object, such as a patch.
func (s *search) isGuardedByLibrary(write flow.Point) bool {
	for at := range write.Outward() {
		for _, n := range s.inputs(at, flow.Guards(at.Instr.Block())...) {
			if !isRead(n) || len(n.Path) > 0 {
				continue
			}
			trail := slices.Collect(n.Onward())
			isError := func(m *flow.Node) bool { return flow.IsError(m.Value.Type()) }
			byLibrary := func(m *flow.Node) bool {
				call := m.Call()
				return call != nil && flow.RequestOf(call).Verb == "" && len(s.graph.Callees(call, m.Frame)) == 0
			}
			if !slices.ContainsFunc(trail, isError) && slices.ContainsFunc(trail, byLibrary) {
				return true
			}
		}
	}
	return false
}

// lostDefaults returns where CreateOrUpdate's closure replaces a part of the spec, and the server's defaults with it.
func (s *search) lostDefaults(write flow.Point) (suspects []suspect) {
	subject := flow.Subject{Kind: s.object.Kind, Field: flow.ParsePath("spec")}
	for _, n := range s.sent(subject, write) {
		store, ok := n.Instr.(*ssa.Store)
		if ok && entersField(n, subject.Field) && hasDefaults(store.Val.Type()) && s.isOnLive(n, subject) && !s.carriesLive(n, subject) {
			suspects = append(suspects, suspect{
				at: n.Point(), trail: n,
				reason: fmt.Sprintf("%s is replaced as a whole, which drops the API server's defaults, so the object always seems to differ.", s.quote(store)),
				fix:    fmt.Sprintf("Set only the fields of %s that the operator owns, or use server-side apply.", s.quote(store)),
			})
		}
	}
	return suspects
}

// neverEqual returns the comparisons that cannot hold: of a field that another writer changes, of unlike things,
// with a value that is new each time, or with what the API server has filled in.
func (s *search) neverEqual(comparisons []comparison, outcome string) []suspect {
	var foreign, unlike, novel, defaulted, doubtful []suspect
	for _, c := range comparisons {
		code := s.quote(c.at.Instr)
		for i, subject := range s.subjects() {
			if slices.ContainsFunc(c.parts, subject.Field.Overlaps) {
				foreign = append(foreign, suspect{
					at:     c.at,
					reason: fmt.Sprintf("%s takes any change of %s for a mismatch, so the object is %s.", code, s.object.Fields[i], outcome),
					fix:    fmt.Sprintf("In place of %s, check only that what the operator asks for is there, and tolerate the rest of %s.", code, s.object.Fields[i]),
				})
			}
		}
		// A hash of the desired state is kept in an annotation or a label.
		holdsHash := func(part flow.Path) bool {
			return len(part) > 0 && slices.Contains([]string{"annotations", "labels", "data"}, part[0].Name)
		}
		if c.deep || slices.ContainsFunc(c.parts, holdsHash) {
			found := s.novelties(c.inputs, nil, "the comparison "+code)
			novel = slices.Concat(novel, found[disorder], found[random], found[clock])
		}
		if why, fix := c.misfit(); why != "" {
			unlike = append(unlike, suspect{at: c.at, reason: fmt.Sprintf("%s %s, so the object is %s.", code, why, outcome), fix: fmt.Sprintf(fix, code)})
		}
		inSpec := func(part flow.Path) bool { return len(part) == 0 || !slices.Contains(settled, part[0].Name) }
		if !c.deep || !slices.ContainsFunc(c.parts, inSpec) {
			continue
		}
		found := suspect{
			at:     c.at,
			reason: fmt.Sprintf("%s compares the desired object with the live one, which has the API server's defaults, so it is %s.", code, outcome),
			fix:    fmt.Sprintf("In place of %s, compare only the fields that the operator sets: with `equality.Semantic.DeepDerivative`, or by a hash of the desired state in an annotation.", code),
		}
		switch {
		case len(c.sides) > 0 && alwaysDefaulted(c.sides[0].Type()):
			defaulted = append(defaulted, found)
		case len(c.sides) == 0 || mayBeDefaulted(c.sides[0].Type()):
			found.reason = fmt.Sprintf("%s compares the desired object with the live one, in a part where the API server may fill in defaults. If it does, the object is %s.", code, outcome)
			doubtful = append(doubtful, found)
		}
	}
	if len(foreign) > 0 {
		return foreign
	}
	// Nothing tells which of several fails.
	if len(defaulted) == 0 && len(doubtful) == 1 {
		defaulted = doubtful
	}
	return slices.Concat(unlike, novel, defaulted)
}

// misfit says why a comparison fails whatever the values are, and how to mend it.
func (c comparison) misfit() (why, fix string) {
	if len(c.sides) != 2 {
		return "", ""
	}
	a, b := c.sides[0].Type(), c.sides[1].Type()
	_, pointers := a.Underlying().(*types.Pointer)
	_, byOperator := c.at.Instr.(*ssa.BinOp)
	_, withNil := c.sides[0].(*ssa.Const)
	switch {
	case c.deep && !types.Identical(a, b):
		return "compares values of two types, which are never equal", "Give %s two values of the same type."
	case byOperator && pointers && !withNil:
		return "compares two pointers, and not what they point to", "In place of %s, compare the values, as `ptr.Equal` does."
	}
	return "", ""
}

// settled are the parts of an object that the API server stores as they were sent.
var settled = []string{"labels", "annotations", "ownerReferences", "finalizers", "data", "binaryData", "status"}

// comparisons returns those that guard a request, the nearest first.
func (s *search) comparisons(request flow.Point) (found []comparison) {
	w := &decisions{search: s, seen: map[flow.Point]bool{}}
	for at := range request.Outward() {
		w.guardsOf(at.Instr.Block(), at.Frame)
	}
	for _, c := range w.found {
		for _, n := range c.inputs {
			if kind := kindRead(n); isRead(n) && (kind == "" || s.object.Kind == "" || kind == s.object.Kind) {
				c.parts = append(c.parts, objectPath(n))
			}
		}
		if len(c.parts) > 0 {
			found = append(found, c)
		}
	}
	return found
}

// maxComparisons bounds those that are traced for one request.
const maxComparisons = 60

// decisions collects the comparisons that conditions are made of.
type decisions struct {
	*search
	seen  map[flow.Point]bool
	found []comparison
}

func (d *decisions) guardsOf(b *ssa.BasicBlock, f *flow.Frame) {
	for _, condition := range flow.Guards(b) {
		d.follow(condition, f)
	}
}

func (d *decisions) follow(v ssa.Value, f *flow.Frame) {
	if p, ok := v.(*ssa.Parameter); ok {
		v, f = f.Argument(p), f.Caller
	}
	instr, ok := v.(ssa.Instruction)
	at := flow.Point{Instr: instr, Frame: f}
	if !ok || d.seen[at] || flow.IsError(v.Type()) || len(d.found) == maxComparisons {
		return
	}
	d.seen[at] = true
	switch v := v.(type) {
	case *ssa.UnOp:
		d.follow(v.X, f)
	case *ssa.Alloc:
		for _, store := range d.graph.Stores(v) {
			d.follow(store.Val, f)
			d.guardsOf(store.Block(), f)
		}
	case *ssa.Phi:
		for i, edge := range v.Edges {
			d.follow(edge, f)
			if _, fixed := edge.(*ssa.Const); fixed {
				d.follow(flow.Condition(v.Block().Preds[i]), f)
				d.guardsOf(v.Block().Preds[i], f)
			}
		}
	case *ssa.BinOp:
		if _, fixed := v.Y.(*ssa.Const); fixed {
			d.follow(v.X, f)
		} else if (v.Op == token.EQL || v.Op == token.NEQ) && !flow.IsError(v.X.Type()) {
			d.found = append(d.found, comparison{at: at, sides: []ssa.Value{v.X, v.Y}, inputs: d.inputs(at, v.X, v.Y)})
		}
	case *ssa.Extract:
		if call, ok := v.Tuple.(*ssa.Call); ok {
			d.call(call, v.Index, f)
		}
	case *ssa.Call:
		d.call(v, 0, f)
	}
}

func (d *decisions) call(call *ssa.Call, result int, f *flow.Frame) {
	at, callee, args := flow.Point{Instr: call, Frame: f}, flow.CalleeOf(call), flow.Arguments(&call.Call)
	bodies := d.graph.Callees(call, f)
	if len(bodies) == 0 && callee.Is("DeepEqual", "Equal", "Diff", "DeepDerivative", "EqualFunc") {
		c := comparison{at: at, deep: callee.Is("DeepEqual") || callee.In("cmp"), inputs: d.inputs(at, args...)}
		for _, arg := range args {
			if boxed, ok := arg.(*ssa.MakeInterface); ok {
				c.sides = append(c.sides, boxed.X)
			}
		}
		d.found = append(d.found, c)
		return
	}
	if len(bodies) == 0 {
		// The closure of slices.ContainsFunc and its like decides.
		for _, arg := range args {
			bodies, result = append(bodies, d.graph.Functions(arg, f)...), 0
		}
	}
	for _, fn := range bodies {
		inner := d.graph.Enter(f, call, fn)
		for r := range flow.All[*ssa.Return](fn) {
			if result < len(r.Results) {
				d.follow(r.Results[result], inner)
				d.guardsOf(r.Block(), inner)
			}
		}
	}
}
