// Package quota keeps one caller from taking the server from the others.
package quota

import (
	"context"
	"math"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/internal/setting"
)

const (
	// burstSeconds is how much unused allowance a caller can save up.
	burstSeconds = 5
	// maxActive bounds the memory that one reader's unfinished requests hold.
	maxActive  = 8
	maxCallers = 4096
)

// Quota counts by the caller's name.
type Quota struct {
	requestRate float64
	byteRate    int64

	mu      sync.Mutex
	callers *lru.Cache[string, *account]
}

type account struct {
	requests, bytes *rate.Limiter
	active          int
}

// New returns a quota of requests and of ingested bytes a second. Zero means no limit.
func New(requestRate float64, byteRate int64) *Quota {
	callers, _ := lru.New[string, *account](maxCallers) // fails only for a size below one
	return &Quota{requestRate: requestRate, byteRate: byteRate, callers: callers}
}

func (q *Quota) account(caller string) *account {
	a, ok := q.callers.Get(caller)
	if !ok {
		a = &account{requests: limiter(q.requestRate), bytes: limiter(float64(q.byteRate))}
		q.callers.Add(caller, a)
	}
	return a
}

func limiter(perSecond float64) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perSecond), int(min(math.Ceil(perSecond*burstSeconds), math.MaxInt32)))
}

// Begin counts a request, or refuses it. The caller calls end when it is served.
func (q *Quota) Begin(caller string) (end func(), err error) {
	if q.requestRate == 0 {
		return func() {}, nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	a := q.account(caller)
	if a.active >= maxActive {
		return nil, status.Errorf(codes.ResourceExhausted, "%q already has %d requests in progress: wait for one to end", caller, maxActive)
	}
	if !a.requests.Allow() {
		return nil, status.Errorf(codes.ResourceExhausted, "%q is over the limit of %g requests a second: wait and try again, or raise %s",
			caller, q.requestRate, setting.Server.Name("--max-request-rate"))
	}
	a.active++
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		a.active--
	}, nil
}

// Pace waits until the caller may have sent that many more bytes. A writer is
// slowed and not refused, since it would only send the same again.
func (q *Quota) Pace(ctx context.Context, caller string, bytes int) error {
	if q.byteRate == 0 {
		return nil
	}
	q.mu.Lock()
	limit := q.account(caller).bytes
	q.mu.Unlock()
	for ; bytes > 0; bytes -= limit.Burst() {
		if limit.WaitN(ctx, min(bytes, limit.Burst())) != nil {
			return status.Errorf(codes.ResourceExhausted, "%q is over the limit of %d bytes a second: allow more time, or raise %s",
				caller, q.byteRate, setting.Server.Name("--max-ingest-rate"))
		}
	}
	return nil
}
