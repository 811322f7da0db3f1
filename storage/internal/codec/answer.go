package codec

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

// Answer is a query under way. A back end shows it the entries that may
// belong, and it emits those that do.
type Answer struct {
	Request *churnv1.QueryRequest
	// Window is the period that was asked for.
	Window Span
	Emit   func(*churnv1.Record) error

	ctx context.Context
	// emitChange, if it is set, takes the dated changes, and nothing else is wanted.
	emitChange func(storage.Change) error
	before     latest
}

// NewAnswer refuses a request that makes no sense.
func NewAnswer(ctx context.Context, req *churnv1.QueryRequest, emit func(*churnv1.Record) error) (*Answer, error) {
	window := Span{cmp.Or(req.GetSinceUnixNano(), Always.Start), cmp.Or(req.GetUntilUnixNano(), Always.End)}
	if window.Empty() {
		return nil, fmt.Errorf("%w: the period ends before it starts", storage.ErrInvalid)
	}
	if req.GetMergeNano() < 0 {
		return nil, fmt.Errorf("%w: the period of merging is negative", storage.ErrInvalid)
	}
	return &Answer{Window: window, ctx: ctx, Request: req, Emit: emit}, nil
}

// NewChangeAnswer starts on [storage.Records.Changes].
func NewChangeAnswer(ctx context.Context, cluster string, window Span, emit func(storage.Change) error) *Answer {
	req := &churnv1.QueryRequest{Cluster: storage.Only(cluster), Signals: []string{ChangeSignal.Name()}}
	return &Answer{Window: window, ctx: ctx, Request: req, Emit: func(*churnv1.Record) error { return nil }, emitChange: emit}
}

// Wants reports whether the request selects a stream.
func (a *Answer) Wants(s Stream) bool {
	cluster, only := storage.ClusterOf(a.Request)
	switch r := a.Request; {
	case only && s.Cluster != cluster, a.emitChange != nil && s.Timeless != "":
		return false
	case s.Timeless == "" && !storage.Wants(r, s.Signal.Name()):
		return false
	case !s.Targeted:
		return true
	case r.GetNamespace() != "" && s.Namespace != r.GetNamespace():
		return false
	default:
		return len(r.GetWorkloads())+len(r.GetPods()) == 0 || slices.Contains(r.GetWorkloads(), s.Workload) || slices.Contains(r.GetPods(), s.Pod)
	}
}

// Block answers from a stream's block. The window is the request's, unless the stream is wanted whole.
func (a *Answer) Block(b Block, s Stream, window Span, out *Profiles) error {
	entries, err := b.Entries()
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := a.Entry(e, s, window, out); err != nil {
			return err
		}
	}
	return nil
}

// Entry answers from one entry, as Block does. Only a packed profile needs out.
func (a *Answer) Entry(e Entry, s Stream, window Span, out *Profiles) error {
	if !e.Overlaps(Widen(window, LookBack(s.Signal))) {
		return nil
	}
	if err := a.ctx.Err(); err != nil {
		return err
	}
	if a.emitChange != nil {
		if e.time == 0 || !e.Overlaps(window) {
			return nil
		}
		return a.emitChange(e.Change())
	}
	r, err := e.Decode()
	switch {
	case err != nil:
		return err
	case s.Signal == ProfileSignal && r.GetProfile().GetKind() != churnv1.Profile_KIND_CPU && slices.Contains(a.Request.GetWithoutSignals(), storage.Snapshots):
		return nil
	case !e.Overlaps(window):
		a.before.add(s, e.Start, r)
		return nil
	case len(e.Profile) > 0:
		return out.add(e, r)
	}
	return a.Emit(r)
}

// Finish emits what was kept from before the window.
func (a *Answer) Finish() error { return a.before.flush(a.Emit) }
