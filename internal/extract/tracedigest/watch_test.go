package tracedigest_test

import (
	"bytes"
	"io"
	"runtime/trace"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/churnctl/churnctl/internal/extract/tracedigest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// stream is a watch's connection, with so many events left. It pauses before each.
type stream struct {
	left  int
	pause time.Duration
}

func (s *stream) Decode() (watch.EventType, runtime.Object, error) {
	if s.left--; s.left < 0 {
		return "", nil, io.EOF
	}
	time.Sleep(s.pause)
	return watch.Modified, nil, nil
}

func (*stream) Close() {}

// digestWatch traces this process while it reads a stream with client-go's watcher, and pauses after each event.
func digestWatch(t *testing.T, s stream, pause time.Duration) *churnv1.Trace {
	var b bytes.Buffer
	if err := trace.Start(&b); err != nil {
		t.Fatal(err)
	}
	for range watch.NewStreamWatcher(&s, nil).ResultChan() {
		time.Sleep(pause)
	}
	trace.Stop()
	d, err := tracedigest.Digest(&b)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestEachWatchEventHasItsTime(t *testing.T) {
	const events, pause = 10, 5 * time.Millisecond
	for name, d := range map[string]*churnv1.Trace{
		"the reader waits":   digestWatch(t, stream{events, pause}, 0),
		"the reader is busy": digestWatch(t, stream{events, 0}, pause),
	} {
		offsets := d.GetWatchEventOffsetsNano()
		if d.GetWatchEvents() != events || len(offsets) != events {
			t.Fatalf("%s: %d events at %v, want %d", name, d.GetWatchEvents(), offsets, events)
		}
		// An event that waits for the reader is dated from its arrival, so the first two may come together.
		first, last := offsets[0], offsets[events-1]
		inTrace := first >= 0 && last <= d.GetDurationNano()
		if !slices.IsSorted(offsets) || !inTrace || time.Duration(last-first) < (events-3)*pause {
			t.Errorf("%s: events at %v in a trace of %d ns, want them %s apart", name, offsets, d.GetDurationNano(), pause)
		}
	}
}

func TestOfVeryManyWatchEventsOnlySomeAreListed(t *testing.T) {
	const events = 10_000
	d := digestWatch(t, stream{left: events}, 0)
	counted, listed := d.GetWatchEvents(), len(d.GetWatchEventOffsetsNano())
	if counted != events || listed == 0 || listed >= events {
		t.Errorf("of %d events %d are counted and %d listed", events, counted, listed)
	}
}
