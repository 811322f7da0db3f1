package watch

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/churnctl/churnctl/agent/internal/pause"
)

const (
	// A watch takes two requests. The burst opens an ordinary cluster's at once,
	// and the rate opens DefaultMaxWatches in about ten seconds.
	fullRate  = 100
	fullBurst = 150
	leastRate = 2
	// calmAfter is the time without a 429 after which the rate doubles again.
	calmAfter = 10 * time.Second
	maxPause  = time.Minute
)

// pace spaces out requests, and slows down when the API server says so.
type pace struct {
	mu      sync.Mutex
	limiter *rate.Limiter
	// changed is the end of the last pause, or the time of the last speed-up.
	changed time.Time
}

func newPace() *pace { return &pace{limiter: rate.NewLimiter(fullRate, fullBurst)} }

func (p *pace) wait(ctx context.Context) error {
	for {
		if d := p.pause(); d > 0 && !pause.For(ctx, d) {
			return ctx.Err()
		}
		// Not Wait, which gives up early when ctx has a deadline.
		if d := p.limiter.Reserve().Delay(); d > 0 && !pause.For(ctx, d) {
			return ctx.Err()
		}
		if p.pause() <= 0 {
			return nil
		}
	}
}

// pause returns how long all requests must still wait.
func (p *pace) pause() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if limit := p.limiter.Limit(); limit < fullRate && time.Since(p.changed) > calmAfter {
		p.limiter.SetLimit(min(2*limit, fullRate))
		p.changed = time.Now()
	}
	return time.Until(p.changed)
}

// backOff stops all requests for a while and halves the rate. Refusals of
// requests that were already under way count as one.
func (p *pace) backOff(retryAfter time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().Before(p.changed) {
		return
	}
	p.changed = time.Now().Add(min(max(retryAfter, time.Second), maxPause))
	p.limiter.SetLimit(max(p.limiter.Limit()/2, leastRate))
	p.limiter.SetBurst(4)
}
