package synth

import (
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/files/bundle"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// WriteJoin writes a bundle with a trace of that many status writes, and the change that each made.
func WriteJoin(path string, calls int) error {
	target := Target(0, 0)
	trace, records := statusLoop(rand.New(rand.NewPCG(1, 0)), calls)
	return writeBundle(path, append(records,
		traceRecord(target, trace),
		fullCoverage(time.Duration(trace.GetDurationNano())),
		CPURecord(target, start, NewProgram(0).Profile(start))))
}

// statusLoop returns a trace of status writes, about 18 a second, and the change that each made to one Widget.
func statusLoop(r *rand.Rand, calls int) (*churnv1.Trace, []*churnv1.Record) {
	t := &churnv1.Trace{StartUnixNano: start.UnixNano(), Stacks: []*churnv1.Trace_Stack{{}}}
	for i, function := range slices.Concat(reconcile, []string{
		"sigs.k8s.io/controller-runtime/pkg/client.(*subResourceClient).Update",
		"sigs.k8s.io/controller-runtime/pkg/client.(*typedClient).UpdateSubResource",
		"k8s.io/client-go/rest.(*Request).Do",
	}) {
		t.Frames = append(t.Frames, &churnv1.Trace_Frame{Function: function, File: "controller.go", Line: int32(100 + i)})
		t.Stacks[0].Frames = append(t.Stacks[0].Frames, uint32(i))
	}
	between := func(low, high time.Duration) int64 { return int64(low) + r.Int64N(int64(high-low)) }
	var changes []*churnv1.Record
	for i := range calls {
		sent := t.DurationNano + between(10*time.Millisecond, 90*time.Millisecond)
		returned := sent + between(2*time.Millisecond, 6*time.Millisecond)
		seen := returned + between(0, 2*time.Millisecond)
		t.Calls = append(t.Calls, &churnv1.Trace_Call{Goroutine: 7, StartOffsetNano: sent, EndOffsetNano: returned})
		t.DurationNano = returned
		changes = append(changes, Change("a", i+1, start.Add(time.Duration(seen))))
	}
	return t, changes
}

func traceRecord(target *churnv1.Target, t *churnv1.Trace) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: t.GetStartUnixNano(), Target: target, Signal: &churnv1.Record_Trace{Trace: t}}
}

// fullCoverage says that everything was watched for that long.
func fullCoverage(length time.Duration) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: start.UnixNano(), Signal: &churnv1.Record_Coverage{
		Coverage: &churnv1.Coverage{EndUnixNano: start.Add(length).UnixNano(), Everything: true},
	}}
}

func writeBundle(path string, records []*churnv1.Record) error {
	return writeFile(path, func(w io.Writer) error {
		b := bundle.NewWriter(w, bundle.Manifest{Tool: "bench"})
		for _, record := range records {
			if err := b.Add(record); err != nil {
				return errors.Join(err, b.Close())
			}
		}
		return b.Close()
	})
}
