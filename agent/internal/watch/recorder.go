package watch

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/churnctl/churnctl/agent/internal/pause"
	"github.com/churnctl/churnctl/agent/internal/watch/policy"
	"github.com/churnctl/churnctl/internal/extract/objdiff"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// trackerBytes is the memory for previous versions.
	trackerBytes = 16 << 20
	// The inbox lets readers stamp a burst of events before any is compared.
	inboxEvents = 4096
	inboxBytes  = 4 << 20
)

// recorder runs the policy and the tracker, both on one goroutine.
type recorder struct {
	*watcher
	put     func(*churnv1.Record)
	policy  *policy.Policy
	tracker *objdiff.Tracker
	catalog atomic.Pointer[catalog]
	inbox   chan func()
	room    *semaphore.Weighted
	// unreadable is reported at each tick.
	unreadable unreadable
}

func newRecorder(w *watcher, put func(*churnv1.Record)) *recorder {
	return &recorder{
		watcher: w, put: put, policy: policy.New(), tracker: objdiff.NewTracker(w.Redactor, trackerBytes),
		inbox: make(chan func(), inboxEvents), room: semaphore.NewWeighted(inboxBytes), unreadable: unreadable{},
	}
}

// run works until the inbox is closed.
func (r *recorder) run() {
	for job := range r.inbox {
		job()
	}
	r.policy.Flush()
	r.unreadable.report(r.put)
}

// tick sends the time through the inbox, so that a body which is only stuck
// behind a backlog does not count as late.
func (r *recorder) tick(ctx context.Context) {
	for pause.For(ctx, time.Second) {
		now := time.Now()
		r.inbox <- func() {
			r.policy.Tick(now)
			r.unreadable.report(r.put)
		}
	}
}

// submit queues the handling of an event, and blocks while too much is queued.
func (r *recorder) submit(e policy.Event, handle func(policy.Event)) {
	size := min(int64(len(e.JSON)), inboxBytes)
	_ = r.room.Acquire(context.Background(), size) // It fails only with its context.
	r.inbox <- func() {
		handle(e)
		r.room.Release(size)
	}
}
