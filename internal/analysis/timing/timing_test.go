package timing

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// moments returns n moments about gap apart.
func moments(r *rand.Rand, n int, gap time.Duration) []int64 {
	at := make([]int64, n)
	for i := 1; i < n; i++ {
		at[i] = at[i-1] + int64(gap)/2 + r.Int64N(int64(gap))
	}
	return at
}

func marksIn(all []int64, start, end time.Duration) Marks {
	return Marks{At: Between(all, int64(start), int64(end)), Start: int64(start), End: int64(end)}
}

func TestAlignFindsTheOffset(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		calls, offset := moments(r, 400, 50*time.Millisecond), r.Int64N(MaxSkew)-MaxSkew/2
		var events []int64
		for _, at := range calls {
			events = append(events, at+offset+int64(r.NormFloat64()*2e6))
		}
		slices.Sort(events)
		fit := Align(marksIn(calls, 8*time.Second, 12*time.Second), events)
		if miss := time.Duration(fit.Offset - offset).Abs(); miss > 2*time.Millisecond || fit.Score < 50 || fit.Matched < fit.Events-2 {
			t.Errorf("seed %d: %+v misses the offset %d by %s", seed, fit, offset, miss)
		}
	}
}

func TestUnrelatedEventsScoreLow(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 1))
		// The second site is in flight nearly all the time, so every event is near one of its calls.
		for _, gap := range []time.Duration{70 * time.Millisecond, 5 * time.Millisecond} {
			fit := Align(marksIn(moments(r, 4000, gap), 8*time.Second, 12*time.Second), moments(r, 400, 50*time.Millisecond))
			if fit.Score >= 15 {
				t.Errorf("seed %d, a call each %s: %+v", seed, gap, fit)
			}
		}
	}
}
