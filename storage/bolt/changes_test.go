package bolt

import (
	"fmt"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/storagetest"
)

func TestASlotAgreesWithAMap(t *testing.T) {
	r := seeded(1)
	s, want := &slot{buckets: map[uint16][]uint64{}}, map[uint64]note{}
	for range 20_000 {
		// Few hashes, which differ only in their highest and lowest bits, meet often.
		hash, at := r.Uint64N(64)<<58|r.Uint64N(4)<<(detailBits+tickBits-1), r.Int64N(day)
		known, isKnown := want[hash]
		if got, ok := s.get(hash); got != known || ok != isKnown {
			t.Fatalf("%x has %v, %v; want %v, %v", hash, got, ok, known, isKnown)
		}
		if r.IntN(3) == 0 {
			s.remove(hash)
			delete(want, hash)
			continue
		}
		detail := churnv1.Change_Detail(r.IntN(mostDetail + 1))
		n := noteOf(at, detail)
		if n.detail() != detail || n.offset() != at%minute/tick*tick {
			t.Fatalf("the note of %d and %v tells %d and %v", at, detail, n.offset(), n.detail())
		}
		s.put(hash, n)
		want[hash] = n
	}
}

func TestSlotsAreKeptWhileTheyAreInUse(t *testing.T) {
	f := newFixture(t, Options{})
	changes := func(cluster string, at int64, count int) (records []*churnv1.Record) {
		for i := range count {
			r := storagetest.Change(at, "u", fmt.Sprint(at+int64(i)), 0)
			r.Cluster, records = cluster, append(records, r)
		}
		return records
	}
	slotOf := func(cluster string, at int64) *slot {
		return f.ingester.changes.slots[slotKey{scope{cluster: cluster}, at / slotLength}]
	}
	f.add(changes("storm", epoch, 10)...)
	first := slotOf("storm", epoch)
	for i := range int64(20) {
		f.add(changes(fmt.Sprint("quiet-", i), epoch+i*hour, 1)...)
	}
	if first == nil || slotOf("storm", epoch) != first {
		t.Error("other clusters took a slot that is in use")
	}
	f.add(changes("storm", epoch+hour, slotPatience)...)
	if slotOf("storm", epoch) != nil {
		t.Error("a slot is kept long after its last use")
	}
	again := changes("storm", epoch, 10)
	for _, r := range again {
		r.TimeUnixNano += 5 * minute
	}
	f.add(again...)
	f.expect(during(epoch+1, epoch+6*minute))
}
