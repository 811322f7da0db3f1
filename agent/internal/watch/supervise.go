package watch

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/churnctl/churnctl/agent/internal/pause"
)

const (
	// openers bounds the watches that open at once, so that a slow API server sets the pace.
	openers = 16
	// openWithin is how long one watch, and readyWithin how long all of them,
	// may hold up the start. Late ones join the coverage when they open.
	openWithin  = 5 * time.Second
	readyWithin = 20 * time.Second
	// rediscover bounds the delay for what no event announces, such as new rights.
	rediscover = 2 * time.Minute
	// discoveryLag is how long discovery may take to show a new CRD.
	discoveryLag = 500 * time.Millisecond
)

// task is the goroutine that watches one resource.
type task struct {
	stop context.CancelFunc
	done chan struct{}
}

// supervise keeps one task for each resource that the cluster serves.
func (w *watcher) supervise(ctx context.Context, c *catalog) {
	tasks := map[schema.GroupResource]task{}
	ready := sync.OnceFunc(func() {
		if ctx.Err() != nil {
			return
		}
		w.ledger.begin()
		if w.Ready != nil {
			w.Ready()
		}
	})
	deadline := time.AfterFunc(readyWithin, ready)
	w.reconcile(ctx, c, tasks)
	deadline.Stop()
	ready()

	// A CRD that itself churns must not cause a discovery each time.
	limiter := rate.NewLimiter(rate.Every(15*time.Second), 8)
	for wait := rediscover; ; {
		select {
		case <-ctx.Done():
			return
		case <-w.stale:
			// Look twice, in case discovery lags by more.
			wait = 10 * discoveryLag
		case <-time.After(wait):
			wait = rediscover
		}
		if !pause.For(ctx, max(discoveryLag, limiter.Reserve().Delay())) {
			return
		}
		select {
		case <-w.stale:
		default:
		}
		c, err := w.api.discover(ctx, w.Options)
		if err == nil {
			w.reconcile(ctx, c, tasks)
		} else if ctx.Err() == nil {
			w.Logger.Warn("Discovery failed; the open watches go on", "error", err)
			wait = 10 * discoveryLag
		}
	}
}

func (w *watcher) markStale() {
	select {
	case w.stale <- struct{}{}:
	default:
	}
}

// reconcile ends the tasks of resources that are gone, and starts one for each
// that has none: the new ones, and those that were forbidden or over the cap.
func (w *watcher) reconcile(ctx context.Context, c *catalog, tasks map[schema.GroupResource]task) {
	w.recorder.catalog.Store(c)
	served := map[schema.GroupResource]bool{}
	for _, r := range c.resources {
		served[r.GroupResource] = true
	}
	for name, t := range tasks {
		if !served[name] && !c.broken[name.Group] {
			t.stop()
			<-t.done
		}
		select {
		case <-t.done:
			delete(tasks, name)
		default:
		}
	}
	w.ledger.expect(c)

	slots := make(chan struct{}, openers)
	var opening sync.WaitGroup
	for _, r := range c.resources {
		if _, running := tasks[r.GroupResource]; running || ctx.Err() != nil {
			continue
		}
		slots <- struct{}{}
		opening.Add(1)
		settled := sync.OnceFunc(func() { <-slots; opening.Done() })
		ctx, stop := context.WithCancel(ctx)
		t := task{stop, make(chan struct{})}
		tasks[r.GroupResource] = t
		w.tasks.Go(func() {
			defer settled()
			defer close(t.done)
			defer stop()
			defer time.AfterFunc(openWithin, settled).Stop()
			w.watchResource(ctx, r, settled)
		})
	}
	opening.Wait()
}

// watchResource watches cluster-wide or, if that is forbidden, in each of the
// namespaces. It calls settled once every watch is open or has failed.
func (w *watcher) watchResource(ctx context.Context, r *resource, settled func()) {
	if forbidden := w.feed(ctx, r, "", settled); !forbidden || !r.namespaced {
		return
	}
	var feeds, opening sync.WaitGroup
	for _, namespace := range w.Namespaces {
		opening.Add(1)
		opened := sync.OnceFunc(opening.Done)
		feeds.Go(func() {
			defer opened()
			w.feed(ctx, r, namespace, opened)
		})
	}
	opening.Wait()
	settled()
	feeds.Wait()
}
