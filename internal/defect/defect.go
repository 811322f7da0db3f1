// Package defect goes from a finding and a checkout to the line that is wrong.
//
// Package checkout loads the source, and package flow follows values through it. Each cause has a search here that says
// what to look for. A search knows Go and Kubernetes' client libraries, and would rather name no line than a wrong one.
package defect

import (
	"context"
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/defect/checkout"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// searchSteps bounds the search for one finding, to some 20 s of CPU.
const searchSteps = 6_000_000

// Options say where to search.
type Options struct {
	// Dir is the checkout.
	Dir string
	// Anonymized says that the objects' names are stand-ins, which no code spells.
	Anonymized bool
	// Progress takes one line for the user.
	Progress func(string)
}

// method is how to search for the defect behind one cause.
type method struct {
	// sought completes "The search found no".
	sought string
	run    func(*search) []suspect
}

// methods lacks the causes that lie outside the operator's code.
var methods = map[string]method{
	"unstable-order":      {"map range or cache list that reaches the field unsorted", (*search).unstableOrder},
	"self-changing-value": {"clock, counter, random value or resourceVersion that reaches the field", (*search).selfChangingValue},
	"field-fight":         {"assignment that drops or overwrites the other value", (*search).fieldFight},
	"recreate-loop":       {"comparison that guards the delete and cannot hold", (*search).recreateLoop},
	"noop-writes":         {"comparison that guards the write and cannot hold", (*search).noopWrites},
	"runaway-create":      {"name or selector that hides the objects that were made before", (*search).runawayCreate},
	"tight-requeue":       {"short RequeueAfter or resync period", (*search).tightRequeue},
	"error-retry":         {"requeue or rate limiter that undoes the backoff", (*search).errorRetry},
	"failing-reconcile":   {"line that makes this error", (*search).failingReconcile},
	"noisy-trigger":       {"watch on that kind without a predicate", (*search).openWatches},
	"busy-loop":           {"loop that never waits", (*search).busyLoop},
	"backlog":             {"sleep in the worker", (*search).backlog},
	"conflict-storm":      {"slow step between the read and the write", (*search).conflictStorm},
	"costly-reconcile":    {"expensive call that is repeated with the same inputs", (*search).costlyReconcile},
	"gc-pressure":         {"value that keeps growing, or copy that is repeated", (*search).gcPressure},
	"watch-leak":          {"watch, informer or handler that is started again and again", (*search).watchLeak},
	"list-storm":          {"read that bypasses the cache, or loop that reopens a watch", (*search).listStorm},
}

// Find gives each finding its defects, or says in it why there are none. It fails only if ctx ends.
func Find(ctx context.Context, r *report.Report, d *report.Detail, o Options) error {
	if len(r.Findings) == 0 {
		return nil
	}
	c, err := checkout.Open(o.Dir)
	var pending []*report.Finding
	var paths []stacks.Frame
	for i := range r.Findings {
		f := &r.Findings[i]
		if _, searched := methods[f.Cause]; !searched {
			f.NoDefect = "This cause does not lie in the operator's code, so the checkout was not searched."
		} else if err != nil {
			f.NoDefect = notLoaded(err)
		} else if f.NoDefect = mismatch(c, r, d, i); f.NoDefect == "" {
			pending, paths = append(pending, f), slices.Concat(paths, slices.Concat(pathsOf(f)...))
		}
	}
	if len(pending) == 0 {
		return nil
	}
	seen := slices.Concat(paths, allFrames(d.Stacks))
	loaded, err := c.Load(ctx, seen, paths, o.Progress)
	if err != nil {
		for _, f := range pending {
			f.NoDefect = notLoaded(err)
		}
		return ctx.Err()
	}
	o.Progress(fmt.Sprintf("Searching %d functions", len(loaded.Functions)))
	p := newProgram(loaded, seen)
	for _, f := range pending {
		if ctx.Err() == nil {
			p.explain(f, o)
		}
	}
	return ctx.Err()
}

func notLoaded(err error) string { return fmt.Sprintf("The checkout did not load: %v.", err) }

// explain runs the search for a finding's cause.
func (p *program) explain(f *report.Finding, o Options) {
	// Code of a shape that no search foresaw must not cost the user a capture's report.
	defer func() {
		if cause := recover(); cause != nil {
			f.NoDefect = fmt.Sprintf("The search of the checkout failed, which is a bug in churnctl: %v.", cause)
		}
	}()
	s, m := newSearch(p, f, o), methods[f.Cause]
	p.graph.Budget = searchSteps
	suspects := m.run(s)
	// Many suspects rest on what a trace did not find.
	if p.graph.Budget <= 0 {
		f.NoDefect = "The search of the checkout gave up, because too much code reaches that line."
		return
	}
	if f.Defects = s.describe(suspects); len(f.Defects) > 0 {
		f.Fix = f.Defects[0].Fix
		return
	}
	f.NoDefect = "The search of the checkout found no " + m.sought + "."
	if len(s.paths) == 0 {
		f.NoDefect += " No stack showed where to start."
	}
	if len(p.Problems) > 0 {
		f.NoDefect += fmt.Sprintf(" It left out the packages that did not load, such as: %v.", p.Problems[0])
	}
}

// pathsOf returns the stacks that lead to a finding's line.
func pathsOf(f *report.Finding) [][]stacks.Frame {
	return append([][]stacks.Frame{f.RootCause}, f.Candidates...)
}

// allFrames returns each frame of the profiles and traces once.
func allFrames(table *stacks.Table) (frames []stacks.Frame) {
	seen := map[stacks.FrameID]bool{}
	for id := 1; id < table.Len(); id++ {
		if _, frame := table.Pop(stacks.ID(id)); !seen[frame] {
			seen[frame], frames = true, append(frames, table.Frame(frame))
		}
	}
	return frames
}
