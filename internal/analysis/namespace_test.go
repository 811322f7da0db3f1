package analysis

import (
	"testing"

	"github.com/churnctl/churnctl/internal/testutil/sim"
)

func TestANamespaceHasTheLoopsOfItsObjectsAndNoOthers(t *testing.T) {
	for _, hasIdlePod := range []bool{false, true} {
		for namespace, want := range map[string]int{"shop": 1, "ops": 0} {
			w := sim.New(t)
			if hasIdlePod {
				w.Pod("op", "manager", 0.001).Reconciles("gadget", "success", 0, 0).Requests("PUT", "200", 0)
			}
			orders := [][]string{{"a", "b", "c"}, {"c", "a", "b"}, {"b", "c", "a"}}
			w.Every(10, func(i int, at float64) {
				w.Write(at, "Widget/a", "stranger", sim.Fields{"status.members": orders[i%3]})
			})
			c := gather(t, w.All())
			c.Narrowed, c.Namespace = true, namespace
			if r, _ := Run(c); len(r.Findings) != want {
				t.Errorf("-n %s, idle pod %t: want %d findings: %s", namespace, hasIdlePod, want, r.Summary)
			}
		}
	}
}
