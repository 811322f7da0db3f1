package flow

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// effect is an instruction that changes what lies at a path inside a value.
type effect struct {
	role Role
	cursor
	instr ssa.Instruction
	// from is what an assignment stores.
	from []ssa.Value
	// replaces says that nothing is left of what was at the path.
	replaces bool
}

// sorted is the role of an effect that puts a list in order. It becomes no node.
const sorted Role = -1

// cursor is a value through which the one in question can be changed.
type cursor struct {
	value ssa.Value
	// path is what is left of the path in question.
	path  Path
	frame *Frame
	// route holds the calls that lead from the first frame to this one.
	route []ssa.Instruction
	// vague says that it may be another item than the one in question, or only a part of it.
	vague bool
	// outside counts the steps from a container that holds the value to a place within the value.
	outside int
}

// into returns the cursor at a part of its value, if the path leads there.
func (c cursor) into(part ssa.Value, steps Path) (cursor, bool) {
	if !c.path.Overlaps(steps) {
		return c, false
	}
	c.vague = c.vague || len(steps) > len(c.path) || slices.Contains(steps, Item)
	c.value, c.path, c.outside = part, c.path[min(len(steps), len(c.path)):], max(0, c.outside-len(steps))
	return c, true
}

type scanKey struct {
	value ssa.Value
	path  string
	frame *Frame
}

// scan looks forward from a value for its effects, through aliases, calls and closures.
type scan struct {
	*tracer
	seen    map[scanKey]bool
	effects []effect
}

func (t *tracer) effectsOn(v ssa.Value, path Path, f *Frame) []effect {
	key := scanKey{v, path.String(), f}
	if _, known := t.scans[key]; !known && isShared(v.Type()) {
		s := scan{tracer: t, seen: map[scanKey]bool{}}
		s.follow(cursor{value: v, path: path, frame: f}, nil)
		t.scans[key] = s.effects
	}
	return t.scans[key]
}

// follow goes on at a part of the cursor's value.
func (s *scan) follow(c cursor, steps Path) {
	c, onPath := c.into(c.value, steps)
	key := scanKey{c.value, c.path.String(), c.frame}
	if !onPath || s.seen[key] || len(c.path) > maxPath || s.isOtherKind(c.value, c.path) || !s.spend() {
		return
	}
	s.seen[key] = true
	for _, user := range s.users(c.value) {
		if user.Parent() == c.frame.Func {
			s.use(c, user)
		}
	}
}

func (s *scan) alias(c cursor, v ssa.Value, steps Path) {
	if v != nil && isShared(v.Type()) {
		c.value = v
		s.follow(c, steps)
	}
}

func (s *scan) add(c cursor, role Role, instr ssa.Instruction, replaces bool, from ...ssa.Value) {
	c.route = append(slices.Clip(c.route), instr)
	s.effects = append(s.effects, effect{role, c, instr, from, replaces && !c.vague})
}

func (s *scan) use(c cursor, user ssa.Instruction) {
	switch user := user.(type) {
	case *ssa.FieldAddr:
		s.alias(c, user, fieldSteps(user.X.Type(), user.Field))
	case *ssa.IndexAddr:
		s.alias(c, user, Path{Item})
		// Filling a list by index gives it an order, as append does.
		if c.outside == 0 && len(c.path) > 0 && c.path[0] == Order {
			for _, store := range s.Stores(user) {
				s.add(c, Assigned, store, false)
			}
		}
	case *ssa.Lookup:
		if user.X == c.value {
			s.alias(c, result(user, 0), s.keySteps(user.Index, c.frame))
		}
	case *ssa.UnOp:
		if user.Op == token.MUL {
			s.alias(c, user, nil)
		}
	case *ssa.TypeAssert:
		s.alias(c, result(user, 0), nil)
	case *ssa.MakeInterface, *ssa.ChangeInterface, *ssa.ChangeType, *ssa.Slice, *ssa.Phi:
		s.alias(c, user.(ssa.Value), nil)
	case *ssa.Store:
		if user.Addr != c.value {
			s.hold(c, user.Addr)
		} else if c.outside == 0 {
			s.add(c, Assigned, user, true, user.Val)
		}
	case *ssa.MapUpdate:
		if user.Map == c.value {
			s.mapUpdate(c, user)
		}
	case *ssa.MakeClosure:
		fn := user.Fn.(*ssa.Function)
		s.enter(c, user, fn, fn.FreeVars[slices.Index(user.Bindings, c.value)])
	case *ssa.Return:
		if call, ok := c.frame.Site.(*ssa.Call); ok && len(c.route) > 0 && c.route[len(c.route)-1] == call {
			returned := result(call, slices.Index(user.Results, c.value))
			c.frame, c.route = c.frame.Caller, c.route[:len(c.route)-1]
			s.alias(c, returned, nil)
		}
	case ssa.CallInstruction:
		for i, arg := range Arguments(user.Common()) {
			if arg == c.value {
				s.call(c, user, i)
			}
		}
	}
}

// result returns one of the values of an instruction, or nil if it is not used.
func result(v ssa.Value, index int) ssa.Value {
	if _, several := v.Type().(*types.Tuple); !several {
		return v
	}
	for _, user := range *v.Referrers() {
		if extract, ok := user.(*ssa.Extract); ok && extract.Index == index {
			return extract
		}
	}
	return nil
}

// hold goes on at the variable or struct that the value is stored in.
func (s *scan) hold(c cursor, address ssa.Value) {
	var steps Path
	for {
		switch a := address.(type) {
		case *ssa.FieldAddr:
			address, steps = a.X, fieldSteps(a.X.Type(), a.Field).Then(steps...)
		case *ssa.IndexAddr:
			address, steps = a.X, Path{Item}.Then(steps...)
		case *ssa.Alloc:
			c.path, c.outside = steps.Then(c.path...), len(steps)+max(c.outside, 1)
			s.alias(c, a, nil)
			return
		default:
			return
		}
	}
}

func (s *scan) mapUpdate(c cursor, update *ssa.MapUpdate) {
	if source := copiedMap(update); source != nil && c.outside <= 1 {
		s.add(c, Assigned, update, false, source)
	} else if at, ok := c.into(c.value, s.keySteps(update.Key, c.frame)); ok && at.outside == 0 {
		from := []ssa.Value{update.Value}
		if len(c.path) == 0 {
			from = append(from, update.Key)
		}
		s.add(at, Assigned, update, true, from...)
	}
}

// copiedMap returns from for `for k, v := range from { to[k] = v }`, which keeps each value under its key.
func copiedMap(update *ssa.MapUpdate) ssa.Value {
	key, _ := update.Key.(*ssa.Extract)
	switch value := update.Value.(type) {
	case *ssa.Extract:
		if next, ok := value.Tuple.(*ssa.Next); ok && key != nil && key.Tuple == next {
			return next.Iter.(*ssa.Range).X
		}
	case *ssa.Lookup:
		if _, fixed := update.Key.(*ssa.Const); !fixed && value.Index == update.Key {
			return value.X
		}
	}
	return nil
}

func (s *scan) enter(c cursor, site ssa.Instruction, fn *ssa.Function, v ssa.Value) {
	c.frame, c.route = s.Enter(c.frame, site, fn), append(slices.Clip(c.route), site)
	s.alias(c, v, nil)
}

func (s *scan) call(c cursor, call ssa.CallInstruction, i int) {
	callee, args := CalleeOf(call), Arguments(call.Common())
	if request := RequestOf(call); request.Verb != "" {
		fills := request.Reads() || request.Verb == "Mutate" && !c.vague
		if fills && c.outside <= 1 && slices.Contains(request.Objects, c.value) {
			s.add(c, Read, call, request.Reads())
		}
		return
	}
	bodies := s.bodies(call, c.frame)
	for _, fn := range bodies {
		if len(fn.Params) == len(args) {
			s.enter(c, call, fn, fn.Params[i])
		}
	}
	if len(bodies) > 0 || c.outside > 1 {
		return
	}
	if sorts(callee) && i == 0 && c.path.IsOrder() {
		s.add(c, sorted, call, false)
	}
	if whole, steps, ok := s.part(call, c.frame); ok && whole == c.value && call.Value() != nil {
		s.alias(c, result(call.Value(), 0), steps)
	}
	if callee.In("sort") && callee.Is("Reverse") || callee.Is("NewEncoder") {
		s.alias(c, call.Value(), nil)
	}
	if u, ok := s.updateBy(call, i, c.frame); ok {
		if at, ok := c.into(c.value, u.at); ok {
			if u.digests {
				at.path = nil
			}
			s.add(at, Assigned, call, u.replaces, u.from...)
		}
	}
}

// bodies returns the functions to follow a call into. An accessor is known better by its name than by all its implementations.
func (g *Graph) bodies(call ssa.CallInstruction, f *Frame) []*ssa.Function {
	_, gets := accessed(CalleeOf(call), "Get")
	_, sets := accessed(CalleeOf(call), "Set")
	if (gets || sets) && call.Common().IsInvoke() || isBuilder(CalleeOf(call)) {
		return nil
	}
	return g.Callees(call, f)
}

// hides reports whether e always runs between the instruction at the end of route and the use.
// An empty route stands for the function's start.
func (e effect) hides(route []ssa.Instruction, use ssa.Instruction) bool {
	shared := 0
	for shared < min(len(route), len(e.route)) && route[shared] == e.route[shared] {
		shared++
	}
	if shared == len(e.route) {
		return false
	}
	for i, step := range e.route[shared:] {
		var from, to ssa.Instruction
		if i == 0 && shared < len(route) {
			from = route[shared]
		}
		if shared+i == 0 {
			to = use
		}
		if e.role == sorted {
			step = asIfUnguarded(step)
		}
		// Nothing tells when a closure runs, or whether.
		_, later := step.(*ssa.MakeClosure)
		if later || from != nil && from.Parent() != step.Parent() || Reaches(step.Parent(), from, to, step) {
			return false
		}
	}
	return true
}
