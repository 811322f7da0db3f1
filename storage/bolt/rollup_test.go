package bolt

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/internal/codec"
)

// working returns ten seconds of CPU, at about that many cores, on some of 200 lines.
func working(r *rand.Rand, at int64, cores float64) *churnv1.Record {
	const lines = 200
	p := pprofwire.Profile{
		Strings: [][]byte{nil, []byte("cpu")}, SampleTypes: []pprofwire.ValueType{{Type: 1}},
		Functions: []pprofwire.Function{{Name: 1}}, TimeNanos: at, DurationNanos: 10 * second,
	}
	for line := range uint32(lines) {
		p.Locations = append(p.Locations, pprofwire.Location{Lines: []pprofwire.Line{{Line: int64(line)}}})
		if r.IntN(2) == 0 {
			nanos := r.Int64N(int64(cores*10e9) * 4 / lines)
			p.Samples = append(p.Samples, pprofwire.Sample{Locations: []uint32{line}, Values: []int64{nanos}})
		}
	}
	return cpu(at, "p", p.Append(nil))
}

// totals adds up each line's time, the time profiled and the number of profiles, by kind, image and period.
func totals(t *testing.T, records []*churnv1.Record, period int64) map[string]int64 {
	sums := map[string]int64{}
	var d pprofwire.Decoder
	for _, r := range records {
		p, err := d.Decode(r.GetProfile().GetPprof())
		must(t, err)
		of := fmt.Sprint(r.GetProfile().GetKind(), r.GetTarget().GetImage(), r.GetTimeUnixNano()/period)
		sums[of+" profiled"] += p.DurationNanos
		sums[of+" profiles"] += max(1, int64(r.GetProfile().GetMergedCount()))
		byLine := map[int64]int64{}
		for _, s := range p.Samples {
			byLine[p.Locations[s.Locations[0]].Lines[0].Line] += s.Values[0]
		}
		for line, nanos := range byLine {
			sums[of+" line "+fmt.Sprint(line)] += nanos
		}
	}
	return sums
}

// storedRollUps counts them, and lets visit change their bucket.
func (f *fixture) storedRollUps(visit func(b *bucket, stream id, group uint32)) (count int) {
	f.writing.Lock()
	defer f.writing.Unlock()
	must(f.t, f.write(func(tx *bbolt.Tx) error {
		list, err := partitions(tx)
		must(f.t, err)
		for _, p := range list {
			b := openBucket(tx, p.name())
			all, err := streams(b, func(codec.Stream) bool { return true })
			must(f.t, err)
			for _, s := range all {
				last, _ := lastBlock(b, s.id)
				for group := range last.group() {
					if value, _ := b.getLong(rollUpKey(s.id, group)); value != nil {
						count++
						visit(b, s.id, group)
					}
				}
			}
		}
		return nil
	}))
	return count
}

func TestRollUpsKeepEveryLineOfAnyPeriod(t *testing.T) {
	const minutes = 800
	f, r := newFixture(t, Options{}), seeded(1)
	var late []*churnv1.Record
	for i := range int64(minutes) {
		record := working(r, epoch+i*minute, 0.5)
		switch {
		case i%97 == 0:
			late = append(late, record)
			continue
		case i > 400 && i%10 == 0:
			record.GetProfile().Kind = churnv1.Profile_KIND_GOROUTINE
		case i > 700:
			record.Target.Image = "op:2"
		}
		f.add(record)
		if i == 600 {
			f.reopen()
			f.add(late...)
			late = nil
		}
	}
	f.add(late...)
	if n := f.storedRollUps(func(*bucket, id, uint32) {}); n < 3 {
		t.Fatalf("%d roll-ups are stored", n)
	}
	for i := range 24 {
		req := &churnv1.QueryRequest{}
		if i >= 6 {
			// An edge may fall inside a profile.
			req = during(epoch+r.Int64N(300)*minute+5*second, epoch+(minutes-r.Int64N(400))*minute)
		}
		period := []int64{math.MaxInt64, 6 * hour, hour}[i%3]
		want := totals(t, f.query(req), period)
		req.MergeNano, req.MergeSteadyOnly = period, i%2 == 0
		if got := totals(t, f.query(req), period); !maps.Equal(got, want) {
			t.Fatalf("%v: the sums differ from those of the profiles", req)
		}
	}
}

func TestALongQueryReadsRollUpsInPlaceOfTheirBlocks(t *testing.T) {
	f, r := newFixture(t, Options{}), seeded(2)
	for i := range int64(450) {
		cores := 0.1
		if i >= 120 && i < 130 {
			cores = 0.9
		}
		f.add(working(r, epoch+i*minute, cores))
	}
	// flip damages the blocks that have a roll-up, behind their checksums, or mends them again.
	flip := func(b *bucket, stream id, group uint32) {
		blocks, err := newScan(stream, codec.Always).step(b)
		must(t, err)
		for _, blk := range slices.DeleteFunc(blocks, func(blk block) bool { return blk.key.group() != group }) {
			value, err := b.getLong(blk.key.bytes())
			must(t, err)
			value[len(value)-len(blk.Frame)] ^= 0xff
			must(t, b.putLong(blk.key.bytes(), 0, value))
		}
	}
	if f.storedRollUps(flip) == 0 {
		t.Fatal("no roll-up is stored")
	}
	defer f.storedRollUps(flip)
	type run struct{ minute, profiles int64 }
	var got []run
	for _, r := range f.query(&churnv1.QueryRequest{MergeNano: day, MergeSteadyOnly: true}) {
		got = append(got, run{(r.GetTimeUnixNano() - epoch) / minute, int64(r.GetProfile().GetMergedCount())})
	}
	if want := []run{{0, 120}, {120, 10}, {130, 320}}; !slices.Equal(got, want) {
		t.Errorf("a busy spell comes back as %v, want %v", got, want)
	}
}
