package policy

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	added    = churnv1.Change_TYPE_ADDED
	modified = churnv1.Change_TYPE_MODIFIED
	deleted  = churnv1.Change_TYPE_DELETED
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// changes returns n modifications of one object, a step apart, as edit leaves them.
func changes(n int, step time.Duration, edit func(i int, e *Event)) []Event {
	events := make([]Event, n)
	const body = "body"
	for i := range events {
		events[i] = Event{At: epoch.Add(time.Duration(i) * step), Type: modified, Namespace: "ns", Name: "a", Version: uint64(100 + 3*i), JSON: body}
		edit(i, &events[i])
	}
	return events
}

// fullDiffs runs a sim, and returns how many changes of each name had their
// body and the one before. It fails if a seed would replace a later version.
func fullDiffs(t *testing.T, s *sim) (byName map[string]int, total int) {
	t.Helper()
	byName = map[string]int{}
	last := map[string]Event{}
	s.also = func(what string, e Event) {
		key := e.Namespace + "/" + e.Name
		switch what {
		case "seed":
			if e.Version != last[key].Version {
				t.Fatalf("%s was seeded with version %d after version %d", key, e.Version, last[key].Version)
			}
			last[key] = e
		case "report":
			if e.Whole && last[key].Whole {
				byName[e.Name]++
				total++
			}
			last[key] = e
		}
	}
	reports := s.run().decided["report"]
	if len(reports) != len(s.history) {
		t.Fatalf("%d events gave %d reports", len(s.history), len(reports))
	}
	for i, got := range reports {
		want := s.history[i]
		if got.Version != want.Version || got.Type != want.Type {
			t.Fatalf("report %d is of version %d, want %d", i, got.Version, want.Version)
		}
		if got.At.Sub(want.At) > time.Microsecond || i > 0 && !got.At.After(reports[i-1].At) {
			t.Fatalf("report %d has time %v: it arrived at %v", i, got.At, want.At)
		}
	}
	return byName, total
}

func TestLoopsAreComparedWholeWithinFiveSeconds(t *testing.T) {
	for _, c := range []struct {
		name    string
		history []Event
		want    int
	}{
		{"one fast object", changes(250, 20*time.Millisecond, func(int, *Event) {}), 249},
		{"under once a second", changes(4, 1300*time.Millisecond, func(int, *Event) {}), 3},
		{"thin over 60 objects", changes(100, 50*time.Millisecond, func(i int, e *Event) {
			e.Name, e.Namespace = fmt.Sprint(i%60), fmt.Sprint("ns", i%3)
		}), 40},
		{"re-created under one name", changes(90, 50*time.Millisecond, func(i int, e *Event) {
			e.Type = []churnv1.Change_Type{added, modified, deleted}[i%3]
		}), 87},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newSim(New(), "example.com", "widgets", c.history)
			if _, got := fullDiffs(t, s); got < c.want {
				t.Errorf("%d changes were compared whole, want %d", got, c.want)
			}
			if len(s.open) != 1 || len(s.decided["sample"]) == 0 {
				t.Errorf("%d follows and %d samples, want one follow and a sample", len(s.open), len(s.decided["sample"]))
			}
		})
	}
}

func TestOrdinaryLifeIsNotFollowed(t *testing.T) {
	busy := changes(50, time.Second, func(int, *Event) {})
	for name, s := range map[string]*sim{
		"Leases":       newSim(New(), "coordination.k8s.io", "leases", busy),
		"Events":       newSim(New(), "", "events", busy),
		"rare changes": newSim(New(), "", "pods", changes(10, 5*time.Minute, func(int, *Event) {})),
		"one life each": newSim(New(), "", "pods", changes(90, time.Second, func(i int, e *Event) {
			e.Name, e.Type = fmt.Sprint(i/3), []churnv1.Change_Type{added, modified, deleted}[i%3]
		})),
		"opaque versions": newSim(New(), "example.com", "widgets", changes(9, time.Second, func(_ int, e *Event) { e.Version = 0 })),
	} {
		if fullDiffs(t, s); len(s.opened) > 0 {
			t.Errorf("%s: followed %+v", name, s.opened)
		}
	}
}

func TestFollowEndsWhenCold(t *testing.T) {
	s := newSim(New(), "", "pods", changes(4, time.Second, func(i int, e *Event) {
		if i == 3 {
			e.Name, e.At = "other", e.At.Add(3*memory)
		}
	})).run()
	if len(s.opened) != 1 || s.opened[0].Name != "a" || len(s.open) != 0 || len(s.policy.active) != 0 {
		t.Errorf("opened %+v, and %d are still open", s.opened, len(s.open))
	}
}

func TestLoopIsFoundInAFlood(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	s := newSim(New(), "", "pods", changes(40_000, time.Millisecond, func(i int, e *Event) {
		if i < 20_000 || i%500 != 0 {
			e.Name = fmt.Sprint(random.IntN(100_000))
		}
	}))
	if byName, _ := fullDiffs(t, s); byName["a"] < 35 {
		t.Errorf("%d of the loop's 40 changes were compared whole", byName["a"])
	}
	if bodies := s.bodyBytes / len("body"); bodies > 2000 || len(s.open) > busyFollows || s.policy.names.Len() > remembered {
		t.Errorf("%d bodies, %d follows, %d names", bodies, len(s.open), s.policy.names.Len())
	}
}

func TestBodiesAreRationed(t *testing.T) {
	const seconds = 120
	huge := strings.Repeat("x", 1<<20)
	s := newSim(New(), "", "configmaps", changes(seconds*20, 50*time.Millisecond, func(_ int, e *Event) { e.JSON = huge }))
	_, whole := fullDiffs(t, s)
	// Each pause begins with the body that broke the budget and the one behind it.
	if limit := bodyBytesBurst + seconds*bodyBytesPerSecond + 2*len(s.opened)*len(huge); s.bodyBytes > limit || whole < seconds {
		t.Errorf("%d MiB of bodies (limit %d) gave %d whole changes", s.bodyBytes>>20, limit>>20, whole)
	}
}

func TestLateBodiesHoldBackLittle(t *testing.T) {
	metadata := strings.Repeat("x", 8<<10)
	s := newSim(New(), "", "pods", changes(5000, time.Millisecond, func(int, *Event) {}))
	s.connect = time.Minute
	s.strip = func(Event) string {
		if s.policy.held > maxHeld {
			t.Fatalf("%d bytes wait", s.policy.held)
		}
		return metadata
	}
	fullDiffs(t, s)
}

func TestSamples(t *testing.T) {
	owner := Owner{Kind: "Widget", Name: "parent"}
	for name, c := range map[string]struct {
		history         []Event
		objects, owners int
	}{
		"two hot children": {changes(100, time.Second, func(i int, e *Event) { e.Name, e.Owner = fmt.Sprint(i%2), owner }), 2, 1},
		"a long loop":      {changes(900, time.Second, func(int, *Event) {}), 2, 0},
		"a runaway":        {changes(100, time.Second, func(i int, e *Event) { e.Name, e.Owner, e.Type = fmt.Sprint(i), owner, added }), 1, 1},
		"a few children":   {changes(3, time.Second, func(i int, e *Event) { e.Name, e.Owner, e.Type = fmt.Sprint(i), owner, added }), 0, 0},
	} {
		got := newSim(New(), "", "configmaps", c.history).run().decided
		if len(got["sample"]) != c.objects || len(got["owner"]) != c.owners {
			t.Errorf("%s: sampled %d objects and %d owners, want %d and %d", name, len(got["sample"]), len(got["owner"]), c.objects, c.owners)
		}
	}
}

// Whatever the follows do, fullDiffs must find each event once and in order.
func TestNoEventIsLostOrDoubled(t *testing.T) {
	whole := 0
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		names, step := 1+random.IntN(40), time.Duration(1+random.IntN(300))*time.Millisecond
		s := newSim(New(), "", "pods", changes(300, step, func(_ int, e *Event) {
			n := random.IntN(names)
			e.Name, e.Namespace, e.Type = fmt.Sprint(n), fmt.Sprint(n%3), churnv1.Change_Type(1+random.IntN(3))
		}))
		s.connect = time.Duration(random.IntN(1<<random.IntN(13))) * time.Millisecond
		s.lag = func() time.Duration { return time.Duration(random.IntN(100)-50) * time.Millisecond }
		s.fails = func() bool { return random.IntN(5) == 0 }
		_, n := fullDiffs(t, s)
		whole += n
		if s.policy.Flush(); len(s.open) != 0 || s.policy.follows != 0 || s.policy.held != 0 {
			t.Fatalf("seed %d: %d follows and %d bytes outlive Flush", seed, len(s.open), s.policy.held)
		}
	}
	if whole == 0 {
		t.Error("no body was ever paired")
	}
}
