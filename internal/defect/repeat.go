package defect

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/defect/flow"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

func (s *search) costlyReconcile() []suspect {
	p := s.main()
	return slices.Concat(s.growths(p), s.setups(p), s.repeats(p))
}

// hot returns the finding's hot path, as far as it holds most of the CPU with which it starts.
func (s *search) hot() path {
	var frames []stacks.Frame
	for _, f := range s.finding.HotPath {
		if f.Share >= threshold.Most*s.finding.HotPath[0].Share {
			frames = append(frames, f.Frame)
		}
	}
	return s.follow(frames)
}

// points returns a path's calls, the outermost first. Of several on its last line it leaves out the builtins.
func (s *search) points(p path) (points []flow.Point) {
	if p.frame == nil {
		return nil
	}
	points = slices.Collect(flow.Point{Frame: p.frame}.Outward())
	slices.Reverse(points)
	calls := slices.DeleteFunc(s.calls(p), func(call ssa.CallInstruction) bool {
		_, builtin := call.Common().Value.(*ssa.Builtin)
		return builtin
	})
	// Nothing tells which of two calls on a line takes the time.
	if len(calls) == 1 {
		points = append(points, flow.Point{Instr: calls[0], Frame: p.frame})
	}
	return points
}

// setupOf says what a library's call makes that is meant to be made once.
func setupOf(c flow.Callee) string {
	switch {
	case c.Receiver != "" && !c.In("text/template", "html/template"):
	case c.In("controller-runtime/pkg/client") && c.Is("New", "NewWithWatch"), c.In("apiutil", "restmapper") && c.Starts("New", "GetAPIGroupResources"):
		return "makes a client or a REST mapper, which asks the API server for its resources"
	case c.Starts("NewForConfig", "NewDiscoveryClient"), c.In("clientcmd"):
		return "sets up a client"
	case c.In("regexp") && c.Starts("Compile", "MustCompile", "Match"):
		return "compiles its pattern"
	case c.In("text/template", "html/template") && c.Starts("Parse"):
		return "parses its template"
	case c.In("chart/loader") && c.Starts("Load"):
		return "loads its chart"
	case c.Is("AddToScheme", "SystemCertPool"):
		return "builds what never changes"
	}
	return ""
}

// setups returns the calls on a path that set something up in each reconcile.
func (s *search) setups(p path) (suspects []suspect) {
	points := s.points(p)
	for _, call := range s.calls(p) {
		points = append(points, flow.Point{Instr: call, Frame: p.frame})
	}
	for _, at := range points {
		if what := setupOf(flow.CalleeOf(at.Instr)); what != "" {
			suspects = append(suspects, suspect{
				at:     at,
				reason: fmt.Sprintf("%s %s each time, and the result is not kept.", s.quote(at.Instr), what),
				fix:    fmt.Sprintf("Do the work of %s once for each distinct input, and keep the result from one reconcile to the next.", s.quote(at.Instr)),
			})
		}
	}
	return suspects
}

// repetition is something that runs a piece of code again and again: a loop in a frame, or else all of that frame.
type repetition struct {
	frame *flow.Frame
	loop  *flow.Loop
	// name completes "in each".
	name string
}

// repetitions returns those around a point, the innermost first. The last is the reconcile.
func repetitions(at flow.Point) (found []repetition) {
	for p := range at.Outward() {
		for _, loop := range flow.Loops(p.Instr.Block()) {
			found = append(found, repetition{p.Frame, &loop, "turn of the loop in " + p.Frame.Func.Name()})
		}
		if caller := flow.CalleeOf(p.Frame.Site); caller.In("util/retry") || isSleep(caller) {
			found = append(found, repetition{frame: p.Frame, name: "attempt of " + caller.Name})
		}
	}
	return append(found, repetition{frame: outermost(at.Frame), name: "reconcile"})
}

func (r repetition) holds(at flow.Point) bool {
	for p := range at.Outward() {
		if p.Frame == r.frame && (r.loop == nil || r.loop.Holds(p.Instr)) {
			return true
		}
	}
	return false
}

// isTurn reports whether a node is what tells one turn from the next: a loop's variable, or the key of a reconcile.
func (r repetition) isTurn(n *flow.Node) bool {
	if n.Frame != r.frame || n.Role != flow.Computed {
		return false
	}
	if r.loop == nil {
		p, isParameter := n.Value.(*ssa.Parameter)
		return isParameter && (p != r.frame.Func.Params[0] || r.frame.Func.Signature.Recv() == nil)
	}
	switch v := n.Value.(type) {
	case *ssa.Phi:
		return v.Block() == r.loop.Head
	case *ssa.Extract:
		_, ranges := v.Tuple.(*ssa.Next)
		return ranges && r.loop.Makes(v)
	case *ssa.IndexAddr:
		return r.loop.Makes(v.Index)
	case *ssa.Index:
		return r.loop.Makes(v.Index)
	case *ssa.Lookup:
		return r.loop.Makes(v.Index)
	}
	return false
}

// differs reports whether the inputs of a call can be new in each turn.
func (r repetition) differs(inputs []*flow.Node) bool {
	return slices.ContainsFunc(inputs, func(n *flow.Node) bool {
		if r.isTurn(n) {
			return true
		}
		if !r.holds(n.Point()) {
			return false
		}
		callee := flow.CalleeOf(n.Point().Instr)
		receive, _ := n.Value.(*ssa.UnOp)
		isNews := receive != nil && receive.Op == token.ARROW || isSelected(n.Value) ||
			isClock(callee) || isRandom(callee) || callee.In("workqueue", "os", "io", "bufio", "net/http")
		return isNews || isRead(n) && (r.frame.Caller == nil && r.loop == nil || !isOverwritten(n, inputs))
	})
}

// isSelected reports whether a value was received in a select.
func isSelected(v ssa.Value) bool {
	extract, ok := v.(*ssa.Extract)
	if ok {
		_, ok = extract.Tuple.(*ssa.Select)
	}
	return ok
}

// isOverwritten reports whether the code sets the very field that a read has fetched, before it is used.
func isOverwritten(read *flow.Node, inputs []*flow.Node) bool {
	trail := slices.Collect(read.Onward())
	return len(read.Path) > 0 && slices.ContainsFunc(inputs, func(n *flow.Node) bool {
		return n.Role == flow.Assigned && len(n.Path) == 0 && !n.Vague && slices.Contains(trail, n.Next)
	})
}

func isKeyGeneration(call ssa.CallInstruction) bool {
	return flow.CalleeOf(call).Is("GenerateKey", "GenerateFromPassword")
}

// repeats returns the outermost call on a path that only computes a result: a new key, or from inputs that stay the same.
func (s *search) repeats(p path) []suspect {
	for _, at := range s.points(p) {
		call, ok := at.Instr.(*ssa.Call)
		if !ok || !s.File(call.Pos()).Own || !s.onlyComputes(call, at.Frame) {
			continue
		}
		if key, ok := s.within(call, at.Frame, isKeyGeneration); ok && slices.ContainsFunc(s.calls(p), isKeyGeneration) {
			return []suspect{{
				at:     at,
				reason: fmt.Sprintf("%s takes most of the CPU, because %s makes a new secret each time.", s.quote(call), s.quote(key.Instr)),
				fix:    fmt.Sprintf("Store the result of %s, and call it only when the stored one is missing or about to expire.", s.quote(call)),
			}}
		}
		values := flow.Arguments(&call.Call)
		if !call.Call.IsInvoke() {
			values = append([]ssa.Value{call.Call.Value}, values...)
		}
		inputs := s.inputs(at, values...)
		if r := repetitions(at)[0]; !r.differs(inputs) {
			return []suspect{{
				at:     at,
				reason: fmt.Sprintf("%s takes most of the CPU, and runs again in each %s, though its inputs do not depend on that.", s.quote(call), r.name),
				fix:    fmt.Sprintf("Call %s once, when its inputs change, and pass the result on.", s.quote(call)),
			}}
		}
	}
	return nil
}

// onlyComputes reports whether a call is made for its result, and asks no server for it.
func (s *search) onlyComputes(call *ssa.Call, f *flow.Frame) bool {
	results := call.Call.Signature().Results()
	if results.Len() == 0 || flow.IsError(results.At(0).Type()) || len(*call.Referrers()) == 0 {
		return false
	}
	acts := func(arg ssa.Value) bool {
		_, callback := arg.Type().Underlying().(*types.Signature)
		return callback || flow.IsContext(arg.Type())
	}
	_, asks := s.within(call, f, func(inner ssa.CallInstruction) bool {
		return flow.RequestOf(inner).Verb != "" || isSlow(inner) || flow.CalleeOf(inner).In("workqueue")
	})
	return !asks && !slices.ContainsFunc(call.Call.Args, acts)
}
