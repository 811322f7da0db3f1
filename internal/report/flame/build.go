package flame

import (
	"slices"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

// Build returns the tree whose levels are the trigger, the controller and then
// the stack, with the root-cause path of each finding marked, unless it is the result of another.
func Build(r *report.Report, d *report.Detail) *Tree {
	b := newBuilder(d)
	perNano, cores := scales(r, d)
	marked := make([]bool, len(r.Findings))
	for i, f := range r.Findings {
		marked[i] = len(f.RootCause) > 0 && phrase.Source(r, f) == 0
	}
	type group struct {
		process, finding int
		part             string
	}
	parts := map[group]*Node{}
	var last group
	var top *Node
	for _, s := range d.Samples {
		if g := (group{s.Process, s.Finding, s.Part}); top == nil || g != last {
			if parts[g] == nil {
				parts[g] = b.child(b.trigger(r, s), stacks.Frame{Function: PartName(s)}, Part, 0)
			}
			last, top = g, parts[g]
		}
		var f *report.Finding
		if s.Finding != report.NoFinding && marked[s.Finding] {
			f = &r.Findings[s.Finding]
		}
		b.place(top, f, s.Whole).node.add(s.Nanos, perNano[s.Process])
	}
	b.Root.sum()
	for i, f := range r.Findings {
		if marked[i] {
			b.pin(i, f, b.trigger(r, report.Sample{Finding: i}))
		}
	}
	return b.finish(cores)
}

// Raw returns the tree of the stacks as they were observed.
func Raw(r *report.Report, d *report.Detail) *Tree {
	b := newBuilder(d)
	perNano, cores := scales(r, d)
	for _, s := range d.Samples {
		b.place(b.Root, nil, s.Stack).node.add(s.Nanos, perNano[s.Process])
	}
	b.Root.sum()
	return b.finish(cores)
}

// TriggerName says what a sample's CPU was spent for.
func TriggerName(r *report.Report, s report.Sample) string {
	if s.Finding == report.NoFinding {
		return "no finding: " + phrase.Process(r.Processes[s.Process], r.Processes)
	}
	f := r.Findings[s.Finding]
	if trigger := phrase.Trigger(f); trigger != "" {
		return f.Cause + ": " + trigger
	}
	return f.Cause + ": " + phrase.Subject(f)
}

// PartName is the controller or other part of its process that a sample belongs to.
func PartName(s report.Sample) string {
	if s.Part == "" {
		return "other"
	}
	return s.Part
}

type builder struct {
	*Tree
	table   *stacks.Table
	origins origins
	// path holds where each caller of the last stack was hung, outermost first. The next stack mostly starts alike.
	path []position
	// unplaced is room for the rest of a stack, innermost first.
	unplaced []stacks.ID
}

// position is where a stack ends, and how many frames of the root cause it has passed.
type position struct {
	stack  stacks.ID
	node   *Node
	passed int
}

// astray stands in for the count of a stack that has left the root-cause path.
const astray = -1

func newBuilder(d *report.Detail) *builder {
	return &builder{Tree: newTree(), table: d.Stacks}
}

func (b *builder) trigger(r *report.Report, s report.Sample) *Node {
	kind := Trigger
	if s.Finding == report.NoFinding {
		kind = Group
	}
	return b.child(b.Root, stacks.Frame{Function: TriggerName(r, s)}, kind, 0)
}

func (n *Node) add(nanos int64, perNano float64) {
	n.Self += nanos
	n.Weight += float64(nanos) * perNano
}

// place hangs a stack from top. The root cause omits plumbing, so its frames are
// sought in order but not side by side. Lines count: a helper that seven sites
// call is marked under the guilty one alone.
func (b *builder) place(top *Node, f *report.Finding, stack stacks.ID) position {
	if len(b.path) == 0 || b.path[0].node != top {
		b.path = append(b.path[:0], position{node: top})
	}
	// A caller's ID is lower than its callee's, so the two stacks meet where neither is higher.
	b.unplaced = b.unplaced[:0]
	for last := b.path[len(b.path)-1].stack; last != stack; last = b.path[len(b.path)-1].stack {
		if last > stack {
			b.path = b.path[:len(b.path)-1]
		} else {
			b.unplaced = append(b.unplaced, stack)
			stack, _ = b.table.Pop(stack)
		}
	}
	for _, id := range slices.Backward(b.unplaced) {
		b.path = append(b.path, b.hang(b.path[len(b.path)-1], f, id))
	}
	return b.path[len(b.path)-1]
}

// hang returns the position of a stack, given its caller's.
func (b *builder) hang(at position, f *report.Finding, stack stacks.ID) position {
	_, id := b.table.Pop(stack)
	frame, kind := b.origins.of(b.table, id)
	step := 0
	switch {
	case f == nil || at.passed == astray:
	case at.passed == len(f.RootCause):
		if f.Call != "" && kind != Runtime {
			step = at.passed + 1
		}
		at.passed = astray
	case frame.Function == f.RootCause[at.passed].Function:
		step = at.passed + 1
		if line := f.RootCause[at.passed].Line; line == 0 || line == frame.Line {
			at.passed++
		} else {
			at.passed = astray
		}
	}
	at.stack, at.node = stack, b.child(at.node, frame, kind, step)
	return at
}

// pin picks the branch that follows f's root cause furthest, and completes it
// with empty nodes: a call that only waits has no samples.
func (b *builder) pin(index int, f report.Finding, trigger *Node) {
	end := trigger
	walk([]*Node{trigger}, func(path []*Node) bool {
		if n := path[len(path)-1]; n.Step > end.Step || n.Step == end.Step && n.Weight > end.Weight {
			end = n
		}
		return true
	})
	steps := slices.Clone(f.RootCause)
	if f.Call != "" {
		steps = append(steps, stacks.Frame{Function: f.Call})
	}
	for end.Step < len(steps) {
		end = b.child(end, steps[end.Step], Own, end.Step+1)
	}
	path := Path{Finding: index}
	for n := end; n != nil; n = n.parent {
		n.Pinned = true
		if n.Step > 0 && n.Step <= len(steps) {
			path.Steps = append(path.Steps, n)
		}
	}
	slices.Reverse(path.Steps)
	b.Paths = append(b.Paths, path)
}

func (t *Tree) finish(cores bool) *Tree {
	t.Cores, t.nodes = cores, nil
	t.Root.sort()
	return t
}
