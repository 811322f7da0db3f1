package bolt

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
)

func TestAProfileComesBackTheSame(t *testing.T) {
	var inputs [][]byte
	for seed := range uint64(120) {
		inputs = append(inputs, pproftest.Bytes(pproftest.Random(seeded(seed%100))))
	}
	comeBackTheSame(t, inputs)
}

func TestARecordedProfileComesBackTheSame(t *testing.T) {
	var inputs [][]byte
	for _, path := range testutil.Recordings(t, "incidents/olm-status-order/capture/*/[ch]*.pb.gz") {
		data, err := os.ReadFile(path)
		must(t, err)
		inputs = append(inputs, data)
	}
	comeBackTheSame(t, inputs)
}

func comeBackTheSame(t *testing.T, inputs [][]byte) {
	f := newFixture(t, Options{})
	var sent []*churnv1.Record
	for i, data := range inputs {
		r := cpu(epoch+int64(i), fmt.Sprint("pod", i%3), data)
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

func TestAProfileThatCannotBePackedIsKeptRaw(t *testing.T) {
	whole := pproftest.Bytes(pproftest.Random(seeded(1)))
	extended := append((&pprofwire.Profile{Strings: [][]byte{nil}}).Append(nil), 0xf8, 0x07, 1)
	records := []*churnv1.Record{cpu(epoch, "p", nil), cpu(epoch, "p", whole[:len(whole)/2]), cpu(epoch, "p", extended)}
	f := newFixture(t, Options{})
	f.add(records...)
	f.expect(nil, records...)
	f.expect(&churnv1.QueryRequest{MergeNano: hour}, records...)
}

func TestAProfileMatchesByItsOwnTimeAndDuration(t *testing.T) {
	p := pproftest.Random(seeded(1))
	p.TimeNanos, p.DurationNanos = epoch, 10*second
	f := newFixture(t, Options{})
	f.add(cpu(0, "p", pproftest.Bytes(p)))
	if got := f.query(during(epoch+9*second, epoch+minute)); len(got) != 1 || got[0].GetTimeUnixNano() != 0 {
		t.Fatalf("got %d records", len(got))
	}
	f.expect(during(epoch+11*second, 0))
}

func TestStacksAreStoredOnceAWorkload(t *testing.T) {
	p := wideProfile(1, 2000, 30)
	f := newFixture(t, Options{})
	used := func() int64 {
		st, err := f.Stats()
		must(t, err)
		return st.UsedBytes
	}
	f.add(cpu(epoch, "first", p))
	first := used()
	f.reopen()
	f.add(cpu(epoch, "second", p))
	if again := used() - first; again > first/4 {
		t.Fatalf("a profile took %d bytes, and %d more from another pod", first, again)
	}
}

// wideProfile returns a profile of random stacks.
func wideProfile(seed uint64, samples, depth int) []byte {
	r := seeded(seed)
	p := &pprofwire.Profile{Strings: [][]byte{nil}, SampleTypes: make([]pprofwire.ValueType, 1), DurationNanos: second}
	for i := range uint64(12) {
		p.Locations = append(p.Locations, pprofwire.Location{Address: i})
	}
	for range samples {
		s := pprofwire.Sample{Values: []int64{1}}
		for range depth {
			s.Locations = append(s.Locations, r.Uint32N(2))
		}
		p.Samples = append(p.Samples, s)
	}
	return p.Append(nil)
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

func TestMergedProfilesHaveTheSameSums(t *testing.T) {
	f := newFixture(t, Options{})
	want, got := map[string]int64{}, map[string]int64{}
	for i := range int64(36) {
		p := pproftest.Random(seeded(7))
		p.Sample = p.Sample[int(i)%len(p.Sample):]
		p.TimeNanos = epoch + i*5*minute
		r := cpu(p.TimeNanos, fmt.Sprint(i%2), pproftest.Bytes(p))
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

func TestAMergedProfileFitsAMessage(t *testing.T) {
	f := newFixture(t, Options{})
	for i := range uint64(12) {
		f.add(cpu(epoch+int64(i), "p", wideProfile(i, 5000, 120)))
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
	return cpu(at, "p", pproftest.Bytes(&profile.Profile{
		SampleType: []*profile.ValueType{{Type: "cpu", Unit: "nanoseconds"}},
		TimeNanos:  at, DurationNanos: 10 * second,
		Function: []*profile.Function{function}, Location: []*profile.Location{location},
		Sample: []*profile.Sample{{Location: []*profile.Location{location}, Value: []int64{int64(cores * 10e9)}}},
	}))
}

func TestOnlyDenseSteadyProfilesAreMerged(t *testing.T) {
	f := newFixture(t, Options{})
	req := &churnv1.QueryRequest{MergeNano: day, MergeSteadyOnly: true}
	addMinutes := func(from, to int64, cores float64) {
		for i := from; i < to; i++ {
			f.add(burning(epoch+i*minute, cores+0.01*float64(i%3)))
		}
	}
	addMinutes(0, sparseProfiles, 0.01)
	f.expect(req, f.query(&churnv1.QueryRequest{})...)

	addMinutes(sparseProfiles, 120, 0.01)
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
