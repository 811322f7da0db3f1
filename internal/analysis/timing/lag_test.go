package timing_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/timing"
)

// scattered returns n moments in the four seconds of a trace, in order.
func scattered(r *rand.Rand, n int) []int64 {
	at := make([]int64, n)
	for i := range at {
		at[i] = r.Int64N(int64(4 * time.Second))
	}
	slices.Sort(at)
	return at
}

// fired returns when timers that were set at some moments fire: up to a millisecond late.
func fired(r *rand.Rand, set []int64, after time.Duration) (at []int64) {
	for _, moment := range set {
		at = append(at, moment+int64(after)+r.Int64N(int64(time.Millisecond)))
	}
	slices.Sort(at)
	return at
}

func TestCommonLagFindsATimer(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 2))
		set, want := scattered(r, 40), time.Duration(50+r.IntN(950))*time.Millisecond
		// The trace ends before the last timers fire, and holds some that were set before it began.
		effects := append(timing.Between(fired(r, set, want), 0, int64(4*time.Second)), scattered(r, 10)...)
		slices.Sort(effects)
		if got, ok := timing.CommonLag(set, effects); !ok || (got-want).Abs() > 5*time.Millisecond {
			t.Errorf("seed %d: got %s, %t, want %s", seed, got, ok, want)
		}
	}
}

func TestCommonLagOfOneKeyIsItsPeriodAndNoMultiple(t *testing.T) {
	const period = 200 * time.Millisecond
	var set, effects []int64
	for at := time.Duration(0); at < 4*time.Second; at += period + 10*time.Millisecond {
		set, effects = append(set, int64(at)), append(effects, int64(at+period))
	}
	if got, ok := timing.CommonLag(set, effects); !ok || got != period {
		t.Errorf("got %s, %t, want %s", got, ok, period)
	}
}

func TestCommonLagFindsNoShortLagByChance(t *testing.T) {
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 3))
		few := scattered(r, 3)
		for name, c := range map[string]struct{ causes, effects []int64 }{
			"unrelated moments":        {scattered(r, 40), scattered(r, 40)},
			"an effect at any lag":     {scattered(r, 40), scattered(r, 4000)},
			"too few pairs to be sure": {few, fired(r, few, 100*time.Millisecond)},
			"nothing":                  {},
		} {
			if lag, ok := timing.CommonLag(c.causes, c.effects); ok {
				t.Errorf("seed %d, %s: found %s", seed, name, lag)
			}
		}
	}
}
