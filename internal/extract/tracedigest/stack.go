package tracedigest

import (
	"slices"
	"strings"

	"golang.org/x/exp/trace"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// role is what a goroutine is doing at a stack, as far as the digest cares.
type role uint8

const (
	other role = iota
	// throttled: waiting for the client's rate limiter.
	throttled
	// dialing, sending: handing a request to the goroutines that connect or write.
	dialing
	sending
	// awaiting: waiting for a connection or for the reply's header.
	awaiting
	// exchanging: anywhere else inside a request.
	exchanging
	enqueuing
	// delivering: handing a watch event to whoever reads the watch.
	delivering
)

type frame struct {
	function, file string
	line           uint64
}

// stack is a trace's stack, outermost first.
type stack struct {
	frames []frame
	role   role
	// client is the number of frames up to and including the client's first.
	client int
}

func classify(s trace.Stack) *stack {
	st := &stack{}
	for f := range s.Frames() {
		st.frames = append(st.frames, frame{f.Func, f.File, f.Line})
	}
	slices.Reverse(st.frames)
	for i, f := range st.frames {
		name := f.function
		if st.client == 0 && (strings.Contains(name, "k8s.io/client-go/rest.(*Request).") || strings.HasPrefix(name, "net/http.(*Client).")) {
			st.client = i + 1
		}
		switch {
		case strings.Contains(name, "rest.(*Request).tryThrottle"):
			st.role = throttled
		case name == "net/http.send":
			st.role = exchanging
		case name == "net/http.(*Transport).startDialConnForLocked" || name == "net/http.(*Transport).queueForDial":
			st.role = dialing
		case st.role == exchanging:
			st.role = withinRequest(name, st.frames[i+1:])
		case strings.HasSuffix(name, "watch.(*StreamWatcher).receive") && i+1 < len(st.frames) && isChannelOp(st.frames[i+1].function):
			st.role = delivering
		case isEnqueue(name):
			st.role = enqueuing
		}
	}
	return st
}

// withinRequest recognises the wait for a reply, and the one event that every
// request makes: HTTP/2 starts a goroutine for it, and HTTP/1 sends it to the
// connection's on a channel.
func withinRequest(name string, callees []frame) role {
	var callee string
	if len(callees) > 0 {
		callee = callees[0].function
	}
	http1 := name == "net/http.(*persistConn).roundTrip"
	// The method has had three names, in x/net and in the standard library's copy.
	http2 := strings.Contains(name, "ClientConn).") && strings.HasSuffix(name, "oundTrip")
	switch {
	case callee == "runtime.selectgo" && (http1 || http2 || name == "net/http.(*Transport).getConn"):
		return awaiting
	case http1 && strings.HasPrefix(callee, "runtime.chansend"):
		return sending
	case http2 && (callee == "" || len(callees) == 1 && strings.HasSuffix(callee, ").goRun")):
		return sending
	}
	return exchanging
}

func isChannelOp(name string) bool {
	return name == "runtime.selectgo" || strings.HasPrefix(name, "runtime.chansend")
}

func isEnqueue(name string) bool {
	return (strings.Contains(name, "client-go/util/workqueue.") || strings.Contains(name, "/priorityqueue.")) && strings.Contains(name, ").Add")
}

// symbols numbers the frames and stacks of a digest.
type symbols struct {
	digest *churnv1.Trace
	frames map[frame]uint32
	stacks map[string]uint32
}

func (s *symbols) intern(frames []frame) uint32 {
	ids := make([]uint32, len(frames))
	key := make([]byte, 0, 4*len(frames))
	for i, f := range frames {
		id, ok := s.frames[f]
		if !ok {
			id = uint32(len(s.frames))
			s.frames[f] = id
			s.digest.Frames = append(s.digest.Frames, &churnv1.Trace_Frame{
				Function: strings.ToValidUTF8(f.function, "?"), File: strings.ToValidUTF8(f.file, "?"), Line: int32(f.line),
			})
		}
		ids[i] = id
		key = append(key, byte(id), byte(id>>8), byte(id>>16), byte(id>>24))
	}
	id, ok := s.stacks[string(key)]
	if !ok {
		id = uint32(len(s.stacks))
		s.stacks[string(key)] = id
		s.digest.Stacks = append(s.digest.Stacks, &churnv1.Trace_Stack{Frames: ids})
	}
	return id
}
