package watch

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/churnctl/churnctl/agent/internal/watch/policy"
	"github.com/churnctl/churnctl/internal/extract/objdiff"
	"github.com/churnctl/churnctl/internal/extract/sample"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// sink takes one feed's events, and carries out the policy's decisions about
// them. Those run on the recorder's goroutine.
type sink struct {
	*recorder
	collection
	ctx     context.Context
	ref     *churnv1.ObjectRef
	state   *policy.Feed
	follows map[*policy.Follow]context.CancelFunc
	readers sync.WaitGroup
}

func (r *recorder) newSink(ctx context.Context, c collection) *sink {
	s := &sink{recorder: r, collection: c, ctx: ctx, ref: c.ref(), follows: map[*policy.Follow]context.CancelFunc{}}
	s.state = r.policy.NewFeed(c.Group, c.Resource, s)
	return s
}

func (c collection) ref() *churnv1.ObjectRef {
	return &churnv1.ObjectRef{Group: c.Group, Version: c.version, Kind: c.kind, Resource: c.Resource}
}

func (s *sink) event(e policy.Event) { s.submit(e, s.state.Event) }

// close reports what still waits, and returns when the full watches have ended. It accepts nil.
func (s *sink) close() {
	if s == nil {
		return
	}
	flushed := make(chan struct{})
	s.inbox <- func() {
		s.state.Flush()
		close(flushed)
	}
	<-flushed
	s.readers.Wait()
}

func (s *sink) Open(f *policy.Follow) {
	ctx, cancel := context.WithCancel(s.ctx)
	s.follows[f] = cancel
	c := s.collection
	if f.Namespace != "" {
		c.namespace = f.Namespace
	}
	s.readers.Go(func() {
		err := s.follow(ctx, c, f)
		if ctx.Err() == nil {
			s.Logger.Debug("A full watch ended", "resource", c.GroupResource, "error", err)
			s.inbox <- func() { s.state.Ended(f, time.Now()) }
		}
	})
}

// follow reads a full watch, and resumes it each time that it times out.
func (s *sink) follow(ctx context.Context, c collection, f *policy.Follow) error {
	request := watchRequest{
		collection: c, name: f.Name, accept: acceptJSON, after: strconv.FormatUint(f.After, 10), patience: requestTimeout,
	}
	for {
		request.timeout = nextTimeout()
		stream, err := s.api.watch(ctx, request)
		if err != nil {
			return err
		}
		opened := time.Now()
		if err := s.readBodies(stream, f); !errors.Is(err, io.EOF) || time.Since(opened) < steadyAfter {
			return err
		}
		request.after = stream.version
	}
}

func (s *sink) readBodies(stream *stream, f *policy.Follow) error {
	defer stream.close()
	handle := func(e policy.Event) { s.state.Body(f, e) }
	for {
		e, err := stream.next()
		if err != nil {
			return err
		}
		if !isBookmark(e) {
			s.submit(e, handle)
		}
	}
}

func (s *sink) Close(f *policy.Follow) {
	s.follows[f]()
	delete(s.follows, f)
}

func (s *sink) Report(e policy.Event) {
	change, err := s.tracker.Observe(objdiff.Event{Type: e.Type, JSON: e.JSON, Ref: s.ref, MetadataOnly: !e.Whole})
	if err != nil {
		s.unreadable.add(s.collection, e.Namespace, e.At)
		return
	}
	s.put(&churnv1.Record{TimeUnixNano: e.At.UnixNano(), Signal: &churnv1.Record_Change{Change: change}})
}

func (s *sink) Seed(e policy.Event) {
	// Without the seed, the next change is compared by its metadata.
	_ = s.tracker.Seed(objdiff.Event{Type: e.Type, JSON: e.JSON, Ref: s.ref})
}

func (s *sink) Sample(e policy.Event) {
	if e.Whole {
		s.putObject(e.At, e.JSON, s.ref)
		return
	}
	s.fetchObject(collection{s.resource, s.version, e.Namespace}, e.Name)
}

func (s *sink) SampleOwner(e policy.Event) {
	kind := schema.FromAPIVersionAndKind(e.Owner.APIVersion, e.Owner.Kind)
	r := s.catalog.Load().kinds[kind.GroupKind()]
	if r == nil {
		return
	}
	c := collection{resource: r}
	if r.namespaced {
		c.namespace = e.Namespace
	}
	// The reference's own version may be deprecated, or no longer served.
	if c.version = s.ledger.watchedAt(c); c.version != "" {
		s.fetchObject(c, e.Owner.Name)
	}
}

// fetchObject samples an object by listing its name, which needs no right beyond a watch's.
func (s *sink) fetchObject(c collection, name string) {
	query := url.Values{"fieldSelector": {fields.OneTermEqualSelector("metadata.name", name).String()}, "resourceVersion": {"0"}}
	s.fetches.Go(func() {
		l, _, err := fetch[list](s.ctx, s.api, s.api.url(c, query), acceptJSON, nil)
		if err != nil {
			s.Logger.Debug("A sample failed", "resource", c.GroupResource, "error", err)
		} else if len(l.Items) == 1 {
			s.putObject(time.Now(), string(l.Items[0]), c.ref())
		}
	})
}

func (s *sink) putObject(at time.Time, data string, ref *churnv1.ObjectRef) {
	if object, err := objdiff.Snapshot(s.Redactor, data, ref); err == nil && sample.Reduce(object) == nil {
		s.put(&churnv1.Record{TimeUnixNano: at.UnixNano(), Signal: &churnv1.Record_Object{Object: object}})
	}
}
