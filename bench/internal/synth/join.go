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
	t := &churnv1.Trace{StartUnixNano: start.UnixNano(), Stacks: []*churnv1.Trace_Stack{{}}}
	for i, function := range slices.Concat(reconcile, []string{
		"sigs.k8s.io/controller-runtime/pkg/client.(*subResourceClient).Update",
		"sigs.k8s.io/controller-runtime/pkg/client.(*typedClient).UpdateSubResource",
		"k8s.io/client-go/rest.(*Request).Do",
	}) {
		t.Frames = append(t.Frames, &churnv1.Trace_Frame{Function: function, File: "controller.go", Line: int32(100 + i)})
		t.Stacks[0].Frames = append(t.Stacks[0].Frames, uint32(i))
	}
	r := rand.New(rand.NewPCG(1, 0))
	between := func(low, high time.Duration) int64 { return int64(low) + r.Int64N(int64(high-low)) }
	var records []*churnv1.Record
	for i := range calls {
		call := &churnv1.Trace_Call{Goroutine: 7, StartOffsetNano: t.DurationNano + between(10*time.Millisecond, 90*time.Millisecond)}
		call.EndOffsetNano = call.StartOffsetNano + between(2*time.Millisecond, 6*time.Millisecond)
		t.Calls, t.DurationNano = append(t.Calls, call), call.EndOffsetNano
		records = append(records, Change("a", i+1, start.Add(time.Duration(call.EndOffsetNano+between(0, 2*time.Millisecond)))))
	}
	target, length := Target(0, 0), time.Duration(t.DurationNano)
	records = append(records,
		&churnv1.Record{TimeUnixNano: start.UnixNano(), Target: target, Signal: &churnv1.Record_Trace{Trace: t}},
		&churnv1.Record{TimeUnixNano: start.UnixNano(), Signal: &churnv1.Record_Coverage{
			Coverage: &churnv1.Coverage{EndUnixNano: start.Add(length).UnixNano(), Everything: true},
		}},
		CPURecord(target, start, NewProgram(0).Profile(start)))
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
