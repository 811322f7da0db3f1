package flow

import (
	"go/constant"
	"go/token"
	"go/types"
	"iter"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// maxDepth bounds the calls that are followed below one another.
const maxDepth = 32

// Graph indexes a program's functions. It is not safe for concurrent use.
type Graph struct {
	// Budget is the steps that traces may still take. Once it is spent, they find nothing.
	Budget int

	methods  map[string][]*ssa.Function
	callers  map[*ssa.Function][]ssa.CallInstruction
	closures map[*ssa.Function]*ssa.MakeClosure
	fields   map[*types.Var][]*ssa.FieldAddr
	globals  map[*ssa.Global][]ssa.Instruction
	frames   map[Frame]*Frame
	targets  map[*types.Func][]*ssa.Function
}

// New indexes the functions.
func New(functions []*ssa.Function) *Graph {
	g := &Graph{
		methods: map[string][]*ssa.Function{}, callers: map[*ssa.Function][]ssa.CallInstruction{},
		closures: map[*ssa.Function]*ssa.MakeClosure{}, fields: map[*types.Var][]*ssa.FieldAddr{},
		globals: map[*ssa.Global][]ssa.Instruction{}, frames: map[Frame]*Frame{}, targets: map[*types.Func][]*ssa.Function{},
	}
	for _, fn := range functions {
		if fn.Signature.Recv() != nil {
			g.methods[fn.Name()] = append(g.methods[fn.Name()], fn)
		}
	}
	for _, fn := range functions {
		for instr := range All[ssa.Instruction](fn) {
			g.index(instr)
		}
	}
	return g
}

func (g *Graph) index(instr ssa.Instruction) {
	switch instr := instr.(type) {
	case ssa.CallInstruction:
		for _, callee := range g.declared(instr.Common()) {
			g.callers[callee] = append(g.callers[callee], instr)
		}
	case *ssa.MakeClosure:
		g.closures[instr.Fn.(*ssa.Function)] = instr
	case *ssa.FieldAddr:
		for _, step := range fieldSteps(instr.X.Type(), instr.Field) {
			g.fields[step.field] = append(g.fields[step.field], instr)
		}
	}
	for _, operand := range instr.Operands(nil) {
		if global, ok := (*operand).(*ssa.Global); ok {
			g.globals[global] = append(g.globals[global], instr)
		}
	}
}

// All yields a function's instructions of one type.
func All[T any](fn *ssa.Function) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, block := range fn.Blocks {
			for _, instr := range block.Instrs {
				if typed, ok := instr.(T); ok && !yield(typed) {
					return
				}
			}
		}
	}
}

// Frame is one run of a function. Equal frames are the same pointer.
type Frame struct {
	Func *ssa.Function
	// Site is the instruction of Caller that calls the function or makes its closure. Either is nil if unknown.
	Site   ssa.Instruction
	Caller *Frame
	depth  int
}

// Enter returns the frame in which caller runs fn. A recursion comes back to the frame that it had.
func (g *Graph) Enter(caller *Frame, site ssa.Instruction, fn *ssa.Function) *Frame {
	key := Frame{Func: fn, Site: site, Caller: caller}
	for f := caller; f != nil; f = f.Caller {
		if f.Site == site && f.Func == fn {
			return f
		}
		key.depth++
	}
	if g.frames[key] == nil {
		g.frames[key] = &key
	}
	return g.frames[key]
}

// Root returns the frame of a function whose caller is unknown.
func (g *Graph) Root(fn *ssa.Function) *Frame { return g.Enter(nil, nil, fn) }

// Point is an instruction in a frame.
type Point struct {
	Instr ssa.Instruction
	Frame *Frame
}

// Outward yields the point, and then the call that leads to it in each frame above.
func (p Point) Outward() iter.Seq[Point] {
	return func(yield func(Point) bool) {
		for at := p; at.Frame != nil; at = (Point{at.Frame.Site, at.Frame.Caller}) {
			if at.Instr != nil && !yield(at) {
				return
			}
		}
	}
}

// Arguments returns a call's arguments, with the receiver first.
func Arguments(call *ssa.CallCommon) []ssa.Value {
	if call.IsInvoke() {
		return append([]ssa.Value{call.Value}, call.Args...)
	}
	return call.Args
}

// Argument returns what the caller passed for a parameter, or nil if that is unknown.
func (f *Frame) Argument(p *ssa.Parameter) ssa.Value {
	call, ok := f.Site.(ssa.CallInstruction)
	if !ok {
		return nil
	}
	// A stack leaves out the library between a call and its callback.
	args, i := Arguments(call.Common()), slices.Index(f.Func.Params, p)
	if name := CalleeOf(call).Name; len(args) != len(f.Func.Params) || i < 0 || name != "" && name != f.Func.Name() {
		return nil
	}
	return args[i]
}

// Captured returns the variable that a closure has captured, and the frame that it belongs to.
func (g *Graph) Captured(v *ssa.FreeVar, f *Frame) (ssa.Value, *Frame) {
	closure := g.closures[v.Parent()]
	if closure == nil {
		return nil, nil
	}
	for f != nil && f.Func != closure.Parent() {
		f = f.Caller
	}
	if f == nil {
		f = g.Root(closure.Parent())
	}
	return closure.Bindings[slices.Index(v.Parent().FreeVars, v)], f
}

// Callees returns the functions with a body that a call may run.
func (g *Graph) Callees(call ssa.CallInstruction, f *Frame) []*ssa.Function {
	common := call.Common()
	switch {
	case f.depth >= maxDepth || RequestOf(call).Verb != "" || strings.HasPrefix(CalleeOf(call).Name, "DeepCopy"):
		return nil
	case common.IsInvoke() || common.StaticCallee() != nil:
		return g.declared(common)
	}
	return g.Functions(common.Value, f)
}

func (g *Graph) declared(call *ssa.CallCommon) []*ssa.Function {
	if !call.IsInvoke() {
		return withBody(call.StaticCallee())
	}
	contract, _ := call.Value.Type().Underlying().(*types.Interface)
	// Everything implements a library's small interfaces, such as Stringer, and hardly any of it is meant.
	if contract == nil || IsError(call.Value.Type()) || isLibraryType(call.Value.Type()) {
		return nil
	}
	targets, known := g.targets[call.Method]
	if !known {
		for _, method := range g.methods[call.Method.Name()] {
			if types.Implements(types.NewPointer(deref(method.Signature.Recv().Type())), contract) {
				targets = append(targets, method)
			}
		}
		g.targets[call.Method] = targets
	}
	return targets
}

// withBody returns the declared function behind an instance or a bound method, if its body was read.
func withBody(fn *ssa.Function) []*ssa.Function {
	if fn == nil {
		return nil
	}
	if object, ok := fn.Object().(*types.Func); ok {
		fn = fn.Prog.FuncValue(object.Origin())
	}
	if fn == nil || fn.Blocks == nil {
		return nil
	}
	return []*ssa.Function{fn}
}

// Functions returns what a value of a function type may be.
func (g *Graph) Functions(v ssa.Value, f *Frame) (found []*ssa.Function) {
	seen := map[ssa.Value]bool{}
	var follow func(ssa.Value, *Frame)
	follow = func(v ssa.Value, f *Frame) {
		if v == nil || seen[v] {
			return
		}
		seen[v] = true
		switch v := v.(type) {
		case *ssa.Function:
			found = append(found, withBody(v)...)
		case *ssa.MakeClosure:
			follow(v.Fn, f)
		case *ssa.ChangeType:
			follow(v.X, f)
		case *ssa.UnOp:
			follow(v.X, f)
		case *ssa.Parameter:
			follow(f.Argument(v), f.Caller)
		case *ssa.FreeVar:
			follow(g.Captured(v, f))
		case *ssa.Phi:
			for _, edge := range v.Edges {
				follow(edge, f)
			}
		case *ssa.Call:
			for _, callee := range withBody(v.Call.StaticCallee()) {
				for r := range All[*ssa.Return](callee) {
					follow(r.Results[0], g.Enter(f, v, callee))
				}
			}
		case *ssa.Alloc, *ssa.Global, *ssa.FieldAddr:
			for _, store := range g.Stores(v) {
				follow(store.Val, g.near(f, store.Parent()))
			}
		}
	}
	follow(v, f)
	return found
}

// near returns f if it runs fn, and a frame without a caller otherwise.
func (g *Graph) near(f *Frame, fn *ssa.Function) *Frame {
	if f != nil && f.Func == fn {
		return f
	}
	return g.Root(fn)
}

// Stores returns the assignments to a variable, or to a field of any value of its struct's type.
func (g *Graph) Stores(address ssa.Value) (stores []*ssa.Store) {
	addresses := []ssa.Value{address}
	if field, ok := address.(*ssa.FieldAddr); ok {
		addresses = nil
		for _, step := range fieldSteps(field.X.Type(), field.Field) {
			for _, other := range g.fields[step.field] {
				addresses = append(addresses, other)
			}
		}
	}
	for _, a := range addresses {
		for _, user := range g.users(a) {
			if store, ok := user.(*ssa.Store); ok && store.Addr == a {
				stores = append(stores, store)
			}
		}
	}
	return stores
}

// Addresses returns each use of the Go field at which a path into a type ends, in whichever value.
func (g *Graph) Addresses(t types.Type, path Path) []*ssa.FieldAddr {
	return g.fields[fieldAt(t, path)]
}

func (g *Graph) users(v ssa.Value) []ssa.Instruction {
	if global, ok := v.(*ssa.Global); ok {
		return g.globals[global]
	}
	if users := v.Referrers(); users != nil {
		return *users
	}
	return nil
}

// Constant returns a value that is fixed in this frame, or nil.
func (g *Graph) Constant(v ssa.Value, f *Frame) constant.Value {
	switch v := v.(type) {
	case *ssa.Const:
		return v.Value
	case *ssa.Convert:
		return g.Constant(v.X, f)
	case *ssa.ChangeType:
		return g.Constant(v.X, f)
	case *ssa.MakeInterface:
		return g.Constant(v.X, f)
	case *ssa.Parameter:
		return g.Constant(f.Argument(v), f.Caller)
	case *ssa.UnOp:
		// A package's variable that is set once serves as a constant.
		if _, global := v.X.(*ssa.Global); global && v.Op == token.MUL {
			if stores := g.Stores(v.X); len(stores) == 1 {
				if fixed, ok := stores[0].Val.(*ssa.Const); ok {
					return fixed.Value
				}
			}
		}
	}
	return nil
}

// Text returns a string that is fixed in this frame.
func (g *Graph) Text(v ssa.Value, f *Frame) (string, bool) {
	if c := g.Constant(v, f); c != nil && c.Kind() == constant.String {
		return constant.StringVal(c), true
	}
	return "", false
}

func (g *Graph) keySteps(key ssa.Value, f *Frame) Path {
	if text, ok := g.Text(key, f); ok {
		return named(text)
	}
	return Path{Item}
}

// Below yields the calls that fn makes, and those of the functions and closures below it, each function once and the nearest first.
func (g *Graph) Below(start *Frame) iter.Seq2[ssa.CallInstruction, *Frame] {
	return func(yield func(ssa.CallInstruction, *Frame) bool) {
		seen, queue := map[*ssa.Function]bool{start.Func: true}, []*Frame{start}
		for ; len(queue) > 0; queue = queue[1:] {
			f := queue[0]
			for instr := range All[ssa.Instruction](f.Func) {
				var next []*ssa.Function
				switch instr := instr.(type) {
				case ssa.CallInstruction:
					if !yield(instr, f) {
						return
					}
					next = g.Callees(instr, f)
				case *ssa.MakeClosure:
					next = g.Functions(instr, f)
				}
				for _, fn := range next {
					if !seen[fn] {
						seen[fn], queue = true, append(queue, g.Enter(f, instr, fn))
					}
				}
			}
		}
	}
}
