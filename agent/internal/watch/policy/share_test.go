package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestLargeObjectsLeaveASmallFightItsBodies(t *testing.T) {
	const seconds = 180
	for _, c := range []struct {
		name string
		// The large objects change 20 times a second in all, and each small one once in a period.
		large, namespaces, kibibytes int
		small                        int
		period                       time.Duration
		fightIn                      string
	}{
		{"one large object", 1, 1, 1024, 1, time.Second, "shop"},
		{"more than there are follows", 20, 1, 1024, 1, time.Second, "shop"},
		{"in many namespaces", 20, 20, 1024, 1, time.Second, "shop"},
		{"and a slow fight", 20, 1, 1024, 1, 10 * time.Second, "shop"},
		{"of which eight fit the budget", 40, 1, 200, 1, 10 * time.Second, "shop"},
		{"and a fight over many objects", 20, 1, 1024, 30, 2 * time.Second, "shop"},
		{"in the fight's own namespace", 1, 1, 1024, 1, time.Second, "bulk0"},
		{"many in the fight's own namespace", 20, 1, 1024, 1, time.Second, "bulk0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			body := strings.Repeat("x", c.kibibytes<<10)
			history := changes(seconds*20, 50*time.Millisecond, func(i int, e *Event) {
				n := i % c.large
				e.Name, e.Namespace, e.JSON = fmt.Sprint("large", n), fmt.Sprint("bulk", n%c.namespaces), body
			})
			// The fight begins when the budget is already spent.
			const late = 20*time.Second + 7*time.Millisecond
			step := c.period / time.Duration(c.small)
			fight := changes(int((seconds*time.Second-late)/step), step, func(i int, e *Event) {
				e.Name, e.Namespace, e.At = fmt.Sprint("small", i%c.small), c.fightIn, e.At.Add(late)
			})
			history = append(history, fight...)
			slices.SortStableFunc(history, func(a, b Event) int { return a.At.Compare(b.At) })
			for i := range history {
				history[i].Version = uint64(100 + i)
			}

			s := newSim(New(), "", "configmaps", history)
			byName, all := fullDiffs(t, s)
			small := 0
			for i := range c.small {
				small += byName[fmt.Sprint("small", i)]
			}
			// An object's first change has nothing to be compared with.
			want := (len(fight) - c.small) * 95 / 100
			if c.fightIn == "bulk0" && c.large > 1 {
				// It waits until each of its large neighbours has been tried once.
				want = len(fight) * 3 / 4
			}
			if small < want {
				t.Errorf("%d of the fight's %d changes were compared whole, want %d", small, len(fight), want)
			}
			t.Logf("%d of %d small and %d large changes, with %d MiB", small, len(fight), all-small, s.bodyBytes>>20)
			if limit := 2*bodyBytesBurst + seconds*bodyBytesPerSecond; s.bodyBytes > limit || all-small < seconds/2 {
				t.Errorf("%d MiB of bodies (limit %d) gave %d whole changes of large objects", s.bodyBytes>>20, limit>>20, all-small)
			}
		})
	}
}
