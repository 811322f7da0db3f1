package defect

import (
	"fmt"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

// listStorm returns the read that reaches the API server, and where its reader was made.
func (s *search) listStorm() (suspects []suspect) {
	if slices.ContainsFunc(s.calls(s.main()), func(call ssa.CallInstruction) bool { return flow.CalleeOf(call).Is("Watch") }) {
		return s.reopenings()
	}
	reads := s.requests(flow.Request.Reads)
	if len(reads) == 0 {
		return nil
	}
	at := reads[0]
	suspects = append(suspects, suspect{
		at:     at,
		reason: fmt.Sprintf("%s asks the API server each time, and not a cache.", s.quote(at.Instr)),
		fix:    fmt.Sprintf("In place of %s, read from the manager's cache or an informer's lister.", s.quote(at.Instr)),
	})
	for _, n := range s.inputs(at, arguments(at)[0]) {
		if flow.CalleeOf(n.Value).Is("GetAPIReader") {
			suspects = append(suspects, suspect{
				at: n.Point(), trail: n,
				reason: fmt.Sprintf("%s gives the reader that bypasses the cache.", s.quote(n.Point().Instr)),
				fix:    "Pass the manager's client for this read, which serves it from the cache.",
			})
		}
	}
	return suspects
}

// reopenings returns the innermost loop that can open the watch again with no pause.
func (s *search) reopenings() []suspect {
	at, found := s.repeatedWithoutPause(func(flow.Loop) bool { return true })
	if !found {
		return nil
	}
	return []suspect{{
		at:     at,
		reason: fmt.Sprintf("When the watch ends, this loop calls %s again with no pause.", s.quote(at.Instr)),
		fix:    fmt.Sprintf("Back off before %s is called again, and list anew after 410 Gone, as an informer does.", s.quote(at.Instr)),
	}}
}
