package watch

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	firstRetry = 100 * time.Millisecond
	lastRetry  = 30 * time.Second
	// steadyAfter is the age at which a watch has shown that it works.
	steadyAfter = time.Second
)

// feed is the metadata-only watch on one collection, across reconnections.
type feed struct {
	*watcher
	collection
	settled func()
	sink    *sink
	// after is the resourceVersion to resume from. Empty means the current one.
	after string
	// seenUntil is the time up to which every event is known. Zero at first.
	seenUntil time.Time
	// lost says that the events since seenUntil can no longer be had.
	lost bool
	// held says that the last watch got no answer in time.
	held bool
	// away says that the API server has failed since the last watch.
	away    bool
	objects atomic.Int64
}

// feed watches a resource until ctx ends, or it is gone, over the cap or forbidden.
func (w *watcher) feed(ctx context.Context, r *resource, namespace string, settled func()) (forbidden bool) {
	f := &feed{watcher: w, collection: collection{resource: r, namespace: namespace}, settled: settled}
	if !w.access.worthTrying(ctx, r, namespace) {
		w.ledger.closed(f.collection, reasonForbidden)
		return true
	}
	defer w.watches.Add(-1)
	if w.watches.Add(1) > int64(w.MaxWatches) {
		w.ledger.closed(f.collection, reasonCapped)
		return false
	}
	defer func() { f.sink.close() }()

	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		steady, err := f.attempt(ctx)
		if ctx.Err() != nil {
			return false
		}
		if steady {
			delay = firstRetry
		}
		switch refused := refusal(err); {
		case refused.Code == http.StatusForbidden:
			w.access.refused(namespace)
			w.ledger.closed(f.collection, reasonForbidden)
			return true
		case refused.Code == http.StatusNotFound:
			// The version may be gone while the resource stays.
			w.ledger.closed(f.collection, reasonUnavailable)
			w.markStale()
			return false
		case refused.Code == http.StatusGone || errors.Is(err, errGarbled):
			w.ledger.closed(f.collection, reasonInterrupted)
			f.after, f.lost = "", !f.seenUntil.IsZero()
		case steady:
			// Any delay would show in the next events' times of arrival.
			continue
		case refused.Code == http.StatusTooManyRequests:
			w.ledger.stalled(f.collection, reasonThrottled)
		default:
			w.Logger.Debug("A watch failed", "resource", r.GroupResource, "namespace", namespace, "error", err)
			w.ledger.stalled(f.collection, reasonUnavailable)
			f.away = true
			settled()
		}
		if !sleep(ctx, wait.Jitter(delay, 0.5)) {
			return false
		}
	}
}

// attempt opens the watch and reads it to its end.
func (f *feed) attempt(ctx context.Context) (steady bool, err error) {
	if f.after == "" || f.seenUntil.IsZero() {
		if err := f.restart(ctx); err != nil {
			return false, err
		}
	} else if f.away {
		if err := f.checkNotRestored(ctx); err != nil {
			return false, err
		}
	}
	f.away = false
	// Some proxies hold back the header until the first event, which may be a bookmark.
	patience := requestTimeout
	if f.held {
		patience = bookmarkSilence
	}
	s, err := f.api.watch(ctx, f.collection, "", acceptMetadata, f.after, patience)
	if f.held = errors.Is(err, errNoAnswer); err != nil {
		return false, err
	}
	defer s.close()
	opened := time.Now()
	if f.lost {
		f.ledger.lost(f.GroupResource, f.seenUntil, opened)
		f.lost = false
	}
	f.ledger.opened(f.collection, &f.objects)
	f.settled()

	announces := f.Resource == "customresourcedefinitions" || f.Resource == "apiservices"
	if announces && !f.seenUntil.IsZero() {
		f.markStale()
	}
	for {
		e, err := s.next()
		if err != nil {
			steady = s.version != f.after || time.Since(opened) > steadyAfter
			// A first watch that is refused as too old never began: a cache started after our list.
			if steady || f.seenUntil.IsZero() && refusal(err).Code != http.StatusGone {
				f.after, f.seenUntil = s.version, s.seenUntil(err)
			}
			return steady, err
		}
		f.sink.event(e)
		switch e.Type {
		case churnv1.Change_TYPE_ADDED:
			f.objects.Add(1)
		case churnv1.Change_TYPE_DELETED:
			f.objects.Add(-1)
		}
		if announces {
			f.markStale()
		}
	}
}

// checkNotRestored fails as with a 410 if etcd has gone back to a backup. The
// API server takes a watch from a future version, and sends nothing until then.
func (f *feed) checkNotRestored(ctx context.Context) error {
	now, err := f.api.current(ctx, f.collection)
	if err != nil {
		return err
	}
	if order, err := resourceversion.CompareResourceVersion(now.resourceVersion, f.after); err == nil && order < 0 {
		return &apiError{Code: http.StatusGone, Message: "the resourceVersion has gone back"}
	}
	return nil
}

// restart finds the current resourceVersion on the first API version that is
// not deprecated, or on the preferred one if all are.
func (f *feed) restart(ctx context.Context) error {
	chosen, start := f.collection, present{}
	for i, version := range f.versions {
		c := collection{f.resource, version, f.namespace}
		now, err := f.api.current(ctx, c)
		if err != nil && i == 0 {
			return err
		}
		if err == nil && (i == 0 || !now.deprecated) {
			if chosen, start = c, now; !now.deprecated {
				break
			}
		}
	}
	f.sink.close()
	f.objects.Store(start.objects)
	f.collection, f.after, f.sink = chosen, start.resourceVersion, f.recorder.newSink(ctx, chosen)
	return nil
}
