package defect

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"slices"
	"time"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/defect/flow"
)

// requeue is a line that asks for another reconcile.
type requeue struct {
	at    flow.Point
	trail *flow.Node
	// after is the delay, or nil for at once.
	after ssa.Value
}

func (s *search) tightRequeue() []suspect {
	reconciler := s.main().frame
	if reconciler == nil {
		return nil
	}
	// The analysis has seen that the reconciles ask for nothing.
	if slices.Contains(s.finding.Loop, "resync") {
		return s.shortResyncs()
	}
	return append(s.shortRequeues(reconciler, false), s.shortResyncs()...)
}

func (s *search) errorRetry() (suspects []suspect) {
	// The reconciles are brought back by their own writes, and by no requeue.
	if len(s.object.Fields) > 0 {
		return append(s.fieldFight(), s.openWatches()...)
	}
	failing := s.main().frame
	if failing == nil {
		return nil
	}
	for _, at := range s.everyCall(func(call ssa.CallInstruction) bool {
		c := flow.CalleeOf(call)
		return c.In("workqueue") && c.Is("NewItemExponentialFailureRateLimiter", "NewTypedItemExponentialFailureRateLimiter") && s.setsUpReconciler(call.Parent())
	}) {
		if ceiling, fixed := s.duration(arguments(at)[1], at.Frame); fixed && isTight(ceiling) {
			suspects = append(suspects, suspect{
				at:     at,
				reason: fmt.Sprintf("The rate limiter waits %s at most, so a key that keeps failing never backs off.", ceiling),
				fix:    fmt.Sprintf("Raise the ceiling of %s from %s to minutes, or use the default rate limiter.", s.quote(at.Instr), ceiling),
			})
		}
	}
	return append(suspects, s.shortRequeues(outermost(failing), true)...)
}

func isTight(d time.Duration) bool { return d.Seconds() <= threshold.TightPeriod }

func (s *search) duration(v ssa.Value, f *flow.Frame) (time.Duration, bool) {
	if c := s.graph.Constant(v, f); c != nil && c.Kind() == constant.Int {
		nanos, exact := constant.Int64Val(c)
		return time.Duration(nanos), exact
	}
	return 0, false
}

// requeues returns the results of a reconciler that ask for another reconcile, and its own additions to a queue.
func (s *search) requeues(reconciler *flow.Frame) (found []requeue) {
	for _, field := range []flow.Path{flow.ParsePath("RequeueAfter"), flow.ParsePath("Requeue")} {
		var starts []*flow.Node
		for r := range flow.All[*ssa.Return](reconciler.Func) {
			if len(r.Results) == 2 && !returnsError(r) {
				starts = append(starts, flow.Start(r.Results[0], field, flow.Point{Instr: r, Frame: reconciler}))
			}
		}
		for _, n := range s.graph.Trace(flow.Subject{}, starts...) {
			if !setsField(n, field) {
				continue
			}
			if c := s.graph.Constant(n.Stored[0], n.Frame); field[0].Name == "RequeueAfter" {
				found = append(found, requeue{n.Point(), n, n.Stored[0]})
			} else if c != nil && constant.BoolVal(c) {
				found = append(found, requeue{at: n.Point(), trail: n})
			}
		}
	}
	for call, f := range s.graph.Below(reconciler) {
		at := flow.Point{Instr: call, Frame: f}
		if c := flow.CalleeOf(call); c.In("workqueue") && c.Is("AddAfter") {
			found = append(found, requeue{at: at, after: arguments(at)[2]})
		} else if c.In("workqueue") && c.Is("Add") && f == reconciler {
			found = append(found, requeue{at: at})
		}
	}
	return found
}

// returnsError reports whether a return is sure to carry an error, beside which controller-runtime ignores the result.
func returnsError(r *ssa.Return) bool {
	err := r.Results[1]
	// A function with a defer keeps its results in variables.
	if load, ok := err.(*ssa.UnOp); ok {
		for _, instr := range r.Block().Instrs {
			if store, ok := instr.(*ssa.Store); ok && store.Addr == load.X {
				err = store.Val
			}
		}
	}
	if c := flow.CalleeOf(err); c.In("fmt", "errors") && c.Is("Errorf", "New") {
		return true
	}
	return slices.ContainsFunc(flow.Guards(r.Block()), func(guard ssa.Value) bool {
		test, ok := guard.(*ssa.BinOp)
		return ok && test.X == err && test.Op == token.NEQ && isOnlyIf(test, r.Block())
	})
}

// isOnlyIf reports whether a block runs only where a test holds.
func isOnlyIf(test *ssa.BinOp, b *ssa.BasicBlock) bool {
	next := test.Block().Succs
	return flow.Condition(test.Block()) == test && len(next[0].Preds) == 1 && next[0].Dominates(b)
}

// followsWrite reports whether a requeue is in a branch that writes first, as one that adds a finalizer does. That is taken once.
func (s *search) followsWrite(requeue flow.Point) bool {
	for at := range requeue.Outward() {
		for call := range flow.All[*ssa.Call](at.Frame.Func) {
			if call == at.Instr || !call.Block().Dominates(at.Instr.Block()) || !isInBranch(call.Block()) {
				continue
			}
			if _, writes := s.within(call, at.Frame, func(c ssa.CallInstruction) bool { return flow.RequestOf(c).Writes() }); writes {
				return true
			}
		}
	}
	return false
}

// isInBranch reports whether a block lies in the body of an if.
func isInBranch(b *ssa.BasicBlock) bool {
	return b != nil && (b.Comment == "if.then" || isInBranch(b.Idom()))
}

// shortRequeues returns those whose delay is known or bound to be short. It takes those after a failure, or the others.
func (s *search) shortRequeues(reconciler *flow.Frame, failed bool) []suspect {
	type timed struct {
		suspect
		delay time.Duration
	}
	var short []timed
	var unknown []suspect
	for _, r := range s.requeues(reconciler) {
		onFailure := flow.OnFailure(r.at.Instr.Block())
		// A reconcile that swallows a failure looks like one that polls.
		if onFailure != failed && s.finding.Cause != "tight-requeue" {
			continue
		}
		found := suspect{at: r.at, fix: fmt.Sprintf("Watch what the reconcile waits for, and give %s minutes.", s.quote(r.at.Instr))}
		if failed {
			found.fix = fmt.Sprintf("Return the error in place of %s, so that the queue backs off.", s.quote(r.at.Instr))
		}
		delay, fixed := s.duration(r.after, r.at.Frame)
		switch {
		// Requeue: true backs off as an error does, so it is tight only for the first few tries.
		case r.after == nil && r.trail != nil:
			found.reason = "`Requeue` asks for the next reconcile without naming a delay."
			if !onFailure {
				unknown = append(unknown, found)
			}
		case r.after == nil:
			found.reason = fmt.Sprintf("%s puts the key back with no delay.", s.quote(r.at.Instr))
			short = append(short, timed{found, 0})
		case fixed && delay > 0 && isTight(delay):
			found.reason = fmt.Sprintf("%s asks for the next reconcile after %s.", s.quote(r.at.Instr), delay)
			if delay < time.Microsecond {
				found.reason += " A duration without a unit counts nanoseconds."
			}
			short = append(short, timed{found, delay})
		case !fixed:
			found.reason = fmt.Sprintf("%s asks for the next reconcile after %s.", s.quote(r.at.Instr), s.delayOf(r))
			if unit, ok := s.shortUnit(r); ok {
				found.reason += " " + unit
				short = append(short, timed{found, time.Second})
			} else if !onFailure {
				unknown = append(unknown, found)
			}
		}
	}
	// A failure that the reconcile swallows, such as a missing object, may last. It is still rarer than success.
	rarity := func(t timed) int {
		switch {
		case flow.OnFailure(t.at.Instr.Block()):
			return 1
		case s.followsWrite(t.at):
			return 2
		}
		return 0
	}
	slices.SortStableFunc(short, func(a, b timed) int { return cmp.Or(rarity(a)-rarity(b), cmp.Compare(a.delay, b.delay)) })
	var suspects []suspect
	for _, t := range short {
		suspects = append(suspects, t.suspect)
	}
	// Where the reconciles are seen to ask for the next, the only line that can without a failure is the one.
	onlyOnFailure := !slices.ContainsFunc(short, func(t timed) bool { return !flow.OnFailure(t.at.Instr.Block()) })
	if onlyOnFailure && len(unknown) == 1 && s.finding.Cause == "tight-requeue" {
		return append(unknown, suspects...)
	}
	return suspects
}

func (s *search) delayOf(r requeue) string {
	for _, n := range s.enclosing(r.at.Instr.Pos()) {
		switch n := n.(type) {
		case *ast.KeyValueExpr:
			return quoted(n.Value)
		case *ast.AssignStmt:
			return quoted(n.Rhs[len(n.Rhs)-1])
		case *ast.CallExpr:
			if len(n.Args) > 0 {
				return quoted(n.Args[len(n.Args)-1])
			}
		}
	}
	return "a delay"
}

// shortUnit says what makes a computed delay short: a setting that is short, or a number that was given no unit.
func (s *search) shortUnit(r requeue) (string, bool) {
	hasUnit, converts := false, false
	for _, n := range s.inputs(r.at, r.after) {
		if n.Role != flow.Computed || flow.TypeName(n.Value.Type()) != "Duration" {
			continue
		}
		_, isConversion := n.Value.(*ssa.Convert)
		_, isRenaming := n.Value.(*ssa.ChangeType)
		d, fixed := s.duration(n.Value, n.Frame)
		hasUnit, converts = hasUnit || fixed || n.Call() != nil, converts || isConversion || isRenaming
		if fixed && d > 0 && d < time.Second && n.Next != nil && n.Next.Role == flow.Assigned && s.File(n.Next.Instr.Pos()) != nil {
			set := s.frameOf(n.Next.Point())
			return fmt.Sprintf("%s is set to %s at %s:%d.", s.quote(n.Next.Instr), d, set.File, set.Line), true
		}
	}
	return "That number is given no unit, so it counts nanoseconds.", converts && !hasUnit
}

// shortResyncs returns where informers are told to hand out all their objects again every few seconds.
func (s *search) shortResyncs() (suspects []suspect) {
	for _, at := range s.everyCall(func(call ssa.CallInstruction) bool {
		c := flow.CalleeOf(call)
		return c.Starts("NewSharedInformerFactory", "NewFilteredSharedInformerFactory", "NewDynamicSharedInformerFactory", "NewFilteredDynamicSharedInformerFactory") ||
			c.In("tools/cache") && c.Is("NewInformer", "NewIndexerInformer", "NewSharedInformer", "NewSharedIndexInformer", "AddEventHandlerWithResyncPeriod")
	}) {
		for _, arg := range arguments(at) {
			if period, fixed := s.duration(arg, at.Frame); fixed && flow.TypeName(arg.Type()) == "Duration" && period > 0 && isTight(period) {
				suspects = append(suspects, suspect{
					at:     at,
					reason: fmt.Sprintf("%s has every object reconciled again every %s.", s.quote(at.Instr), period),
					fix:    fmt.Sprintf("Give %s a resync period of hours, or 0 for none.", s.quote(at.Instr)),
				})
			}
		}
	}
	return suspects
}
