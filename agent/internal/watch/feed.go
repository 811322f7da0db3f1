package watch

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/churnctl/churnctl/agent/internal/pause"
)

const (
	firstRetry = 100 * time.Millisecond
	// lastRetry is the longest pause. It spares an unwell API server, and is client-go's own for a watch.
	lastRetry = 30 * time.Second
	// steadyAfter is the age at which a watch has shown that it works.
	steadyAfter = time.Second
	// staleAfter is the age at which a resourceVersion is replaced. That takes up to two
	// watches, and must be done before etcd may compact the version away, after five minutes.
	staleAfter = 150 * time.Second
)

// feed is the metadata-only watch on one collection, across reconnections.
type feed struct {
	*watcher
	collection
	settled func()
	sink    *sink
	// progress is nil before the first list, and after a watch that cannot resume.
	progress *progress
	// began says that a watch has worked, so that a later failure to resume is a loss.
	began bool
	// lostSince is the time from which events can no longer be had, or zero.
	lostSince time.Time
	// held says that the last watch got no answer in time.
	held bool
	// away says that the API server has failed since the last watch.
	away bool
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
			if f.began && f.lostSince.IsZero() {
				f.lostSince = f.progress.read().until
			}
			f.progress = nil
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
		if !pause.For(ctx, wait.Jitter(delay, 0.5)) {
			return false
		}
	}
}

// attempt opens the watch and reads it to its end.
func (f *feed) attempt(ctx context.Context) (steady bool, err error) {
	var listed string
	switch {
	case f.progress == nil || !f.began:
		err = f.restart(ctx)
	case f.away || time.Since(f.progress.read().versionAt) > staleAfter:
		listed, err = f.currentVersion(ctx)
	}
	if err != nil {
		return false, err
	}
	f.away = false

	streaming, hangUp := context.WithCancel(f.ending.grace)
	defer hangUp()
	c, p := f.collection, f.progress
	defer context.AfterFunc(ctx, func() {
		if f.ending.run.Err() != nil {
			f.confirmEnd(streaming, c, p)
		}
		hangUp()
	})()
	request := watchRequest{collection: c, accept: acceptMetadata, after: p.read().version, timeout: nextTimeout()}
	// Some proxies hold back the header until the first event, or until the watch ends.
	if request.patience = requestTimeout; f.held {
		request.patience = longestSilence
	}
	asked := time.Now()
	s, err := f.api.watch(streaming, request)
	if f.held = f.held || errors.Is(err, errNoAnswer); err != nil {
		return false, err
	}
	defer s.close()
	f.opened()

	opened := time.Now()
	err = f.read(s)
	timedOut := errors.Is(err, io.EOF) && time.Since(asked) >= request.timeout
	steady = timedOut || s.version != request.after || time.Since(opened) > steadyAfter
	// A first watch that is refused as too old never began: a cache started after our list.
	f.began = f.began || steady || refusal(err).Code != http.StatusGone
	if steady && errors.Is(err, io.EOF) {
		p.confirm(time.Now(), "")
	}
	// The watch had its whole timeout to bring whatever came before the list.
	if timedOut && isOlder(s.version, listed) {
		p.confirm(asked, listed)
	}
	return steady, err
}

// opened tells the ledger and the supervisor of a watch that has just opened.
func (f *feed) opened() {
	if !f.lostSince.IsZero() {
		f.ledger.lost(f.collection, period{f.lostSince, f.progress.read().from})
		if f.lostSince = (time.Time{}); f.announcesResources() {
			f.markStale()
		}
	}
	f.ledger.opened(f.collection, f.progress)
	f.settled()
}

func (f *feed) announcesResources() bool {
	return f.Resource == "customresourcedefinitions" || f.Resource == "apiservices"
}

// read passes on a stream's changes until it ends, or brings something from after the end of the run.
func (f *feed) read(s *stream) error {
	for {
		e, err := s.next()
		if err != nil {
			return err
		}
		if f.ending.before(e.At) {
			f.progress.confirm(f.ending.at(), "")
			return nil
		}
		f.progress.confirm(e.At, s.version)
		if isBookmark(e) {
			continue
		}
		f.progress.count(e)
		f.sink.event(e)
		if f.announcesResources() {
			f.markStale()
		}
	}
}

// currentVersion fails as with a 410 if etcd has gone back to a backup. The
// API server takes a watch from a future version, and sends nothing until then.
func (f *feed) currentVersion(ctx context.Context) (string, error) {
	now, err := f.api.current(ctx, f.collection)
	if err == nil && isOlder(now.resourceVersion, f.progress.read().version) {
		err = &apiError{Code: http.StatusGone, Message: "the resourceVersion has gone back"}
	}
	return now.resourceVersion, err
}

// isOlder is false for versions that cannot be compared.
func isOlder(version, than string) bool {
	order, err := resourceversion.CompareResourceVersion(version, than)
	return err == nil && order < 0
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
	f.collection, f.progress, f.sink = chosen, newProgress(start), f.recorder.newSink(ctx, chosen)
	return nil
}
