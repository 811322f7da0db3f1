package defect

import (
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/churnctl/churnctl/internal/defect/checkout"
	"github.com/churnctl/churnctl/internal/defect/flow"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// maxFields bounds the fields of a finding that are followed.
const maxFields = 4

// program is a checkout, with what the stacks say of it.
type program struct {
	*checkout.Program
	graph *flow.Graph
	// seen holds the functions that are known to have run, by their names in the binary.
	seen map[*ssa.Function]string
}

func newProgram(loaded *checkout.Program, frames []stacks.Frame) *program {
	p := &program{Program: loaded, graph: flow.New(loaded.Functions), seen: map[*ssa.Function]string{}}
	for _, frame := range frames {
		if fn := p.Function(frame); fn != nil && p.seen[fn] == "" && checkout.Names(frame, fn) {
			p.seen[fn] = frame.Function
		}
	}
	return p
}

// search looks for the defect behind one finding.
type search struct {
	*program
	finding *report.Finding
	// object is the finding's first, and names are those of all, if the code can be held against them.
	object report.Object
	names  []string
	// paths are the finding's stacks, the root cause first.
	paths []path
	// running caches the functions that run below the paths' starts.
	running map[*ssa.Function]bool
}

// path is a stack in the checkout's code.
type path struct {
	// frame is the innermost, and line the line in it.
	frame *flow.Frame
	line  int
}

func newSearch(p *program, f *report.Finding, o Options) *search {
	s := &search{program: p, finding: f}
	if len(f.Objects) > 0 {
		s.object = f.Objects[0]
	}
	for _, object := range f.Objects {
		if !o.Anonymized && f.MoreObjects == 0 && object.Name != "" {
			s.names = append(s.names, object.Name)
		}
	}
	for _, frames := range pathsOf(f) {
		if found := s.follow(frames); found.frame != nil {
			s.paths = append(s.paths, found)
		}
	}
	return s
}

// follow finds a stack's calls in the code.
func (s *search) follow(frames []stacks.Frame) (p path) {
	for _, frame := range frames {
		if fn := s.Function(frame); fn != nil {
			p = path{s.graph.Enter(p.frame, s.siteOf(p, fn), fn), frame.Line}
		}
	}
	return p
}

// siteOf picks, of the calls on a path's last line, the one that leads to fn.
func (s *search) siteOf(p path, fn *ssa.Function) (site ssa.Instruction) {
	for _, call := range s.calls(p) {
		if slices.Contains(s.graph.Callees(call, p.frame), fn) {
			return call
		}
		for _, arg := range call.Common().Args {
			if slices.Contains(s.graph.Functions(arg, p.frame), fn) {
				return call
			}
		}
		site = call
	}
	return site
}

// calls returns those on a path's last line.
func (s *search) calls(p path) (calls []ssa.CallInstruction) {
	if p.frame == nil {
		return nil
	}
	for call := range flow.All[ssa.CallInstruction](p.frame.Func) {
		if s.Line(call.Common().Pos()) == p.line {
			calls = append(calls, call)
		}
	}
	return calls
}

// main returns the root-cause path. Its frame is nil if there is none.
func (s *search) main() path { return s.follow(s.finding.RootCause) }

// requests returns the calls in which the paths end, as far as they are wanted.
func (s *search) requests(wanted func(flow.Request) bool) (points []flow.Point) {
	for _, p := range s.paths {
		for _, call := range s.calls(p) {
			if wanted(flow.RequestOf(call)) {
				points = append(points, flow.Point{Instr: call, Frame: p.frame})
			}
		}
	}
	return points
}

// handovers returns where to start following a field, in the order to try: at the writes, and then at each call
// on the way there that is given an object. That gets past a helper whose inside cannot be followed.
func (s *search) handovers() (starts [][]flow.Point) {
	if writes := s.requests(flow.Request.Writes); len(writes) > 0 {
		starts = append(starts, writes)
	}
	if s.finding.Call == "" {
		return starts
	}
	for _, at := range slices.Backward(s.points(s.main())) {
		if flow.RequestOf(at.Instr).Verb == "" && len(objectsOf(at)) > 0 {
			starts = append(starts, []flow.Point{at})
		}
	}
	return starts
}

// objectsOf returns what a request sends, or the API objects among the arguments of any other call.
func objectsOf(call flow.Point) []ssa.Value {
	if request := flow.RequestOf(call.Instr); request.Verb != "" {
		return request.Objects
	}
	return slices.DeleteFunc(slices.Clone(arguments(call)), func(arg ssa.Value) bool { return !flow.IsObject(arg.Type()) })
}

// subjects returns the fields that keep changing.
func (s *search) subjects() (subjects []flow.Subject) {
	for _, field := range s.object.Fields[:min(len(s.object.Fields), maxFields)] {
		subjects = append(subjects, flow.Subject{Kind: s.object.Kind, Field: flow.ParsePath(field)})
	}
	return subjects
}

// sent returns all that can flow into a field of the objects that the writes send.
func (s *search) sent(subject flow.Subject, writes ...flow.Point) []*flow.Node {
	var starts []*flow.Node
	for _, write := range writes {
		for _, object := range objectsOf(write) {
			starts = append(starts, flow.Start(object, subject.Field, write))
		}
	}
	return s.graph.Trace(subject, starts...)
}

// inputs returns all that can flow into values.
func (s *search) inputs(at flow.Point, values ...ssa.Value) []*flow.Node {
	var starts []*flow.Node
	for _, v := range values {
		starts = append(starts, flow.Start(v, nil, at))
	}
	return s.graph.Trace(flow.Subject{}, starts...)
}

// runsEachTime reports whether a node's code runs in each reconcile, and not just when the program starts.
func (s *search) runsEachTime(n *flow.Node) bool {
	if len(s.paths) == 0 {
		return !n.Kept
	}
	if s.running == nil {
		s.running = map[*ssa.Function]bool{}
		for _, p := range s.paths {
			for f := p.frame; f != nil; f = f.Caller {
				s.running[f.Func] = true
			}
			for _, f := range s.graph.Below(outermost(p.frame)) {
				s.running[f.Func] = true
			}
		}
	}
	return s.running[outermost(n.Frame).Func]
}

func outermost(f *flow.Frame) *flow.Frame {
	for f.Caller != nil {
		f = f.Caller
	}
	return f
}

// everyCall returns the calls in all functions, each in a frame without a caller.
func (s *search) everyCall(wanted func(ssa.CallInstruction) bool) (points []flow.Point) {
	for _, fn := range s.Functions {
		for call := range flow.All[ssa.CallInstruction](fn) {
			if wanted(call) {
				points = append(points, flow.Point{Instr: call, Frame: s.graph.Root(fn)})
			}
		}
	}
	return points
}

// within returns the first wanted call among a call and those that run below it.
func (s *search) within(call ssa.CallInstruction, f *flow.Frame, wanted func(ssa.CallInstruction) bool) (flow.Point, bool) {
	if wanted(call) {
		return flow.Point{Instr: call, Frame: f}, true
	}
	for _, fn := range s.graph.Callees(call, f) {
		for inner, frame := range s.graph.Below(s.graph.Enter(f, call, fn)) {
			if wanted(inner) {
				return flow.Point{Instr: inner, Frame: frame}, true
			}
		}
	}
	return flow.Point{}, false
}

func arguments(p flow.Point) []ssa.Value {
	return flow.Arguments(p.Instr.(ssa.CallInstruction).Common())
}

// kindRead returns the kind that a read fetches, be it one object or a list, or nothing if its type does not tell.
func kindRead(read *flow.Node) string {
	v := read.Value
	if boxed, ok := v.(*ssa.MakeInterface); ok {
		v = boxed.X
	}
	return strings.TrimSuffix(flow.KindOf(v.Type()), "List")
}

func isRead(n *flow.Node) bool { return n.Role == flow.Read }
