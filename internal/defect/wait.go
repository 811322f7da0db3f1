package defect

import (
	"fmt"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

// isSlow knows the calls that wait for the clock, or for another server than the API's.
func isSlow(call ssa.CallInstruction) bool {
	c := flow.CalleeOf(call)
	return isSleep(c) || c.In("net/http") && c.Is("Do", "Get", "Post", "Head") && c.Receiver != "Header" || c.In("os/exec") && c.Is("Run", "Output", "CombinedOutput")
}

func isSleep(c flow.Callee) bool {
	return c.In("time", "clock") && c.Is("Sleep") || c.In("util/wait") && c.Starts("Poll", "ExponentialBackoff")
}

func (s *search) backlog() (suspects []suspect) {
	p := s.main()
	for _, call := range s.calls(p) {
		if isSleep(flow.CalleeOf(call)) {
			suspects = append(suspects, suspect{
				at:     flow.Point{Instr: call, Frame: p.frame},
				reason: fmt.Sprintf("%s holds up a worker, and all the keys that wait behind it.", s.quote(call)),
				fix:    fmt.Sprintf("Return with a RequeueAfter in place of %s, or give the controller more workers.", s.quote(call)),
			})
		}
	}
	return append(suspects, s.setups(p)...)
}

// conflictStorm returns what takes long between the read of an object and its write, so that it has changed by then.
func (s *search) conflictStorm() (suspects []suspect) {
	hot := s.hot()
	for _, write := range s.requests(flow.Request.Writes) {
		for _, n := range s.sent(flow.Subject{Kind: s.object.Kind, Field: flow.Path{flow.Identity}}, write) {
			if !isRead(n) {
				continue
			}
			for _, between := range callsBetween(n.Point(), write) {
				if slow, ok := s.within(between.Instr.(ssa.CallInstruction), between.Frame, isSlow); ok {
					suspects = append(suspects, suspect{
						at:     slow,
						reason: fmt.Sprintf("%s waits between the read and the write, so the object has changed by then.", s.quote(slow.Instr)),
						fix:    fmt.Sprintf("Run %s before the object is read, or send a patch, which needs no resourceVersion.", s.quote(slow.Instr)),
					})
				}
				if hot.frame != nil && slices.ContainsFunc(s.points(hot), func(p flow.Point) bool { return p.Instr == between.Instr }) {
					suspects = append(s.repeats(hot), suspects...)
				}
			}
		}
	}
	return suspects
}

// callsBetween returns the calls that can run after one point and before another.
func callsBetween(first, last flow.Point) (calls []flow.Point) {
	for end := range last.Outward() {
		var start ssa.Instruction
		for p := range first.Outward() {
			if p.Frame == end.Frame {
				start = p.Instr
			}
		}
		for call := range flow.All[*ssa.Call](end.Frame.Func) {
			fn := end.Frame.Func
			if call != start && call != end.Instr && flow.Reaches(fn, start, call, end.Instr) && flow.Reaches(fn, call, end.Instr, start) {
				calls = append(calls, flow.Point{Instr: call, Frame: end.Frame})
			}
		}
		if start != nil {
			return calls
		}
	}
	return nil
}
