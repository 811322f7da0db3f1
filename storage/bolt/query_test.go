package bolt

import (
	"fmt"
	"testing"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestAQueryHoldsNoTransactionWhileItEmits(t *testing.T) {
	f := newFixture(t, Options{})
	r := seeded(4)
	for i := range int64(200) {
		f.add(noise(r, epoch+i, "p", 3000))
	}
	seen := map[int64]int{}
	must(t, f.Query(t.Context(), nil, func(got *churnv1.Record) error {
		if open := f.db.Stats().OpenTxN; open != 0 {
			return fmt.Errorf("%d transactions are open", open)
		}
		if seen[got.GetTimeUnixNano()]++; len(seen) < 300 {
			f.add(noise(r, epoch+1000+int64(len(seen)), "p", 100))
		}
		return nil
	}))
	for i := range int64(1400) {
		if n := seen[epoch+i]; n > 1 || n == 0 && i < 200 {
			t.Fatalf("record %d came %d times", i, n)
		}
	}
}
