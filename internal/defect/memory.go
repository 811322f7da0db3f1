package defect

import (
	"fmt"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

func (s *search) gcPressure() []suspect {
	p := s.main()
	return slices.Concat(s.growths(p), s.setups(p), s.copies(p), s.repeats(p))
}

// onLine returns the instructions on a path's last line.
func (s *search) onLine(p path) (points []flow.Point) {
	if p.frame == nil {
		return nil
	}
	for instr := range flow.All[ssa.Instruction](p.frame.Func) {
		if s.Line(instr.Pos()) == p.line {
			points = append(points, flow.Point{Instr: instr, Frame: p.frame})
		}
	}
	return points
}

// growths returns where the hot line adds to a variable that outlives the call, and that nothing ever cuts back.
func (s *search) growths(p path) (suspects []suspect) {
	for _, at := range s.onLine(p) {
		store, ok := at.Instr.(*ssa.Store)
		if !ok || !grows(store) || !s.lasts(store.Addr, at.Frame) || s.isReset(store) {
			continue
		}
		variable := s.quote(store)
		found := suspect{
			at:     at,
			reason: fmt.Sprintf("%s outlives the call and gains something in each one, so it keeps growing, and so does the cost of copying it.", variable),
			fix:    fmt.Sprintf("Keep the result in a variable of the call's own, or put a bound on %s.", variable),
		}
		if flow.CalleeOf(store.Val).Starts("With") {
			found.fix, found.repair = fmt.Sprintf("Declare a new variable here, and leave the shared %s as it is.", variable), declareAnew
		}
		suspects = append(suspects, found)
	}
	return suspects
}

// grows reports whether an assignment has the form x = append(x, …), x = x.With…(…) or x += text.
func grows(store *ssa.Store) bool {
	var old ssa.Value
	switch v := store.Val.(type) {
	case *ssa.Call:
		if callee, args := flow.CalleeOf(v), flow.Arguments(&v.Call); len(args) > 0 && (callee.Is("append") || callee.Starts("With")) {
			old = args[0]
		}
	case *ssa.BinOp:
		if isString(v.Type()) {
			old = v.X
		}
	}
	load, ok := old.(*ssa.UnOp)
	return ok && samePlace(load.X, store.Addr)
}

// lasts reports whether a variable belongs to a package, to the reconciler, or to a function that has returned its closure.
func (s *search) lasts(address ssa.Value, f *flow.Frame) bool {
	switch v := address.(type) {
	case *ssa.Global:
		return true
	case *ssa.FreeVar:
		_, owner := s.graph.Captured(v, f)
		return owner != nil && outermost(owner) != outermost(f)
	case *ssa.FieldAddr:
		return s.lasts(v.X, f)
	case *ssa.UnOp:
		return s.lasts(v.X, f)
	case *ssa.Parameter:
		if arg := f.Argument(v); arg != nil {
			return s.lasts(arg, f.Caller)
		}
		return f.Func.Signature.Recv() != nil && v == f.Func.Params[0]
	}
	return false
}

// isReset reports whether another assignment empties or shortens the variable, other than to set it up.
func (s *search) isReset(store *ssa.Store) bool {
	return slices.ContainsFunc(s.graph.Stores(store.Addr), func(other *ssa.Store) bool {
		_, emptied := other.Val.(*ssa.Const)
		_, shortened := other.Val.(*ssa.Slice)
		return emptied || shortened || !grows(other) && other.Parent() == store.Parent()
	})
}

// copies returns where the hot line copies much: a list out of the cache, or something for each item of a loop.
func (s *search) copies(p path) []suspect {
	for _, at := range s.onLine(p) {
		callee := flow.CalleeOf(at.Instr)
		if flow.RequestOf(at.Instr).Verb == "List" {
			return []suspect{{
				at:     at,
				reason: fmt.Sprintf("%s makes a copy of every object that it returns, and allocates most.", s.quote(at.Instr)),
				fix:    fmt.Sprintf("Narrow %s by a label or an index, or read without copying.", s.quote(at.Instr)),
			}}
		}
		if callee.Starts("DeepCopy", "Clone") && slices.ContainsFunc(repetitions(at), func(r repetition) bool { return r.loop != nil && r.loop.Over() != nil }) {
			return []suspect{{
				at:     at,
				reason: fmt.Sprintf("%s copies each item of a collection in every pass, and this line allocates most.", s.quote(at.Instr)),
				fix:    fmt.Sprintf("Read the items in place, and call %s only for those that are changed.", s.quote(at.Instr)),
			}}
		}
	}
	return nil
}
