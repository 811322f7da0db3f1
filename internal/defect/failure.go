package defect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

// minErrorText is the least fixed text, in bytes, by which an error is told from others.
const minErrorText = 12

var formatVerb = regexp.MustCompile(`%[-+# 0-9.\[\]*]*[a-zA-Z%]`)

// failingReconcile returns the line that makes the error that the finding quotes. One that only wraps another is not its cause.
func (s *search) failingReconcile() (suspects []suspect) {
	_, text, _ := strings.Cut(s.finding.Summary, ":")
	for _, at := range s.everyCall(func(call ssa.CallInstruction) bool {
		c := flow.CalleeOf(call)
		return c.In("fmt", "errors") && c.Is("Errorf", "New") && call.Parent().Name() != "init"
	}) {
		args := arguments(at)
		format, fixed := s.graph.Text(args[0], at.Frame)
		if fixed && !slices.ContainsFunc(flow.Spread(args[len(args)-1]), holdsError) && printedBy(text, format) {
			suspects = append(suspects, suspect{
				at:     at,
				reason: "This line makes the error that the reconciles keep failing with.",
				fix:    fmt.Sprintf("Check the condition before %s against the objects that fail. If it is right, report it in their status and return a TerminalError.", s.quote(at.Instr)),
			})
		}
	}
	if len(suspects) > 1 {
		return nil
	}
	return suspects
}

func holdsError(v ssa.Value) bool {
	converted, ok := v.(*ssa.ChangeInterface)
	return ok && flow.IsError(converted.X.Type()) || flow.CalleeOf(v).Is("Error")
}

// printedBy reports whether text holds a format's fixed parts in their order.
func printedBy(text, format string) bool {
	matched := 0
	for _, part := range formatVerb.Split(format, -1) {
		_, rest, found := strings.Cut(text, part)
		if !found {
			return false
		}
		text, matched = rest, matched+len(part)
	}
	return matched >= minErrorText
}
