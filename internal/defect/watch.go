package defect

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

// openWatches returns the reconciler's watches on the finding's kind that let every change through.
func (s *search) openWatches() (suspects []suspect) {
	kind := s.object.Kind
	for _, at := range s.everyCall(func(call ssa.CallInstruction) bool {
		return isWatch(flow.CalleeOf(call)) && s.setsUpReconciler(call.Parent())
	}) {
		callee := flow.CalleeOf(at.Instr)
		if callee.Starts("AddEventHandler") && !s.isOpenHandler(at) || !callee.Starts("AddEventHandler") && !s.isOpenWatch(at) {
			continue
		}
		suspects = append(suspects, suspect{
			at:     at,
			reason: fmt.Sprintf("This watch on %s has no predicate, so each change of %s starts a reconcile.", kind, s.field()),
			fix:    fmt.Sprintf("Let the watch on %s pass only changes of the fields that the reconcile reads, and not those of %s.", kind, s.field()),
		})
	}
	return suspects
}

func isWatch(c flow.Callee) bool {
	return c.In("controller-runtime/pkg/builder") && (c.Is("For", "Owns") || c.Starts("Watches")) ||
		c.In("controller-runtime/pkg/controller") && c.Is("Watch") || c.Starts("AddEventHandler")
}

// isOpenWatch reports whether a watch of controller-runtime is on the kind, and has no filter of any sort.
func (s *search) isOpenWatch(at flow.Point) (onKind bool) {
	for call := range flow.All[ssa.CallInstruction](at.Frame.Func) {
		if flow.CalleeOf(call).Is("WithEventFilter") {
			return false
		}
	}
	for _, n := range s.inputs(at, arguments(at)[1:]...) {
		t := n.Value.Type()
		if _, none := n.Value.(*ssa.Const); !none && (strings.HasSuffix(flow.TypePackage(t), "/predicate") || flow.TypeName(t) == "Predicates") {
			return false
		}
		// A handler of the operator's own may filter.
		if strings.HasSuffix(flow.TypePackage(t), "/handler") && strings.HasSuffix(flow.TypeName(t), "Funcs") {
			return false
		}
		// An owner's type and the objects that a map function lists are not what is watched.
		onKind = onKind || flow.KindOf(t) == s.object.Kind && !slices.ContainsFunc(slices.Collect(n.Onward()), isHandler)
	}
	return onKind
}

func isHandler(n *flow.Node) bool {
	return strings.HasSuffix(flow.TypePackage(n.Value.Type()), "/handler")
}

// isOpenHandler reports whether an informer of the kind gets a handler of updates that does not ask what has changed.
func (s *search) isOpenHandler(at flow.Point) bool {
	args := arguments(at)
	ofKind := func(n *flow.Node) bool {
		return flow.KindOf(n.Value.Type()) == s.object.Kind || flow.CalleeOf(n.Value).Receiver == s.object.Kind+"Informer"
	}
	if len(args) < 2 || !slices.ContainsFunc(s.inputs(at, args[0]), ofKind) {
		return false
	}
	field := flow.ParsePath("UpdateFunc")
	for _, n := range s.graph.Trace(flow.Subject{}, flow.Start(args[1], field, at)) {
		if setsField(n, field) {
			return slices.ContainsFunc(s.graph.Functions(n.Stored[0], n.Frame), s.ignoresOld)
		}
	}
	return false
}

// ignoresOld reports whether nothing that a handler decides depends on the old object, beyond its resourceVersion.
func (s *search) ignoresOld(handler *ssa.Function) bool {
	root := s.graph.Root(handler)
	frames := map[*flow.Frame]bool{root: true}
	for _, f := range s.graph.Below(root) {
		frames[f] = true
	}
	var starts []*flow.Node
	for f := range frames {
		for branch := range flow.All[*ssa.If](f.Func) {
			// The ok of a type assertion tells nothing of a change.
			if _, isOK := branch.Cond.(*ssa.Extract); !isOK {
				starts = append(starts, flow.Start(branch.Cond, nil, flow.Point{Instr: branch, Frame: f}))
			}
		}
	}
	old := handler.Params[len(handler.Params)-2]
	return !slices.ContainsFunc(s.graph.Trace(flow.Subject{}, starts...), func(n *flow.Node) bool {
		return n.Value == old && n.Path.String() != "resourceVersion"
	})
}

// setsUpReconciler reports whether a function sets up the reconciler of one of the finding's paths. One controller may
// only pass the wake-up on to another, which then has the CPU.
func (s *search) setsUpReconciler(fn *ssa.Function) bool {
	return slices.ContainsFunc(s.paths, func(p path) bool { return s.setsUp(fn, p) })
}

// setsUp reports whether a function handles a value of the type whose method a path starts in.
func (s *search) setsUp(fn *ssa.Function, to path) bool {
	var reconciler types.Type
	for f := to.frame; f != nil; f = f.Caller {
		if receiver := f.Func.Signature.Recv(); receiver != nil && s.File(f.Func.Pos()).Own {
			reconciler = receiver.Type()
		}
	}
	is := func(v ssa.Value) bool {
		return flow.TypeName(v.Type()) == flow.TypeName(reconciler) && flow.TypePackage(v.Type()) == flow.TypePackage(reconciler)
	}
	if reconciler == nil {
		return false
	}
	// A function that takes any reconciler sets up those that its callers pass.
	takes := func(p *ssa.Parameter) bool {
		return is(p) || strings.HasSuffix(flow.TypeName(p.Type()), "Reconciler") && slices.ContainsFunc(s.graph.Trace(flow.Subject{},
			flow.Start(p, flow.Path{flow.Identity}, flow.Point{Frame: s.graph.Root(fn)})), func(n *flow.Node) bool { return is(n.Value) })
	}
	return slices.ContainsFunc(fn.Params, takes) || slices.ContainsFunc(slices.Collect(flow.All[ssa.Value](fn)), is)
}
