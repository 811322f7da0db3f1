package watch

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/churnctl/churnctl/agent/internal/pause"
)

// endingPatience is how long a run may outlast its context. At fullRate it confirms DefaultMaxWatches.
const endingPatience = 8 * time.Second

// ending is the end of a run. A quiet watch was last confirmed up to a minute
// earlier, so the metadata-only watches stay open until they are confirmed again.
type ending struct {
	run context.Context
	// at returns the time at which the run ended. Call it only after that.
	at func() time.Time
	// grace outlives run by the patience, unless it is cut short.
	grace    context.Context
	cutShort context.CancelFunc
}

func newEnding(run context.Context, patience time.Duration) *ending {
	e := &ending{run: run, at: sync.OnceValue(time.Now)}
	e.grace, e.cutShort = context.WithCancel(context.WithoutCancel(run))
	context.AfterFunc(run, func() {
		pause.For(e.grace, time.Until(e.at().Add(patience)))
		e.cutShort()
	})
	return e
}

// before reports whether the run ended before a time.
func (e *ending) before(t time.Time) bool { return e.run.Err() != nil && e.at().Before(t) }

// confirmEnd asks whether the feed's open watch has missed anything: a second watch from
// the same version must end cleanly by the shortest timeout, without a change. If there is
// a change and the open watch is sound, it brings that change too, which confirms it.
func (f *feed) confirmEnd(ctx context.Context, c collection, p *progress) {
	end := f.ending.at()
	s, err := f.api.watch(ctx, watchRequest{
		collection: c, accept: acceptMetadata, after: p.read().version, timeout: time.Second, patience: endingPatience,
	})
	if err != nil {
		return
	}
	defer s.close()
	for quiet := true; ; {
		e, err := s.next()
		if err != nil {
			if quiet && errors.Is(err, io.EOF) {
				p.confirm(end, "")
			}
			return
		}
		quiet = quiet && isBookmark(e)
	}
}
