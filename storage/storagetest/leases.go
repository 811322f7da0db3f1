package storagetest

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/storage"
)

func testUpdatesOfABlobAreAtomic(t *testing.T, f *fixture) {
	var wg sync.WaitGroup
	for range 40 {
		wg.Go(func() {
			if err := f.UpdateBlob("c", "k", func(old []byte) ([]byte, error) { return append(old, 'x'), nil }); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	refusal := errors.New("no")
	if err := f.UpdateBlob("c", "k", func([]byte) ([]byte, error) { return []byte("y"), refusal }); !errors.Is(err, refusal) {
		t.Errorf("got %v, want the change's error", err)
	}
	if got, err := f.Blob("c", "k"); err != nil || len(got) != 40 {
		t.Errorf("40 updates left %q, %v", got, err)
	}
	// Each step must see what the last left, and nil is not the same as empty.
	steps := [][]byte{{}, nil, {1}}
	must(t, f.UpdateBlob("c", "k", func([]byte) ([]byte, error) { return steps[0], nil }))
	for i, next := range steps[1:] {
		must(t, f.UpdateBlob("c", "k", func(old []byte) ([]byte, error) {
			if (old == nil) != (steps[i] == nil) {
				t.Errorf("got %#v, want %#v", old, steps[i])
			}
			return next, nil
		}))
	}
}

func wantNotHolder(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, storage.ErrNotHolder) {
		t.Errorf("%s: got %v, want %v", what, err, storage.ErrNotHolder)
	}
}

func testALeaseHasOneHolder(t *testing.T, f *fixture) {
	first, err := f.Acquire("job", "a", time.Hour)
	must(t, err)
	_, err = f.Acquire("job", "b", time.Hour)
	wantNotHolder(t, "a second holder", err)
	_, err = f.Acquire("other job", "b", time.Hour)
	must(t, err)
	if renewed, err := f.Acquire("job", "a", time.Hour); err != nil || renewed != first {
		t.Errorf("%v was renewed as %v, %v", first, renewed, err)
	}
	must(t, f.Fenced(first).PutBlob("c", "k", nil))
	must(t, f.Release(first))
	wantNotHolder(t, "a write after the release", f.Fenced(first).DeleteBlob("c", "k"))
	if second, err := f.Acquire("job", "b", time.Hour); err != nil || second.Token <= first.Token {
		t.Errorf("%v passed on as %v, %v", first, second, err)
	}
}

func testALeaseThatRanOutFencesItsHolder(t *testing.T, f *fixture) {
	stale, err := f.Acquire("job", "a", time.Millisecond)
	must(t, err)
	f.clock.Add(second)
	var current storage.Lease
	testutil.Eventually(t, "the lease run out", func() bool {
		current, err = f.Acquire("job", "b", time.Hour)
		return err == nil
	})
	must(t, f.Release(stale))
	must(t, f.Fenced(current).PutBlob("c", "k", []byte("current")))
	wantNotHolder(t, "a put", f.Fenced(stale).PutBlob("c", "k", nil))
	wantNotHolder(t, "an update", f.Fenced(stale).UpdateBlob("c", "k", func([]byte) ([]byte, error) { return nil, nil }))
	if got, err := f.Fenced(stale).Blob("c", "k"); err != nil || string(got) != "current" {
		t.Errorf("the blob is %q, %v", got, err)
	}
}
