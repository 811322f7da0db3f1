package code

import (
	"regexp"

	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// Creators finds the reconcile that a helper goroutine works for. No profile names a goroutine's
// creator, but a closure is named after the function that holds it, and that function is seen waiting.
type Creators struct {
	index *Index
	// callers holds, for a function, a stack that ends in it.
	callers map[string]stacks.ID
	adopted map[stacks.ID]stacks.ID
}

// closure matches what the compiler appends to the name of the function that holds a closure.
var closure = regexp.MustCompile(`(\.(func|gowrap)\d+(\.\d+)*)+$`)

// Holder returns the function that holds a closure, and any other function as it is.
func Holder(function string) string { return closure.ReplaceAllString(function, "") }

// Creators learns from whole stacks which functions a reconcile starts goroutines in.
func (x *Index) Creators(seen []stacks.ID) *Creators {
	c := &Creators{index: x, callers: map[string]stacks.ID{}, adopted: map[stacks.ID]stacks.ID{}}
	for _, id := range seen {
		f := x.factsOf(id)
		if f.seen&(joining|discovering) == 0 || f.own == 0 {
			continue
		}
		// Only the innermost own function waits, and the libraries that it calls.
		for at := id; at != 0; at, _ = x.Pop(at) {
			_, frame := x.Pop(at)
			if name := x.Frame(frame).Function; x.Reconciles(at) && (c.callers[name] == 0 || x.Compare(at, c.callers[name]) < 0) {
				c.callers[name] = at
			}
			if x.traitsOf(frame)&operator != 0 {
				break
			}
		}
	}
	return c
}

// Adopt returns a helper goroutine's stack below its creator's, and any other as it is.
func (c *Creators) Adopt(id stacks.ID) stacks.ID {
	x := c.index
	if kind := x.PartOf(id).Kind; len(c.callers) == 0 || kind != Goroutine && kind != Client {
		return id
	}
	if adopted, ok := c.adopted[id]; ok {
		return adopted
	}
	c.adopted[id] = id
	frames := x.frameIDs(id)
	for i, frame := range frames {
		name := x.Frame(frame).Function
		if creator := c.callers[Holder(name)]; creator != 0 && Holder(name) != name {
			for _, frame := range frames[i:] {
				creator = x.Push(creator, frame)
			}
			c.adopted[id] = creator
			break
		}
		// Libraries such as errgroup start the closure from a frame of their own.
		if x.traitsOf(frame)&operator != 0 {
			break
		}
	}
	return c.adopted[id]
}
