package bolt

import (
	"sync"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// groupBytes bounds the batches that share a commit, and so its memory.
const groupBytes = 4 << 20

// Append implements [storage.Records].
func (s *Store) Append(reqs ...*churnv1.IngestRequest) error {
	for _, req := range reqs {
		if err := s.append(req); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) append(req *churnv1.IngestRequest) error {
	if err := codec.CheckBatch(req); err != nil {
		return err
	}
	w := &waiter{req: req, size: proto.Size(req)}
	s.queue.push(w)
	s.writing.Lock()
	defer s.writing.Unlock()
	// Whoever gets the lock commits for all who wait, so that they share the disk's flushes.
	for !w.done {
		s.commit(s.queue.pop())
	}
	return w.err
}

func (s *Store) commit(group []*waiter) {
	err := s.write(func(tx *bbolt.Tx) error {
		for _, w := range group {
			if err := s.ingester.add(tx, &s.options, w.req); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil && len(group) > 1 {
		// One bad batch must not fail the others.
		for i := range group {
			s.commit(group[i : i+1])
		}
		return
	}
	for _, w := range group {
		w.done, w.err = true, err
	}
}

// waiter is a call of Append. Store.writing guards its outcome.
type waiter struct {
	req  *churnv1.IngestRequest
	size int
	done bool
	err  error
}

type queue struct {
	mu      sync.Mutex
	waiters []*waiter
}

func (q *queue) push(w *waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiters = append(q.waiters, w)
}

func (q *queue) pop() []*waiter {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := 0
	for size := 0; n < len(q.waiters) && size < groupBytes; n++ {
		size += q.waiters[n].size
	}
	group := q.waiters[:n]
	q.waiters = append([]*waiter(nil), q.waiters[n:]...)
	return group
}
