package policy

import (
	"cmp"
	"slices"
	"time"
)

// sim stands in for the API server: it plays a history to a feed as metadata,
// and serves the follows that the policy opens.
type sim struct {
	policy *Policy
	feed   *Feed
	// history holds whole events in order, and strip makes the metadata of one.
	history []Event
	strip   func(Event) string
	// A follow opens after connect, and each body lags its event by lag, which may be negative.
	connect time.Duration
	lag     func() time.Duration
	// fails says whether a follow ends at once.
	fails func() bool
	// also hears what the policy decided.
	also func(what string, e Event)

	now     time.Time
	agenda  []step
	open    map[*Follow]bool
	opened  []Follow
	decided map[string][]Event
	// bodyBytes is what all follows have delivered.
	bodyBytes int
}

type step struct {
	at time.Time
	do func()
}

func newSim(p *Policy, group, resource string, history []Event) *sim {
	s := &sim{
		policy: p, history: history, connect: 20 * time.Millisecond,
		strip: func(Event) string { return "" }, lag: func() time.Duration { return time.Millisecond },
		fails: func() bool { return false }, also: func(string, Event) {},
		open: map[*Follow]bool{}, decided: map[string][]Event{},
	}
	s.feed = p.NewFeed(group, resource, s)
	return s
}

// after adds a step behind all others of its time.
func (s *sim) after(at time.Time, do func()) {
	i, _ := slices.BinarySearchFunc(s.agenda, at, func(other step, at time.Time) int { return cmp.Or(other.at.Compare(at), -1) })
	s.agenda = slices.Insert(s.agenda, i, step{at, do})
}

func (s *sim) run() *sim {
	// Steps schedule their successors, which keeps the agenda short.
	var play func(i int)
	play = func(i int) {
		if i < len(s.history) {
			s.after(s.history[i].At, func() {
				e := s.history[i]
				e.JSON, e.Whole = s.strip(e), false
				s.feed.Event(e)
				play(i + 1)
			})
		}
	}
	play(0)
	end := s.history[len(s.history)-1].At.Add(2 * patience)
	var tick func(at time.Time)
	tick = func(at time.Time) {
		if at.Before(end) {
			s.after(at, func() { s.policy.Tick(at); tick(at.Add(time.Second)) })
		}
	}
	tick(s.history[0].At)
	for len(s.agenda) > 0 {
		next := s.agenda[0]
		s.agenda, s.now = s.agenda[1:], next.at
		next.do()
	}
	return s
}

func (s *sim) Open(f *Follow) {
	s.open[f], s.opened = true, append(s.opened, *f)
	if s.fails() {
		s.after(s.now.Add(s.connect), func() { s.feed.Ended(f, s.now) })
		return
	}
	var serve func(i int)
	serve = func(i int) {
		for i < len(s.history) && !f.Covers(s.history[i]) {
			i++
		}
		if i == len(s.history) || !s.open[f] {
			return
		}
		e := s.history[i]
		if e.At = e.At.Add(s.lag()); e.At.Before(s.now) {
			e.At = s.now
		}
		s.after(e.At, func() {
			s.bodyBytes += len(e.JSON)
			s.feed.Body(f, e)
			serve(i + 1)
		})
	}
	s.after(s.now.Add(s.connect), func() { serve(0) })
}

func (s *sim) Close(f *Follow)     { delete(s.open, f) }
func (s *sim) Report(e Event)      { s.decide("report", e) }
func (s *sim) Seed(e Event)        { s.decide("seed", e) }
func (s *sim) Sample(e Event)      { s.decide("sample", e) }
func (s *sim) SampleOwner(e Event) { s.decide("owner", e) }

func (s *sim) decide(what string, e Event) {
	s.decided[what] = append(s.decided[what], e)
	s.also(what, e)
}
