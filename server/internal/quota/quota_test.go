package quota

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAWriterIsSlowedToItsRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, start := New(0, 100), time.Now()
		for _, caller := range []string{"one", "other"} {
			if err := q.Pace(t.Context(), caller, 1500); err != nil {
				t.Fatal(err)
			}
		}
		// Each has five seconds' worth saved, and waits for the other ten.
		if took := time.Since(start).Round(time.Second); took != 20*time.Second {
			t.Errorf("took %s", took)
		}
	})
}

func TestUnfinishedRequestsAreBounded(t *testing.T) {
	q := New(1000, 0)
	var end func()
	for range maxActive {
		end, _ = q.Begin("reader")
	}
	if _, err := q.Begin("reader"); err == nil {
		t.Error("one more was let in")
	}
	end()
	if _, err := q.Begin("reader"); err != nil {
		t.Error(err)
	}
}
