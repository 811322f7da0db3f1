package storagetest

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/internal/testutil/pproftest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

func testAProfileComesBackTheSame(t *testing.T, f *fixture) {
	var inputs [][]byte
	for seed := range uint64(120) {
		inputs = append(inputs, pproftest.Bytes(pproftest.Random(Seeded(seed%100))))
	}
	comeBackTheSame(t, f, inputs)
}

func testARecordedProfileComesBackTheSame(t *testing.T, f *fixture) {
	var inputs [][]byte
	for _, path := range testutil.Recordings(t, "incidents/olm-status-order/capture/*/[ch]*.pb.gz") {
		data, err := os.ReadFile(path)
		must(t, err)
		inputs = append(inputs, data)
	}
	comeBackTheSame(t, f, inputs)
}

func comeBackTheSame(t *testing.T, f *fixture, inputs [][]byte) {
	var sent []*churnv1.Record
	for i, data := range inputs {
		r := CPU(epoch+int64(i), fmt.Sprint("pod", i%3), data)
		r.Target.Workload = fmt.Sprint("Deployment/", i%2)
		if sent = append(sent, r); i%25 == 0 {
			f.reopen()
		}
		f.add(r)
	}
	got := f.query(nil)
	if len(got) != len(sent) {
		t.Fatalf("got %d profiles, want %d", len(got), len(sent))
	}
	for _, r := range got {
		want := sent[r.GetTimeUnixNano()-epoch]
		if bytes.Equal(r.GetProfile().GetPprof(), want.GetProfile().GetPprof()) {
			t.Fatal("a sound profile was stored raw")
		}
		must(t, pproftest.Same(want.GetProfile().GetPprof(), r.GetProfile().GetPprof()))
		if r.GetProfile().Pprof = want.GetProfile().GetPprof(); !proto.Equal(r, want) {
			t.Fatalf("got the record %v", r)
		}
	}
}

func testAProfileThatCannotBePackedIsKeptRaw(t *testing.T, f *fixture) {
	whole := pproftest.Bytes(pproftest.Random(Seeded(1)))
	extended := append((&pprofwire.Profile{Strings: [][]byte{nil}}).Append(nil), 0xf8, 0x07, 1)
	records := []*churnv1.Record{CPU(epoch, "p", nil), CPU(epoch, "p", whole[:len(whole)/2]), CPU(epoch, "p", extended)}
	f.add(records...)
	f.expect(nil, records...)
	f.expect(&churnv1.QueryRequest{MergeNano: hour}, records...)
}

func testAProfileMatchesByItsOwnTimeAndDuration(t *testing.T, f *fixture) {
	p := pproftest.Random(Seeded(1))
	p.TimeNanos, p.DurationNanos = epoch, 10*second
	f.add(CPU(0, "p", pproftest.Bytes(p)))
	if got := f.query(During(epoch+9*second, epoch+minute)); len(got) != 1 || got[0].GetTimeUnixNano() != 0 {
		t.Fatalf("got %d records", len(got))
	}
	f.expect(During(epoch+11*second, 0))
}

// sums adds a record's values, by target, hour, labels and stack, and its duration.
func sums(t *testing.T, into map[string]int64, r *churnv1.Record) {
	p, err := profile.ParseData(r.GetProfile().GetPprof())
	must(t, err)
	prefix := fmt.Sprint(r.GetTarget().GetPod(), r.GetTarget().GetImage(), r.GetProfile().GetKind(), r.GetTimeUnixNano()/hour, len(p.SampleType))
	into[prefix] += p.DurationNanos
	for _, s := range p.Sample {
		key := fmt.Sprint(prefix, s.Label, s.NumLabel)
		for _, l := range s.Location {
			key += fmt.Sprint(" ", l.Address, len(l.Line))
		}
		for i, v := range s.Value {
			into[fmt.Sprint(key, "/", i)] += v
		}
	}
}

func testMergedProfilesHaveTheSameSums(t *testing.T, f *fixture) {
	want, got := map[string]int64{}, map[string]int64{}
	for i := range int64(36) {
		p := pproftest.Random(Seeded(7))
		p.Sample = p.Sample[int(i)%len(p.Sample):]
		p.TimeNanos = epoch + i*5*minute
		r := CPU(p.TimeNanos, fmt.Sprint(i%2), pproftest.Bytes(p))
		switch i {
		case 2, 4:
			r.GetProfile().Kind = churnv1.Profile_KIND_HEAP
		case 35:
			r.Target.Image = "op:2"
		}
		sums(t, want, r)
		f.add(r)
	}
	merged := f.query(&churnv1.QueryRequest{MergeNano: hour})
	for _, r := range merged {
		sums(t, got, r)
		if r.GetTimeUnixNano() == epoch+hour {
			if p, _ := profile.ParseData(r.GetProfile().GetPprof()); p.TimeNanos != epoch+hour {
				t.Errorf("a merged profile starts at %d", p.TimeNanos)
			}
		}
	}
	// Two pods for three hours, two heap profiles and one other image.
	if len(merged) != 9 || !maps.Equal(got, want) {
		t.Fatalf("got %d profiles with %d sums, want 9 with the same %d", len(merged), len(got), len(want))
	}
}

func testAMergedProfileFitsAMessage(t *testing.T, f *fixture) {
	for i := range uint64(12) {
		f.add(CPU(epoch+int64(i), "p", WideProfile(i, 5000, 120)))
	}
	var d pprofwire.Decoder
	var total int64
	merged := f.query(&churnv1.QueryRequest{MergeNano: day})
	for _, r := range merged {
		p, err := d.Decode(r.GetProfile().GetPprof())
		must(t, err)
		for _, s := range p.Samples {
			total += s.Values[0]
		}
		if size := proto.Size(r); size > 4<<20 {
			t.Errorf("a record has %d bytes", size)
		}
	}
	if len(merged) != 2 || total != 12*5000 {
		t.Fatalf("got %d profiles with %d samples", len(merged), total)
	}
}

// burning returns a ten-second CPU profile of so many cores.
func burning(at int64, cores float64) *churnv1.Record {
	function := &profile.Function{ID: 1, Name: "main.work"}
	location := &profile.Location{ID: 1, Line: []profile.Line{{Function: function}}}
	return CPU(at, "p", pproftest.Bytes(&profile.Profile{
		SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}},
		TimeNanos:  at, DurationNanos: 10 * second,
		Function: []*profile.Function{function}, Location: []*profile.Location{location},
		Sample: []*profile.Sample{{Location: []*profile.Location{location}, Value: []int64{int64(cores * 10e9)}}},
	}))
}

func testOnlyDenseSteadyProfilesAreMerged(t *testing.T, f *fixture) {
	req := &churnv1.QueryRequest{MergeNano: day, MergeSteadyOnly: true}
	addMinutes := func(from, to int64, cores float64) {
		for i := from; i < to; i++ {
			f.add(burning(epoch+i*minute, cores+0.01*float64(i%3)))
		}
	}
	addMinutes(0, codec.SparseProfiles, 0.01)
	f.expect(req, f.query(&churnv1.QueryRequest{})...)

	addMinutes(codec.SparseProfiles, 120, 0.01)
	addMinutes(120, 130, 0.9)
	addMinutes(130, 200, 0.01)
	type run struct{ minute, profiles int64 }
	var got []run
	for _, r := range f.query(req) {
		got = append(got, run{(r.GetTimeUnixNano() - epoch) / minute, int64(r.GetProfile().GetMergedCount())})
	}
	if want := []run{{0, 120}, {120, 10}, {130, 70}}; !slices.Equal(got, want) {
		t.Errorf("a busy spell in a quiet day comes back as %v, want %v", got, want)
	}
}

func testRareStacksGoToTheirNeighbours(t *testing.T, f *fixture) {
	for i := range int64(3) {
		f.add(CPU(epoch+i*minute, "p", WideProfile(uint64(i), 2*storage.MostStacks, 16)))
	}
	// flame returns the weight under each frame, by its path from the root, and the number of stacks.
	flame := func(without ...string) (map[string]int64, int) {
		records := f.query(&churnv1.QueryRequest{MergeNano: day, WithoutSignals: without})
		if len(records) != 1 {
			t.Fatalf("got %d profiles", len(records))
		}
		p, err := new(pprofwire.Decoder).Decode(records[0].GetProfile().GetPprof())
		must(t, err)
		weights := map[string]int64{}
		for _, s := range p.Samples {
			path := ""
			weights[path] += s.Values[0]
			for _, l := range slices.Backward(s.Locations) {
				path += string(rune('a' + p.Locations[l].Address))
				weights[path] += s.Values[0]
			}
		}
		return weights, len(p.Samples)
	}
	want, all := flame()
	got, kept := flame(storage.RareStacks)
	if all < 2*storage.MostStacks || kept > storage.MostStacks+1 || got[""] != want[""] {
		t.Errorf("%d of %d stacks are kept, with %d of the weight of %d", kept, all, got[""], want[""])
	}
	for path, weight := range want {
		if off := got[path] - weight; max(off, -off) > want[""]/storage.MostStacks {
			t.Fatalf("the frame %s weighs %d, want %d", path, got[path], weight)
		}
	}
}
