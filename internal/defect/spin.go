package defect

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"time"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

func (s *search) busyLoop() []suspect {
	if suspects := s.readyChannels(); len(suspects) > 0 {
		return suspects
	}
	return append(s.restlessLoops(), s.zeroPeriods()...)
}

// restlessLoops returns the innermost endless loop on the path in which nothing waits but, perhaps, the call that the
// path goes through. The profile shows that this call does not.
func (s *search) restlessLoops() []suspect {
	at, found := s.repeatedWithoutPause(isEndless)
	if !found {
		return nil
	}
	return []suspect{{
		at:     at,
		reason: fmt.Sprintf("%s returns at once, and nothing else in this loop waits before it is called again.", s.quote(at.Instr)),
		fix:    fmt.Sprintf("Have %s block until there is work, or wait for a ticker when it finds none.", s.quote(at.Instr)),
	}}
}

// repeatedWithoutPause returns the innermost call on the path that a loop of some sort can come back to without waiting.
func (s *search) repeatedWithoutPause(isOfSort func(flow.Loop) bool) (flow.Point, bool) {
	for _, at := range slices.Backward(s.points(s.main())) {
		if slices.ContainsFunc(flow.Loops(at.Instr.Block()), isOfSort) && s.comesBack(at, nil, nil, nil) {
			return at, true
		}
	}
	return flow.Point{}, false
}

// isEndless reports whether a loop has no condition.
func isEndless(l flow.Loop) bool { return l.Head.Comment == "for.body" }

// zeroPeriods returns where one of apimachinery's loops is told to run the path's function with no pause.
func (s *search) zeroPeriods() (suspects []suspect) {
	onPath := map[*ssa.Function]bool{}
	for f := s.main().frame; f != nil; f = f.Caller {
		onPath[f.Func] = true
	}
	for _, at := range s.everyCall(func(call ssa.CallInstruction) bool { return flow.CalleeOf(call).In("util/wait") }) {
		runsPath, hasNoPause := false, false
		for _, arg := range arguments(at) {
			period, fixed := s.duration(arg, at.Frame)
			hasNoPause = hasNoPause || fixed && flow.TypeName(arg.Type()) == "Duration" && period < time.Millisecond
			runsPath = runsPath || slices.ContainsFunc(s.graph.Functions(arg, at.Frame), func(fn *ssa.Function) bool { return onPath[fn] })
		}
		if runsPath && hasNoPause {
			suspects = append(suspects, suspect{
				at:     at,
				reason: fmt.Sprintf("%s runs its function again with no pause, and that returns at once.", s.quote(at.Instr)),
				fix:    fmt.Sprintf("Give %s a period of a second or more.", s.quote(at.Instr)),
			})
		}
	}
	return suspects
}

// readyChannels returns the selects and receives on the path that never block.
func (s *search) readyChannels() (suspects []suspect) {
	for f := s.main().frame; f != nil && len(suspects) == 0; f = f.Caller {
		for instr := range flow.All[ssa.Instruction](f.Func) {
			at := flow.Point{Instr: instr, Frame: f}
			if s.spinsOnClosed(at) {
				suspects = append(suspects, suspect{
					at:     at,
					reason: "A closed channel is always ready, and the loop goes on after that, so this never blocks again.",
					fix:    "Leave the loop when the channel is closed, or set the channel to nil so that its case is never chosen.",
				})
			} else if choice, ok := instr.(*ssa.Select); ok && !choice.Blocking && s.comesBack(at, branch(choice, len(choice.States)), nil, nil) {
				suspects = append(suspects, suspect{
					at:     at,
					reason: "This select has a default, and nothing else in its loop waits, so it never blocks.",
					fix:    "Drop the default, or let it wait for a ticker.",
				})
			}
		}
	}
	return suspects
}

// spinsOnClosed reports whether a select or a receive runs again at once when a channel has been closed.
func (s *search) spinsOnClosed(at flow.Point) bool {
	switch instr := at.Instr.(type) {
	case *ssa.Select:
		for i, state := range instr.States {
			if state.Dir == types.RecvOnly && s.mayClose(state.Chan, at) && s.comesBack(at, branch(instr, i), state.Chan, instr) {
				return true
			}
		}
	case *ssa.UnOp:
		return instr.Op == token.ARROW && s.mayClose(instr.X, at) && s.comesBack(at, nil, instr.X, instr)
	}
	return false
}

// branch returns the block of a select's case. That after the last is the default.
func branch(choice *ssa.Select, index int) *ssa.BasicBlock {
	for _, b := range choice.Parent().Blocks {
		test, ok := flow.Condition(b).(*ssa.BinOp)
		if !ok || !isResult(test.X, choice, 0) {
			continue
		}
		switch tested, _ := constant.Int64Val(test.Y.(*ssa.Const).Value); {
		case int(tested) == index:
			return b.Succs[0]
		case int(tested) == index-1 && index == len(choice.States):
			return b.Succs[1]
		}
	}
	return nil
}

func isResult(v, of ssa.Value, index int) bool {
	extract, ok := v.(*ssa.Extract)
	return ok && extract.Tuple == of && extract.Index == index
}

// mayClose reports whether a channel is a context's, a watch's, or one that the program closes.
func (s *search) mayClose(channel ssa.Value, at flow.Point) bool {
	origins := s.inputs(at, channel)
	if slices.ContainsFunc(origins, func(n *flow.Node) bool { return flow.CalleeOf(n.Value).Is("Done", "ResultChan") }) {
		return true
	}
	for _, closing := range s.everyCall(func(call ssa.CallInstruction) bool {
		return flow.CalleeOf(call) == flow.Callee{Name: "close"}
	}) {
		for _, n := range s.inputs(closing, arguments(closing)[0]) {
			if _, made := n.Value.(*ssa.MakeChan); made && slices.ContainsFunc(origins, func(m *flow.Node) bool { return m.Value == n.Value }) {
				return true
			}
		}
	}
	return false
}

// comesBack reports whether control can get from a block, or from the point itself, back to the point without waiting.
// With a closed channel, it goes only where that receive's ok is false, and not where the channel is replaced.
func (s *search) comesBack(at flow.Point, from *ssa.BasicBlock, closed, receive ssa.Value) bool {
	seen, loops := map[*ssa.BasicBlock]bool{}, flow.Loops(at.Instr.Block())
	var walk func(b *ssa.BasicBlock, start int) bool
	walk = func(b *ssa.BasicBlock, start int) bool {
		for _, instr := range b.Instrs[start:] {
			if instr == at.Instr {
				return true
			}
			if s.waits(instr, at.Frame) || replaces(instr, closed) {
				return false
			}
		}
		for i, next := range b.Succs {
			whenOpen := i == 0 && isResult(flow.Condition(b), receive, 1)
			// A loop over a list or a map comes to an end.
			nextItem := i == 0 && slices.ContainsFunc(loops, func(l flow.Loop) bool { return l.Head == b && l.Over() != nil })
			if !seen[next] && !whenOpen && !nextItem && !replacedOn(b, next, closed) {
				if seen[next] = true; walk(next, 0) {
					return true
				}
			}
		}
		return false
	}
	if from == nil {
		return walk(at.Instr.Block(), slices.Index(at.Instr.Block().Instrs, at.Instr)+1)
	}
	return !replacedOn(from.Preds[0], from, closed) && walk(from, 0)
}

// replaces reports whether an instruction gives the loop another channel.
func replaces(instr ssa.Instruction, channel ssa.Value) bool {
	if load, ok := channel.(*ssa.UnOp); ok {
		store, stores := instr.(*ssa.Store)
		return stores && samePlace(store.Addr, load.X)
	}
	// A watch that is opened again has a new channel.
	return channel != nil && flow.CalleeOf(instr).Is("Watch")
}

// replacedOn reports whether the channel's variable has another value after an edge.
func replacedOn(from, to *ssa.BasicBlock, channel ssa.Value) bool {
	for _, instr := range to.Instrs {
		if phi, ok := instr.(*ssa.Phi); ok && slices.Contains(phi.Edges, channel) || ok && phi == channel {
			edge := phi.Edges[slices.Index(to.Preds, from)]
			_, merged := edge.(*ssa.Phi)
			return edge != channel && !merged
		}
	}
	return false
}

// waits reports whether an instruction lets the goroutine rest.
func (s *search) waits(instr ssa.Instruction, f *flow.Frame) bool {
	switch instr := instr.(type) {
	case *ssa.Select:
		return instr.Blocking
	case *ssa.UnOp:
		return instr.Op == token.ARROW
	case *ssa.Send:
		return true
	case *ssa.Call:
		_, rests := s.within(instr, f, func(call ssa.CallInstruction) bool {
			c := flow.CalleeOf(call)
			return isSlow(call) || c.Is("Wait") || c.In("workqueue") && c.Is("Get")
		})
		return rests
	}
	return false
}
