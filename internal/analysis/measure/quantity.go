package measure

import (
	"math"
	"math/bits"
)

// Witness is a set of signals. Each is collected apart from the others, so they do not fail together.
type Witness uint8

// The signals.
const (
	Watch Witness = 1 << iota
	Metrics
	Profile
	Trace
	Log
	AuditLog
	Manifest
)

// Count returns how many signals the set holds.
func (w Witness) Count() int { return bits.OnesCount8(uint8(w)) }

// Quantity is a measurement: the range that its witnesses leave open. The zero value is unknown, which is never zero.
type Quantity struct {
	// Min is what the witnesses prove. A symptom must hold at Min.
	Min       float64
	Witnesses Witness

	max     float64
	bounded bool
}

// Exactly returns a quantity that a witness counts.
func Exactly(v float64, by Witness) Quantity { return Between(v, v, by) }

// AtLeast returns a quantity of which a witness sees only a part.
func AtLeast(v float64, by Witness) Quantity { return Quantity{Min: v, Witnesses: by} }

// Between returns a range.
func Between(low, high float64, by Witness) Quantity { return Quantity{low, by, max(low, high), true} }

// Max is the most that the witnesses allow, which may be infinite. Health must hold at Max.
func (q Quantity) Max() float64 {
	if !q.bounded {
		return math.Inf(1)
	}
	return q.max
}

// Known reports whether anything bounds the quantity from above.
func (q Quantity) Known() bool { return q.bounded }

// And narrows a quantity by a second witness. Where the two contradict each other, the first stands.
func (q Quantity) And(o Quantity) Quantity {
	if o.Witnesses == 0 || o.Min > q.Max() || o.Max() < q.Min {
		return q
	}
	both := Quantity{Min: max(q.Min, o.Min), Witnesses: q.Witnesses | o.Witnesses, bounded: q.bounded || o.bounded}
	if both.bounded {
		both.max = min(q.Max(), o.Max())
	}
	return both
}
