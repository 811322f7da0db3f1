package policy

import (
	"slices"
	"time"

	"golang.org/x/time/rate"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Feed is the state of one metadata-only watch.
type Feed struct {
	policy  *Policy
	actions Actions
	// routine resources change for a living, and their bodies tell nothing.
	routine bool
	active  bool

	traffic heat
	follows []*Follow
	// latest is the last version seen, and floor the earliest to rewind to.
	latest, floor uint64
	retryAt       time.Time
	samples       *rate.Limiter
	// shedAt is when each namespace last lost a follow to the budget.
	shedAt map[string]time.Time

	waiting []*waiter
	// early holds the bodies that overtook their events.
	early    []Event
	reported time.Time
	// held is the bytes in waiting and early.
	held int
}

// waiter is an event that waits for its body, or for its turn.
type waiter struct {
	Event
	// rewind is where a follow must start to bring this body and the one before.
	rewind              uint64
	wantsBody           bool
	sample, sampleOwner bool
}

// NewFeed returns the state for a watch on a resource.
func (p *Policy) NewFeed(group, resource string, actions Actions) *Feed {
	isLease := group == "coordination.k8s.io"
	isEvent := resource == "events" && (group == "" || group == "events.k8s.io")
	return &Feed{
		policy: p, actions: actions,
		routine: isLease || isEvent,
		samples: rate.NewLimiter(rate.Every(sampleEvery), sampleBurst), shedAt: map[string]time.Time{},
	}
}

// Event takes the next event of the metadata-only watch.
func (f *Feed) Event(e Event) {
	if f.routine {
		f.report(&waiter{Event: e})
		return
	}
	if !f.active {
		f.active, f.policy.active = true, append(f.policy.active, f)
	}
	f.latest = e.Version
	f.traffic.add(e.At, trafficFade, 1)

	h, known := f.policy.history(name{feed: f, namespace: e.Namespace, name: e.Name})
	w := &waiter{Event: e, rewind: e.Version - 1}
	if h.version != 0 && e.At.UnixNano()-h.heat.at <= int64(memory) {
		w.rewind = min(w.rewind, h.version-1)
	}
	fresh := !known && e.Type == churnv1.Change_TYPE_ADDED
	if fresh {
		h.heat.at = e.At.UnixNano()
	} else {
		h.heat.add(e.At, memory, 1)
	}
	h.version = e.Version

	// A deletion is the end of an object's life, unless the name comes back.
	hot := h.heat.value >= hotAt && e.Type != churnv1.Change_TYPE_DELETED
	if hot || fresh {
		f.chooseSamples(w, h, fresh)
	}
	if !e.Whole && e.Version != 0 {
		if hot {
			f.follow(w, h)
		}
		follow := f.covering(e)
		w.wantsBody = follow != nil && follow.reached < e.Version
	}
	f.waiting = append(f.waiting, w)
	f.hold(len(e.JSON))
	if i := slices.IndexFunc(f.early, w.matches); i >= 0 {
		f.upgrade(w, f.early[i])
		f.dropEarly(w.matches)
	}
	f.release()
}

// Body takes an event of a full watch.
func (f *Feed) Body(from *Follow, e Event) {
	// A body that was under way when its follow closed has cost as much.
	defer f.policy.spend(from, e.At, len(e.JSON))
	if !slices.Contains(f.follows, from) {
		return
	}
	e.Whole, from.reached = true, e.Version
	if e.Version > f.latest {
		if !f.crowded() {
			f.early = append(f.early, e)
			f.hold(len(e.JSON))
		}
	} else if i := slices.IndexFunc(f.waiting, func(w *waiter) bool { return w.matches(e) }); i >= 0 {
		f.upgrade(f.waiting[i], e)
		f.release()
	} else if h, ok := f.policy.names.Peek(name{feed: f, namespace: e.Namespace, name: e.Name}); ok && h.bare == e.Version {
		h.bare = 0
		f.actions.Seed(e)
	}
}

// Flush ends the feed's follows and reports all that was waiting.
func (f *Feed) Flush() {
	f.unfollow(func(*Follow) bool { return true })
	f.dropEarly(func(Event) bool { return true })
	f.floor = f.latest
}

func (f *Feed) hold(bytes int) { f.held, f.policy.held = f.held+bytes, f.policy.held+bytes }

func (f *Feed) crowded() bool { return f.policy.held > maxHeld && f.held > fairHeld }

func (w *waiter) matches(body Event) bool {
	return w.Version == body.Version && w.Name == body.Name && w.Namespace == body.Namespace
}

func (f *Feed) upgrade(w *waiter, body Event) {
	f.hold(len(body.JSON) - len(w.JSON))
	w.JSON, w.Whole, w.wantsBody = body.JSON, true, false
	if body.At.Before(w.At) {
		w.At = body.At
	}
}

func (f *Feed) dropEarly(chosen func(Event) bool) {
	f.early = slices.DeleteFunc(f.early, func(e Event) bool {
		drop := chosen(e)
		if drop {
			f.hold(-len(e.JSON))
		}
		return drop
	})
}

// release reports the events whose turn has come.
func (f *Feed) release() {
	n := 0
	for ; n < len(f.waiting) && (!f.waiting[n].wantsBody || f.crowded()); n++ {
		f.hold(-len(f.waiting[n].JSON))
		f.report(f.waiting[n])
	}
	f.waiting = slices.Delete(f.waiting, 0, n)
}

func (f *Feed) report(w *waiter) {
	// Readers sort by time, and events that came in one packet share theirs.
	if w.At.UnixNano() <= f.reported.UnixNano() {
		w.At = f.reported.Add(1)
	}
	f.reported = w.At
	if h, ok := f.policy.names.Peek(name{feed: f, namespace: w.Namespace, name: w.Name}); ok {
		if h.bare = w.Version; w.Whole {
			h.bare = 0
		}
	}
	f.actions.Report(w.Event)
	if w.sample {
		f.actions.Sample(w.Event)
	}
	if w.sampleOwner {
		f.actions.SampleOwner(w.Event)
	}
}

func (f *Feed) tick(now time.Time) {
	for _, w := range f.waiting {
		w.wantsBody = w.wantsBody && now.Sub(w.At) < patience
	}
	f.dropEarly(func(e Event) bool { return now.Sub(e.At) >= patience })
	flooded := slices.ContainsFunc(f.follows, (*Follow).wide) && f.wideRate(now) > 1.5*busyRate
	f.unfollow(func(w *Follow) bool {
		return now.UnixNano()-w.heat.at > int64(2*memory) || flooded && w.wide()
	})
}
