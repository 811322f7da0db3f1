package policy

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// Bodies cost CPU by the byte. The burst lets a short capture go unrationed.
	bodyBytesPerSecond = 2 << 20
	bodyBytesBurst     = 32 << 20
	// keptBytesPerSecond is what the follows that stay open may bring while the budget recovers.
	keptBytesPerSecond = bodyBytesPerSecond / 2
	// bytesFade is the time over which a follow's bytes a second are measured.
	bytesFade = 4 * time.Second
	// opensReserve is how many openings of a full watch the costly namespaces leave to the others.
	opensReserve = 8
	// steadyAt is the heat of an object that changes every 18 s. It earns a namespace its share of the follows.
	steadyAt = 2.2
)

// slot is an open follow, with the feed that it belongs to.
type slot struct {
	*Follow
	feed *Feed
}

func slotsOf(feeds ...*Feed) (slots []slot) {
	for _, f := range feeds {
		for _, w := range f.follows {
			slots = append(slots, slot{w, f})
		}
	}
	return slots
}

func (s slot) close() { s.feed.unfollow(func(w *Follow) bool { return w == s.Follow }) }

func (w *Follow) bytesPerSecond(now time.Time) float64 {
	return w.bytes.get(now, bytesFade) / bytesFade.Seconds()
}

// spend charges a body to the budget. While that is overdrawn, the namespace that takes
// the most loses its most expensive follow, so that one which takes little loses nothing.
func (p *Policy) spend(from *Follow, now time.Time, size int) {
	from.bytes.add(now, bytesFade, float64(size))
	p.bytes.ReserveN(now, size)
	for p.bytes.TokensAt(now) < 0 {
		slots := slotsOf(p.active...)
		total, byNamespace := 0.0, map[string]float64{}
		for _, s := range slots {
			total += s.bytesPerSecond(now)
			byNamespace[s.Namespace] += s.bytesPerSecond(now)
		}
		if total <= keptBytesPerSecond {
			return
		}
		p.shed(now, slices.MaxFunc(slots, func(a, b slot) int {
			return cmp.Or(
				cmp.Compare(byNamespace[a.Namespace], byNamespace[b.Namespace]),
				cmp.Compare(a.bytesPerSecond(now), b.bytesPerSecond(now)),
			)
		}))
	}
}

// shed closes a follow for its cost. Narrower ones replace a wide one, which tells the small objects from the large.
func (p *Policy) shed(now time.Time, s slot) {
	f := s.feed
	if h, ok := p.names.Peek(name{feed: f, namespace: s.Namespace, name: s.Name}); ok {
		h.large = true
	}
	maps.DeleteFunc(f.shedAt, func(namespace string, _ time.Time) bool { return !f.costly(namespace, now) })
	f.shedAt[s.Namespace] = now
	s.close()
}

// costly reports whether a namespace has lately lost one of the feed's follows to the budget.
func (f *Feed) costly(namespace string, now time.Time) bool {
	return now.Before(f.shedAt[namespace].Add(2 * memory))
}

func (f *Feed) anyCostly(now time.Time) bool {
	for namespace := range f.shedAt {
		if f.costly(namespace, now) {
			return true
		}
	}
	return false
}

// expense ranks a follow by what is known of its cost.
type expense int

const (
	cheap expense = iota
	// suspect is a follow in a costly namespace, and expensive one whose own object was too expensive before.
	suspect
	expensive
)

func (s slot) expense(now time.Time) expense {
	switch {
	case !s.feed.costly(s.Namespace, now):
		return cheap
	case !s.large:
		return suspect
	}
	return expensive
}

// affords reports whether a follow may open. Each rank leaves some of the budget to those below it.
func (p *Policy) affords(now time.Time, e expense) bool {
	opens, bytes := p.opens.TokensAt(now), p.bytes.TokensAt(now)
	switch e {
	case cheap:
		return opens >= 1
	case suspect:
		return opens > opensReserve && bytes > 0
	}
	return opens > 2*opensReserve && bytes > bodyBytesBurst/2
}

// makeRoom reports whether one more follow fits, and closes another for it where that is fair.
func (f *Feed) makeRoom(next *Follow, now time.Time) bool {
	var competitors []slot
	switch {
	case len(f.follows) >= busyFollows:
		competitors = slotsOf(f)
	case f.policy.follows >= maxFollows:
		competitors = slotsOf(f.policy.active...)
	default:
		return true
	}
	held := map[string]int{}
	for _, s := range competitors {
		held[s.Namespace]++
	}
	rank, own := slot{next, f}.expense(now), held[next.Namespace]
	yields := func(s slot) bool {
		if s.expense(now) != rank {
			return s.expense(now) > rank
		}
		heat, theirs := s.heat.get(now, memory), held[s.Namespace]
		overShare := theirs > own+1 && next.heat.value >= steadyAt
		withinShare := s.Namespace != next.Namespace && theirs <= own && heat >= steadyAt
		muchColder := next.heat.value >= max(2*heat, veryHotAt/2)
		return overShare || muchColder && !withinShare
	}
	var coldest *slot
	for i, s := range competitors {
		if yields(s) && (coldest == nil || s.heat.get(now, memory) < coldest.heat.get(now, memory)) {
			coldest = &competitors[i]
		}
	}
	if coldest != nil {
		coldest.close()
	}
	return coldest != nil
}
