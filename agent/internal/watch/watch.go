// Package watch reports the changes to every resource that a cluster serves,
// without listing or caching any.
//
// Each resource has one metadata-only watch from its current resourceVersion,
// and package policy adds full watches on what is hot. Each event yields one
// change, in the resource's order, stamped with its time of arrival. Coverage
// records say where and when that held, and gaps say what was lost.
package watch

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// DefaultMaxWatches covers the built-in resources and some 500 CRDs.
const DefaultMaxWatches = 600

// Options configure Run. Only Config is required.
type Options struct {
	Config *rest.Config
	// Redactor hashes credentials. Without one, the key is random.
	Redactor *redact.Redactor
	// Namespaces are watched where a cluster-wide watch is forbidden.
	Namespaces []string
	// FirstGroups are the API groups whose watches open first.
	FirstGroups []string
	// Names are the targets', and hint at their groups where FirstGroups do not.
	Names []string
	// MaxWatches caps the metadata-only watches. Zero means DefaultMaxWatches.
	MaxWatches int
	// ForbiddenAdvice, if set, turns forbidden API groups into a gap with this advice.
	ForbiddenAdvice string
	// Unwatched, if set, is told every few seconds of the API groups that stay unwatched until a person acts.
	Unwatched func(forbidden, capped []string)
	// Ready is called once, when coverage begins: every watch is open or has
	// had its chance.
	Ready func()
	// StopAtOnce is for a caller that wants no coverage. It skips the confirmation of quiet watches at the end.
	StopAtOnce bool
	Logger     *slog.Logger
}

// watcher is the state of one Run.
type watcher struct {
	Options
	api      *api
	access   *access
	ledger   *ledger
	recorder *recorder
	ending   *ending
	// watches counts the metadata-only watches that are open or opening.
	watches atomic.Int64
	// stale asks for the resources to be discovered again.
	stale chan struct{}
	// tasks write to the recorder's inbox, and fetches are started by the recorder.
	tasks, fetches sync.WaitGroup
}

// Run watches until ctx ends, takes a second or a few to confirm the coverage up to
// then, and returns nil. It fails only if emit does or the first discovery does.
// emit is never called concurrently.
func Run(ctx context.Context, o Options, emit func(*churnv1.Record) error) error {
	o.MaxWatches = cmp.Or(o.MaxWatches, DefaultMaxWatches)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Redactor = cmp.Or(o.Redactor, redact.Random())
	o.Namespaces = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(o.Namespaces))), func(s string) bool { return s == "" })
	api, err := newAPI(o.Config)
	if err != nil {
		return err
	}
	first, err := api.discover(ctx, o)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return fmt.Errorf("discover the cluster's resources: %w", err)
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	patience := endingPatience
	if o.StopAtOnce {
		patience = 0
	}
	ending := newEnding(ctx, patience)
	defer ending.cutShort()
	out := &output{emit: emit, stop: func() { cancel(); ending.cutShort() }}
	w := &watcher{
		Options: o, api: api, access: &access{api: api}, ending: ending,
		ledger: newLedger(out.put, o.ForbiddenAdvice),
		stale:  make(chan struct{}, 1),
	}
	w.recorder = newRecorder(w, out.put)
	w.tasks.Go(func() { w.supervise(ctx, first) })
	w.tasks.Go(func() { w.ledger.run(ctx) })
	w.tasks.Go(func() { w.reportUnwatched(ctx) })
	w.tasks.Go(func() { w.recorder.tick(ctx) })
	go func() {
		w.tasks.Wait()
		close(w.recorder.inbox)
	}()
	w.recorder.run()
	w.fetches.Wait()
	w.ledger.finish(ending.at())
	return out.err
}

// output serialises the records, and ends the run at the first that is refused.
type output struct {
	mu   sync.Mutex
	emit func(*churnv1.Record) error
	stop func()
	err  error
}

func (o *output) put(r *churnv1.Record) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err == nil {
		if o.err = o.emit(r); o.err != nil {
			o.stop()
		}
	}
}
