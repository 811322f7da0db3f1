package measure_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/measure"
)

func TestUnknownIsNotZero(t *testing.T) {
	for _, q := range []measure.Quantity{{}, measure.AtLeast(0, measure.Log)} {
		if q.Known() || !math.IsInf(q.Max(), 1) {
			t.Errorf("%+v is at most %g", q, q.Max())
		}
	}
	if q := measure.Exactly(0, measure.Metrics); !q.Known() || q.Max() != 0 {
		t.Errorf("a counted zero is at most %g", q.Max())
	}
}

func TestWitnessesThatAgreeNarrowARange(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	around := func(truth float64, by measure.Witness) measure.Quantity {
		low, high := truth*r.Float64(), truth*(1+r.Float64())
		return []measure.Quantity{
			{}, measure.Exactly(truth, by), measure.AtLeast(low, by), measure.Between(low, high, by),
		}[r.IntN(4)]
	}
	for range 200 {
		truth := 100 * r.Float64()
		a, b := around(truth, measure.Log), around(truth, measure.Trace)
		both := a.And(b)
		holdsTruth := both.Min <= truth && truth <= both.Max()
		narrows := both.Min >= max(a.Min, b.Min) && both.Max() <= min(a.Max(), b.Max())
		if !holdsTruth || !narrows || both != b.And(a) || both.Witnesses != a.Witnesses|b.Witnesses {
			t.Fatalf("%+v and %+v around %g give %+v, and the other way round %+v", a, b, truth, both, b.And(a))
		}
	}
}

func TestAWitnessThatContradictsIsNotCounted(t *testing.T) {
	first := measure.Between(2, 3, measure.Log)
	for _, second := range []measure.Quantity{measure.Exactly(1, measure.Trace), measure.AtLeast(4, measure.Trace)} {
		if got := first.And(second); got != first {
			t.Errorf("with %+v: got %+v, want %+v", second, got, first)
		}
	}
}
