// Package tracedigest reduces a Go execution trace to what the join needs: API
// calls with their stacks and spans, timed CPU samples and queue wake-ups.
package tracedigest

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/exp/trace"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// goroutine is the state of one that is making a request.
type goroutine struct {
	call *churnv1.Trace_Call
	// opened is the role at which call began, and replied says that it has waited since.
	opened  role
	replied bool
	// waiting is the role at which it blocked, and since is when.
	waiting  role
	since    int64
	throttle int64
}

type digester struct {
	symbols
	start      trace.Time
	known      map[trace.Stack]*stack
	goroutines map[trace.GoID]*goroutine
}

// Digest reads a trace. If the trace is cut or damaged, it returns the digest
// of the part that was whole, if there is one, together with the error.
func Digest(r io.Reader) (digest *churnv1.Trace, err error) {
	d := &digester{
		symbols: symbols{digest: &churnv1.Trace{}, frames: map[frame]uint32{}, stacks: map[string]uint32{}},
		known:   map[trace.Stack]*stack{}, goroutines: map[trace.GoID]*goroutine{},
	}
	defer func() {
		// The reader trusts the runtime, and panics on some damage.
		if p := recover(); p != nil {
			err = fmt.Errorf("read trace: damaged: %v", p)
		}
		if digest = d.finish(); err != nil && digest.GetDurationNano() == 0 {
			digest = nil
		}
	}()
	reader, err := trace.NewReader(r)
	for err == nil {
		var event trace.Event
		if event, err = reader.ReadEvent(); err == nil {
			d.add(event)
		} else if errors.Is(err, io.EOF) {
			return nil, nil
		}
	}
	return nil, fmt.Errorf("read trace: %w", err)
}

func (d *digester) add(e trace.Event) {
	if d.start == 0 {
		d.start = e.Time()
	}
	at := int64(e.Time().Sub(d.start))
	d.digest.DurationNano = max(d.digest.DurationNano, at)
	switch e.Kind() {
	case trace.EventSync:
		// A stack keeps its whole generation alive.
		clear(d.known)
		if clock := e.Sync().ClockSnapshot; clock != nil && d.digest.StartUnixNano == 0 {
			d.digest.StartUnixNano = clock.Wall.UnixNano() - int64(clock.Trace.Sub(d.start))
		}
	case trace.EventStackSample:
		d.digest.Samples = append(d.digest.Samples, d.moment(e, at))
	case trace.EventStateTransition:
		if t := e.StateTransition(); t.Resource.Kind == trace.ResourceGoroutine {
			d.transition(e, t, at)
		}
	}
}

func (d *digester) transition(e trace.Event, t trace.StateTransition, at int64) {
	id := t.Resource.Goroutine()
	from, to := t.Goroutine()
	g := d.goroutines[id]
	switch {
	case from == trace.GoRunning && to == trace.GoWaiting:
		role := d.stack(t.Stack).role
		switch role {
		case throttled:
			g = d.goroutine(id)
		case delivering:
			// The reader was busy. If it had been waiting, it would have been woken instead.
			d.deliver(at)
		}
		if g != nil {
			g.waiting, g.since = role, at
			// A second wait is for the reply: a new connection may take a request without being woken.
			if role == awaiting && g.replied {
				g.opened = sending
			}
		}
	case from == trace.GoWaiting && to == trace.GoRunnable:
		g.wake(at)
		d.handOver(e, at)
	case from == trace.GoNotExist:
		d.handOver(e, at)
	case to == trace.GoNotExist:
		delete(d.goroutines, id)
	}
}

func (g *goroutine) wake(at int64) {
	switch {
	case g == nil:
		return
	case g.waiting == throttled:
		g.throttle += at - g.since
	case g.waiting == awaiting && g.call != nil:
		g.call.EndOffsetNano, g.replied = at, true
	}
	g.waiting = other
}

// handOver looks at a goroutine that starts or wakes another.
func (d *digester) handOver(e trace.Event, at int64) {
	switch s := d.stack(e.Stack()); s.role {
	case delivering:
		d.deliver(at)
	case enqueuing:
		d.digest.Wakeups = append(d.digest.Wakeups, d.moment(e, at))
	case dialing, sending:
		g, site := d.goroutine(e.Goroutine()), d.intern(s.frames[:s.client])
		// HTTP/1 hands a request over twice, and a new connection adds a third time.
		sameSite := g.call != nil && g.call.GetStack() == site
		handedOverAgain := g.opened == dialing || !g.replied && isHTTP1(s)
		if sameSite && s.role == sending && handedOverAgain {
			g.opened, g.replied = sending, false
			return
		}
		g.call = &churnv1.Trace_Call{Stack: site, Goroutine: int64(e.Goroutine()), StartOffsetNano: at, EndOffsetNano: at, ThrottledNano: g.throttle}
		g.opened, g.replied, g.throttle = s.role, false, 0
		d.digest.Calls = append(d.digest.Calls, g.call)
	}
}

// maxWatchEvents bounds the events whose times are kept. A few hundred are enough to tell what a process watches.
const maxWatchEvents = 2000

func (d *digester) deliver(at int64) {
	if d.digest.WatchEvents++; d.digest.WatchEvents <= maxWatchEvents {
		d.digest.WatchEventOffsetsNano = append(d.digest.WatchEventOffsetsNano, at)
	}
}

func isHTTP1(s *stack) bool {
	return slices.ContainsFunc(s.frames, func(f frame) bool { return f.function == "net/http.(*persistConn).roundTrip" })
}

func (d *digester) goroutine(id trace.GoID) *goroutine {
	if d.goroutines[id] == nil {
		d.goroutines[id] = &goroutine{}
	}
	return d.goroutines[id]
}

func (d *digester) stack(s trace.Stack) *stack {
	if d.known[s] == nil {
		d.known[s] = classify(s)
	}
	return d.known[s]
}

func (d *digester) moment(e trace.Event, at int64) *churnv1.Trace_Moment {
	return &churnv1.Trace_Moment{Stack: d.intern(d.stack(e.Stack()).frames), Goroutine: int64(e.Goroutine()), OffsetNano: at}
}

// finish ends the calls that outlast the trace at its end.
func (d *digester) finish() *churnv1.Trace {
	for _, g := range d.goroutines {
		if g.call != nil && g.waiting == awaiting {
			g.call.EndOffsetNano = d.digest.GetDurationNano()
		}
	}
	slices.SortStableFunc(d.digest.Samples, func(a, b *churnv1.Trace_Moment) int { return cmp.Compare(a.GetOffsetNano(), b.GetOffsetNano()) })
	return d.digest
}
