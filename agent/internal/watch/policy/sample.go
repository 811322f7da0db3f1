package policy

import "time"

const (
	// resample puts a sample into any ten minutes of a long loop's history.
	resample = 10 * time.Minute
	// Each resource gets sampleBurst samples at once and then one every
	// sampleEvery. The last sampleReserve are for what is very hot.
	sampleBurst   = 80
	sampleReserve = 16
	sampleEvery   = 30 * time.Second
	// broodAt is the heat, counted in new children, that makes an owner hot.
	broodAt = 4
)

// chooseSamples marks the event of a hot or fresh name if its object or its
// owner is due for a sample. A fresh name counts toward its owner's heat: in a
// runaway, no child ever changes.
func (f *Feed) chooseSamples(w *waiter, object *history, fresh bool) {
	var owner *history
	if w.Owner.Name != "" {
		owner, _ = f.policy.history(name{f, w.Owner.Kind, w.Namespace, w.Owner.Name})
	}
	due := func(h *history) bool { return h != nil && w.At.Unix()-h.sampled >= int64(resample/time.Second) }
	warmth := object.heat.value
	if fresh {
		if owner == nil {
			return
		}
		owner.heat.add(w.At, memory, 1)
		if warmth = owner.heat.value; warmth < broodAt || !due(owner) {
			return
		}
	}
	affordable := warmth >= veryHotAt || f.samples.TokensAt(w.At) > sampleReserve
	if !due(object) || !affordable || !f.samples.AllowN(w.At, 1) {
		return
	}
	w.sample, object.sampled = true, w.At.Unix()
	if due(owner) {
		w.sampleOwner, owner.sampled = true, w.At.Unix()
	}
}
