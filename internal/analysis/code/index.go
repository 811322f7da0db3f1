package code

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Index answers questions about a table's stacks, and remembers the answers.
type Index struct {
	*stacks.Table
	// traits are by frame, and zero where they are not known yet.
	traits []traits
	// facts has a depth of zero where it is not known yet. It is in pages, since the table grows all the time.
	facts []*[factsInPage]facts
	sites map[stacks.ID]Site
	// workers are the functions that were seen waiting on a work queue.
	workers map[string]bool
}

const factsInPage = 1 << 12

// facts sums up a stack. They follow from its caller's facts and its last frame.
type facts struct {
	own stacks.ID
	// entry is the own stack as far as the reconciler, or as far as its first frame outside a reconcile.
	entry stacks.ID
	depth int32
	seen  traits
	// entered says that entry is a reconciler.
	entered bool
}

// NewIndex returns an index. parked are stacks from goroutine profiles, which
// show the queue workers of controllers that follow no naming convention.
func NewIndex(t *stacks.Table, parked []stacks.ID) *Index {
	x := &Index{Table: t, sites: map[stacks.ID]Site{}, workers: map[string]bool{}}
	seen := map[stacks.ID]bool{}
	for _, id := range parked {
		for ; id != 0 && !seen[id]; id, _ = t.Pop(id) {
			seen[id] = true
			caller, frame := t.Pop(id)
			name := t.Frame(frame).Function
			if caller != 0 && containsAny(name, "client-go/util/workqueue.") && method(name) == "Get" {
				x.workers[x.Last(caller).Function] = true
			}
		}
	}
	return x
}

// Last returns the innermost frame of a stack that is not empty.
func (x *Index) Last(id stacks.ID) stacks.Frame {
	_, frame := x.Pop(id)
	return x.Frame(frame)
}

// Own returns a stack without its plumbing.
func (x *Index) Own(id stacks.ID) stacks.ID { return x.factsOf(id).own }

// Entry returns a stack's own frames as far as the reconciler or, outside a reconcile, the first.
func (x *Index) Entry(id stacks.ID) stacks.ID { return x.factsOf(id).entry }

// Collects reports whether a stack does the garbage collector's work, also as an allocator's assist.
func (x *Index) Collects(id stacks.ID) bool { return x.factsOf(id).seen&(collecting|assisting) != 0 }

// Listens reports whether a stack reads a watch in the way that a trace's digest counts.
func (x *Index) Listens(id stacks.ID) bool { return x.factsOf(id).seen&listening != 0 }

// Handles reports whether a stack is the goroutine that runs one of a shared informer's handlers.
func (x *Index) Handles(id stacks.ID) bool {
	return x.factsOf(id).seen&handling != 0 && slices.ContainsFunc(x.Frames(id), func(f stacks.Frame) bool {
		return strings.HasSuffix(f.Function, "(*processorListener).run")
	})
}

// Blocks reports whether a goroutine profile's stack is parked.
func (x *Index) Blocks(id stacks.ID) bool { return id != 0 && x.Last(id).Function == "runtime.gopark" }

// InKernel reports whether a stack ends in a system call or in C, where a goroutine may wait without being parked.
func (x *Index) InKernel(id stacks.ID) bool {
	leaf := x.Last(id).Function
	return containsAny(leaf, "syscall.", "/sys/unix.", "runtime.cgocall", "runtime.notetsleepg", "._Cfunc_")
}

// Polls reports whether a stack is in a channel operation, or yields.
func (x *Index) Polls(id stacks.ID) bool { return x.factsOf(id).seen&polling != 0 }

// Allocates reports whether a stack is in the allocator.
func (x *Index) Allocates(id stacks.ID) bool { return x.factsOf(id).seen&allocating != 0 }

// Reconciles reports whether a stack works on an object, by the names of the operator's own functions.
func (x *Index) Reconciles(id stacks.ID) bool { return x.factsOf(id).seen&(working|reconciling) != 0 }

// InReconcile reports whether a stack is inside the work on an object, and not a worker that waits for some.
func (x *Index) InReconcile(id stacks.ID) bool {
	f := x.factsOf(id)
	awaitsWork := f.seen&(idling|polling) != 0 && x.Blocks(id)
	return !awaitsWork && (f.entered || f.seen&reconciling != 0 && f.seen&working == 0)
}

// Discovers reports whether a stack asks the API server which resources it serves.
func (x *Index) Discovers(id stacks.ID) bool { return x.factsOf(id).seen&discovering != 0 }

// AwaitsLease reports whether a stack waits to become the leader.
func (x *Index) AwaitsLease(id stacks.ID) bool { return x.factsOf(id).seen&electing != 0 }

// AwaitsCaches reports whether a stack waits for informers to finish their first list.
func (x *Index) AwaitsCaches(id stacks.ID) bool { return x.factsOf(id).seen&syncing != 0 }

func (x *Index) factsOf(id stacks.ID) facts {
	if id == 0 {
		return facts{}
	}
	for int(id/factsInPage) >= len(x.facts) {
		x.facts = append(x.facts, new([factsInPage]facts))
	}
	known := &x.facts[id/factsInPage][id%factsInPage]
	if known.depth > 0 {
		return *known
	}
	caller, frame := x.Pop(id)
	f := x.factsOf(caller)
	t := x.traitsOf(frame)
	f.depth++
	if t&operator != 0 {
		f.own = x.Push(f.own, frame)
		switch inReconcile := f.seen&working != 0; {
		case f.entered:
		case inReconcile && t&working == 0:
			f.entry, f.entered = f.own, true
		case f.entry == 0 || t&working != 0:
			f.entry = f.own
		}
	}
	f.seen |= t
	*known = f
	return f
}
