package flow

import (
	"go/token"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// Reaches reports whether control can get from one instruction to another of the same function without passing avoid.
// A nil from is the function's start, and a nil to is any return that reports no failure.
func Reaches(fn *ssa.Function, from, to, avoid ssa.Instruction) bool {
	seen := map[*ssa.BasicBlock]bool{}
	var walk func(b *ssa.BasicBlock, start int) bool
	walk = func(b *ssa.BasicBlock, start int) bool {
		for _, instr := range b.Instrs[start:] {
			if instr == to || to == nil && succeeds(instr) {
				return true
			}
			if instr == avoid {
				return false
			}
		}
		for _, next := range b.Succs {
			if !seen[next] {
				if seen[next] = true; walk(next, 0) {
					return true
				}
			}
		}
		return false
	}
	if from == nil {
		return walk(fn.Blocks[0], 0)
	}
	return walk(from.Block(), slices.Index(from.Block().Instrs, from)+1)
}

func succeeds(instr ssa.Instruction) bool {
	_, returns := instr.(*ssa.Return)
	return returns && !OnFailure(instr.Block())
}

// OnFailure reports whether a block runs only after an error was found not to be nil.
func OnFailure(b *ssa.BasicBlock) bool {
	for ; b != nil; b = b.Idom() {
		if len(b.Preds) != 1 {
			continue
		}
		if test, ok := Condition(b.Preds[0]).(*ssa.BinOp); ok && IsError(test.X.Type()) && (test.Op == token.NEQ) == (b.Preds[0].Succs[0] == b) {
			return true
		}
	}
	return false
}

// Condition returns what a block branches on, or nil.
func Condition(b *ssa.BasicBlock) ssa.Value {
	if branch, ok := b.Instrs[len(b.Instrs)-1].(*ssa.If); ok {
		return branch.Cond
	}
	return nil
}

// Guards returns the conditions that decide whether a block runs, the nearest first.
func Guards(target *ssa.BasicBlock) (conditions []ssa.Value) {
	seen := map[*ssa.BasicBlock]bool{target: true}
	for queue := []*ssa.BasicBlock{target}; len(queue) > 0; queue = queue[1:] {
		certain := leadsTo(queue[0])
		for _, b := range slices.Backward(target.Parent().Blocks) {
			if Condition(b) != nil && !seen[b] && certain(b, b.Succs[0]) != certain(b, b.Succs[1]) {
				seen[b], queue, conditions = true, append(queue, b), append(conditions, Condition(b))
			}
		}
	}
	return conditions
}

// leadsTo returns a test of whether an edge is sure to lead to the target within the same turn of any loop.
func leadsTo(target *ssa.BasicBlock) func(from, to *ssa.BasicBlock) bool {
	known := map[*ssa.BasicBlock]bool{target: true}
	var certain func(from, to *ssa.BasicBlock) bool
	certain = func(from, to *ssa.BasicBlock) bool {
		if to.Dominates(from) {
			return false
		}
		if _, ok := known[to]; !ok {
			known[to] = false
			known[to] = len(to.Succs) > 0 && !slices.ContainsFunc(to.Succs, func(next *ssa.BasicBlock) bool { return !certain(to, next) })
		}
		return known[to]
	}
	return certain
}

// Loop is a cycle of blocks.
type Loop struct {
	Head   *ssa.BasicBlock
	blocks map[*ssa.BasicBlock]bool
}

// Loops returns the loops around a block, the innermost first.
func Loops(b *ssa.BasicBlock) (loops []Loop) {
	for head := b; head != nil; head = head.Idom() {
		loop := Loop{head, map[*ssa.BasicBlock]bool{head: true}}
		tails := slices.DeleteFunc(slices.Clone(head.Preds), func(tail *ssa.BasicBlock) bool { return !head.Dominates(tail) })
		for queue := tails; len(queue) > 0; queue = queue[1:] {
			if !loop.blocks[queue[0]] {
				loop.blocks[queue[0]], queue = true, append(queue, queue[0].Preds...)
			}
		}
		if len(tails) > 0 && loop.blocks[b] {
			loops = append(loops, loop)
		}
	}
	return loops
}

// Makes reports whether a value is computed within the loop.
func (l Loop) Makes(v ssa.Value) bool {
	instr, ok := v.(ssa.Instruction)
	return ok && l.Holds(instr)
}

// Holds reports whether an instruction lies within the loop.
func (l Loop) Holds(instr ssa.Instruction) bool { return l.blocks[instr.Block()] }

// Over returns the *ssa.Range of a loop over a map, or the list whose length ends the loop, or nil.
func (l Loop) Over() ssa.Value {
	switch test := Condition(l.Head).(type) {
	case *ssa.Extract:
		if next, ok := test.Tuple.(*ssa.Next); ok && !next.IsString {
			return next.Iter
		}
	case *ssa.BinOp:
		return lengthOf(test.Y)
	}
	return nil
}

// lengthOf returns x for len(x), and nil for any other value.
func lengthOf(v ssa.Value) ssa.Value {
	if call, ok := v.(*ssa.Call); ok && CalleeOf(call) == (Callee{Name: "len"}) {
		return call.Call.Args[0]
	}
	return nil
}

// asIfUnguarded returns the branch of `if len(x) > 1 { … }` for an instruction in it, since a short list needs no sorting.
func asIfUnguarded(instr ssa.Instruction) ssa.Instruction {
	if preds := instr.Block().Preds; len(preds) == 1 {
		if test, ok := Condition(preds[0]).(*ssa.BinOp); ok && lengthOf(test.X) != nil {
			return preds[0].Instrs[len(preds[0].Instrs)-1]
		}
	}
	return instr
}
