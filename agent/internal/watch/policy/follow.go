package policy

import (
	"slices"
	"time"
)

const (
	// From this many hot objects on, one wider watch is cheaper than one each.
	widenAt = 3
	// Resources are followed wholesale up to busyRate events a second in all.
	// Of the others, the few hottest objects stand for the rest.
	busyRate    = 200
	busyFollows = 8
	trafficFade = time.Second / 2
	retryAfter  = 2 * time.Second
)

// Follow is one full watch.
type Follow struct {
	// Namespace and Name narrow the feed's scope where they are set.
	Namespace, Name string
	// After is the resourceVersion after which it starts.
	After uint64

	// heat is that of the last hot object in its scope.
	heat heat
	// reached is the version of the last body that it brought.
	reached uint64
	// bytes is what it has brought lately.
	bytes heat
	// large says that its object has lost a follow to the budget before.
	large bool
}

// Covers reports whether the follow brings an event's body.
func (w *Follow) Covers(e Event) bool {
	inScope := (w.Namespace == "" || w.Namespace == e.Namespace) && (w.Name == "" || w.Name == e.Name)
	return e.Version > w.After && inScope
}

// Ended says that a full watch stopped by itself. The next one will not
// rewind past this moment, in case the API server's history was too short.
func (f *Feed) Ended(w *Follow, now time.Time) {
	if f.unfollow(func(other *Follow) bool { return other == w }) {
		f.floor, f.retryAt = f.latest, now.Add(retryAfter)
	}
}

func (w *Follow) wide() bool { return w.Name == "" }

// wideRate returns the events a second of this feed and of all that are followed wholesale.
func (f *Feed) wideRate(now time.Time) (rate float64) {
	for _, other := range f.policy.active {
		if other == f || slices.ContainsFunc(other.follows, (*Follow).wide) {
			rate += other.traffic.get(now, trafficFade) / trafficFade.Seconds()
		}
	}
	return rate
}

func (f *Feed) covering(e Event) *Follow {
	for _, w := range f.follows {
		if w.Covers(e) {
			return w
		}
	}
	return nil
}

// follow sees to it that a hot object's bodies come, if the limits allow.
func (f *Feed) follow(w *waiter, h *history) {
	p, now := f.policy, w.At
	if old := f.covering(w.Event); old != nil {
		old.heat = h.heat
		return
	}
	// A watch from version 0 would replay every object.
	next := &Follow{Namespace: w.Namespace, Name: w.Name, After: max(w.rewind, f.floor, 1), heat: h.heat, large: h.large}
	rank := slot{next, f}.expense(now)
	if now.Before(f.retryAt) || !p.affords(now, rank) {
		return
	}
	// A watch on all namespaces would bring the bodies of the costly ones too.
	anyCostly := f.anyCostly(now)
	joined := slices.DeleteFunc(slices.Clone(f.follows), func(old *Follow) bool {
		return anyCostly && old.Namespace != next.Namespace
	})
	calm := f.wideRate(now) <= busyRate
	if calm && rank == cheap && len(joined)+1 >= widenAt {
		f.widen(next, joined)
	} else if joined = nil; !f.makeRoom(next, now) {
		return
	}
	p.opens.AllowN(now, 1)
	p.follows++
	f.follows = append(f.follows, next)
	f.actions.Open(next)
	f.unfollow(func(old *Follow) bool { return slices.Contains(joined, old) })
}

// widen makes a follow fit to replace others.
func (f *Feed) widen(next *Follow, replaced []*Follow) {
	next.Name, next.large = "", false
	for _, old := range replaced {
		if old.Namespace != next.Namespace {
			next.Namespace = ""
		}
	}
	for _, w := range f.waiting {
		if w.wantsBody {
			next.After = min(next.After, max(w.rewind, f.floor, 1))
		}
	}
}

// unfollow closes the chosen follows, and lets go of the events that waited for them.
func (f *Feed) unfollow(chosen func(*Follow) bool) (closed bool) {
	f.follows = slices.DeleteFunc(f.follows, func(w *Follow) bool {
		if !chosen(w) {
			return false
		}
		f.actions.Close(w)
		f.policy.follows--
		closed = true
		return true
	})
	for _, w := range f.waiting {
		w.wantsBody = w.wantsBody && f.covering(w.Event) != nil
	}
	f.release()
	return closed
}
