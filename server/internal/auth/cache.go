package auth

import (
	"context"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/status"
)

// A refusal is forgotten sooner, since someone is usually busy granting the right.
const (
	keepYes = time.Minute
	keepNo  = 5 * time.Second

	cacheEntries = 1 << 14
	askTimeout   = 15 * time.Second
)

// cache remembers the API server's answers. The zero T means no.
type cache[T comparable] struct {
	answers *lru.Cache[string, answer[T]]
	flights singleflight.Group
}

type answer[T comparable] struct {
	value   T
	expires time.Time
}

func newCache[T comparable]() *cache[T] {
	answers, _ := lru.New[string, answer[T]](cacheEntries) // fails only for a size below one
	return &cache[T]{answers: answers}
}

// get asks once for all who want the same key meanwhile. Failures are not kept.
func (c *cache[T]) get(ctx context.Context, key string, ask func(context.Context) (T, error)) (T, error) {
	var no T
	if a, ok := c.answers.Get(key); ok && time.Now().Before(a.expires) {
		return a.value, nil
	}
	flight := c.flights.DoChan(key, func() (any, error) {
		// The first caller's leaving must not fail the others.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), askTimeout)
		defer cancel()
		value, err := ask(ctx)
		if err != nil {
			return no, err
		}
		keep := keepYes
		if value == no {
			keep = keepNo
		}
		c.answers.Add(key, answer[T]{value, time.Now().Add(keep)})
		return value, nil
	})
	select {
	case result := <-flight:
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return no, status.FromContextError(ctx.Err()).Err()
	}
}
