package controllers

import (
	"context"
	"strconv"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
)

const warmUpBudget = 2 * time.Second

// indexer warms an index at start-up, then applies updates in the background.
// Its fault is that it goes on reading the start-up channel once that is closed.
type indexer struct {
	faulty  bool
	digests map[int]string
}

func setupIndex(mgr ctrl.Manager, faulty bool) error {
	return mgr.Add(&indexer{faulty: faulty, digests: map[int]string{}})
}

func (x *indexer) Start(ctx context.Context) error {
	backlog := make(chan int)
	go func() {
		defer close(backlog)
		for page, start := 0, time.Now(); time.Since(start) < warmUpBudget; page++ {
			backlog <- page
		}
	}()
	x.consume(ctx, backlog)
	return nil
}

func (x *indexer) consume(ctx context.Context, backlog <-chan int) {
	for {
		select {
		case <-ctx.Done():
			return
		case page, open := <-backlog:
			if open {
				x.digests[page] = checksum(strconv.Itoa(page), 1024)
			} else if !x.faulty {
				backlog = nil
			}
		}
	}
}
