// Package stacks interns call stacks, so that profiles and traces can be
// compared by number.
package stacks

import "slices"

// Frame is one line of code.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

// FrameID is a frame in a Table.
type FrameID uint32

// ID is a stack in a Table. The zero ID is the empty stack.
type ID uint32

type node struct {
	parent ID
	frame  FrameID
}

// Table holds stacks as a tree of parent pointers. It is not safe for concurrent use.
type Table struct {
	frames   []Frame
	frameIDs map[Frame]FrameID
	nodes    []node
	// nodeIDs lacks the nodes that directly follow their parent. Most do,
	// since a new stack's frames are pushed one after another.
	nodeIDs map[node]ID
	strings map[string]string
}

// NewTable returns an empty table.
func NewTable() *Table {
	return &Table{frameIDs: map[Frame]FrameID{}, nodes: []node{{}}, nodeIDs: map[node]ID{}, strings: map[string]string{}}
}

// expect sizes an empty table for its first profile, which from a server may be a whole day's.
func (t *Table) expect(stacks, frames, strings int) {
	// About this many of a stack's frames are not those of another.
	const ownFrames = 4
	if len(t.frames) == 0 {
		t.frames, t.frameIDs = make([]Frame, 0, frames), make(map[Frame]FrameID, frames)
		t.nodes, t.nodeIDs = append(make([]node, 0, ownFrames*stacks), t.nodes...), make(map[node]ID, stacks)
		t.strings = make(map[string]string, strings)
	}
}

func (t *Table) internString(b []byte) string {
	s, ok := t.strings[string(b)]
	if !ok {
		s = string(b)
		t.strings[s] = s
	}
	return s
}

// InternFrame returns f's ID. Type arguments are spelled "[...]", because
// profiles spell them out and traces do not.
func (t *Table) InternFrame(f Frame) FrameID {
	id, ok := t.frameIDs[f]
	if ok {
		return id
	}
	if plain := elideTypeArguments(f.Function); plain != f.Function {
		id = t.InternFrame(Frame{plain, f.File, f.Line})
	} else {
		id = FrameID(len(t.frames))
		t.frames = append(t.frames, f)
	}
	t.frameIDs[f] = id
	return id
}

// Push returns the stack in which caller calls frame.
func (t *Table) Push(caller ID, frame FrameID) ID {
	n, next := node{caller, frame}, caller+1
	if int(next) == len(t.nodes) {
		t.nodes = append(t.nodes, n)
	}
	if t.nodes[next] == n {
		return next
	}
	id, ok := t.nodeIDs[n]
	if !ok {
		id = ID(len(t.nodes))
		t.nodes = append(t.nodes, n)
		t.nodeIDs[n] = id
	}
	return id
}

// Intern returns the ID of a stack that is given outermost first.
func (t *Table) Intern(frames []Frame) ID {
	var id ID
	for _, f := range frames {
		id = t.Push(id, t.InternFrame(f))
	}
	return id
}

// Pop splits a stack that is not empty into its caller and its innermost frame.
// A caller's ID is always lower than its callee's.
func (t *Table) Pop(id ID) (ID, FrameID) {
	n := t.nodes[id]
	return n.parent, n.frame
}

// Frame returns the frame with that ID.
func (t *Table) Frame(id FrameID) Frame { return t.frames[id] }

// Frames returns a stack, outermost first.
func (t *Table) Frames(id ID) []Frame {
	var frames []Frame
	for ; id != 0; id = t.nodes[id].parent {
		frames = append(frames, t.frames[t.nodes[id].frame])
	}
	slices.Reverse(frames)
	return frames
}

// Len returns one more than the highest ID.
func (t *Table) Len() int { return len(t.nodes) }
