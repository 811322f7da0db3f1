package defect

import (
	"fmt"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

// watchLeak returns the calls that start a watch or add a handler below a function that runs again and again: a
// reconciler, or one that the profiles catch in a loop. No stack shows who started a goroutine.
func (s *search) watchLeak() (suspects []suspect) {
	for _, fn := range s.Functions {
		if s.seen[fn] == "" && fn.Name() != "Reconcile" {
			continue
		}
		for call, f := range s.graph.Below(s.graph.Root(fn)) {
			at := flow.Point{Instr: call, Frame: f}
			if startsWatching(call) && (fn.Name() == "Reconcile" || isInEndlessLoop(at)) && !isStoppedInPlace(call) {
				suspects = append(suspects, suspect{
					at:     at,
					reason: fmt.Sprintf("%s runs again and again, and what it starts outlives the call.", s.quote(call)),
					fix:    fmt.Sprintf("Call %s once, or stop what the last call started before the next.", s.quote(call)),
				})
			}
		}
	}
	return suspects
}

func startsWatching(call ssa.CallInstruction) bool {
	c := flow.CalleeOf(call)
	runsInformer := c.In("client-go/tools/cache") && c.Starts("Run")
	opensWatch := c.Is("Watch") && c.Receiver != "" && call.Common().IsInvoke()
	return runsInformer || opensWatch || c.Starts("AddEventHandler")
}

func isInEndlessLoop(at flow.Point) bool {
	for p := range at.Outward() {
		if slices.ContainsFunc(flow.Loops(p.Instr.Block()), isEndless) {
			return true
		}
	}
	return false
}

// isStoppedInPlace reports whether the function that opens a watch always defers its end, or hands the watch to its caller.
func isStoppedInPlace(call ssa.CallInstruction) bool {
	fn := call.Parent()
	for deferred := range flow.All[*ssa.Defer](fn) {
		if flow.CalleeOf(deferred).Is("Stop", "RemoveEventHandler") && !flow.Reaches(fn, call, nil, deferred) {
			return true
		}
	}
	results := fn.Signature.Results()
	return results.Len() > 0 && flow.TypePackage(results.At(0).Type()) == "k8s.io/apimachinery/pkg/watch"
}
