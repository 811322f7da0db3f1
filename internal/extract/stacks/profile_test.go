package stacks

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/testutil/pproftest"
)

func reference(s *profile.Sample) string {
	var frames []Frame
	for _, l := range slices.Backward(s.Location) {
		address := fmt.Sprintf("%#x", l.Address)
		for _, line := range slices.Backward(l.Line) {
			f := line.Function
			frames = append(frames, Frame{elideTypeArguments(cmp.Or(f.Name, f.SystemName, address)), f.Filename, int(line.Line)})
		}
		if len(l.Line) == 0 {
			frames = append(frames, Frame{Function: address})
		}
	}
	return fmt.Sprint(frames)
}

func TestAddProfileAgreesWithPprof(t *testing.T) {
	table := NewTable()
	ids := map[string]ID{}
	for seed := range uint64(100) {
		p := pproftest.Random(rand.New(rand.NewPCG(seed, 3)))
		value, inUse := len(p.SampleType)-1, -1
		for i, st := range p.SampleType {
			switch st.Type {
			case "alloc_space":
				value = i
			case "inuse_space":
				inUse = i
			}
		}
		want, wantInUse, wantTimed := map[string]int64{}, map[string]int64{}, map[int64]string{}
		for _, s := range p.Sample {
			stack := reference(s)
			want[stack] += s.Value[value]
			if inUse >= 0 && s.Value[inUse] > 0 {
				wantInUse[stack] += s.Value[inUse]
			}
			for _, at := range s.NumLabel["time"] {
				wantTimed[at] = stack
			}
		}
		got, err := table.AddProfile(pproftest.Bytes(p))
		if err != nil {
			t.Fatal(err)
		}
		byStack := func(samples []Sample) map[string]int64 {
			m := map[string]int64{}
			for _, s := range samples {
				stack := fmt.Sprint(table.Frames(s.Stack))
				if id, ok := ids[stack]; ok && id != s.Stack {
					t.Fatalf("seed %d: one stack has the IDs %d and %d", seed, id, s.Stack)
				}
				ids[stack], m[stack] = s.Stack, s.Value
			}
			if len(m) != len(samples) {
				t.Fatalf("seed %d: equal stacks were not merged", seed)
			}
			return m
		}
		timed := map[int64]string{}
		for _, s := range got.Timed {
			timed[s.UnixNano] = fmt.Sprint(table.Frames(s.Stack))
		}
		if !maps.Equal(byStack(got.Samples), want) || !maps.Equal(byStack(got.InUse), wantInUse) || !maps.Equal(timed, wantTimed) {
			t.Fatalf("seed %d: the samples differ from pprof's", seed)
		}
		if len(p.Mapping) > 0 && got.Binary != path.Base(p.Mapping[0].File) {
			t.Fatalf("seed %d: got the binary %q", seed, got.Binary)
		}
		if got.Start != p.TimeNanos || int64(got.Duration) != p.DurationNanos {
			t.Fatalf("seed %d: got start %d and duration %d", seed, got.Start, got.Duration)
		}
	}
}

func TestProfileWithoutSampleTypesIsEmpty(t *testing.T) {
	got, err := NewTable().AddProfile(pproftest.Bytes(&profile.Profile{TimeNanos: 5, Sample: []*profile.Sample{{}}}))
	if err != nil || got.Start != 5 || len(got.Samples) != 0 {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestShortAndPackage(t *testing.T) {
	const symbol = "example.com/a.b/pkg.(*T[...]).Run"
	if short, pkg := Short(symbol), Package(symbol); short != "pkg.(*T[...]).Run" || pkg != "example.com/a.b/pkg" {
		t.Fatalf("got %q and %q", short, pkg)
	}
}
