package activity

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/inventory"
)

func TestAChartHasTheCoresOfThePodsWhileTheyRan(t *testing.T) {
	// Each pod uses one core from one minute up to another.
	for name, c := range map[string]struct {
		lives [][2]int
		want  float64
	}{
		"one that is short-lived":      {[][2]int{{7, 9}}, 1},
		"two that are, side by side":   {[][2]int{{7, 9}, {7, 9}}, 2},
		"two that are, far apart":      {[][2]int{{7, 9}, {50, 53}}, 1},
		"one that replaces another":    {[][2]int{{0, 31}, {31, 60}}, 1},
		"two replicas all of the time": {[][2]int{{0, 60}, {0, 60}}, 2},
	} {
		for _, step := range []time.Duration{time.Hour, 6 * time.Hour, 24 * time.Hour} {
			table := NewTable(0, step, 1)
			for pod, life := range c.lives {
				source := Source{Namespace: "ns", Workload: "Deployment/op", Pod: fmt.Sprint("op-", pod)}
				for minute := life[0]; minute < life[1]; minute++ {
					table.add(row{source, cores}, int64(minute)*int64(time.Minute), time.Minute, 1)
				}
			}
			if got := table.Charts(inventory.New(nil))[0].Cores[0].Value; math.Abs(got/c.want-1) > 0.001 {
				t.Errorf("%s, in a step of %s: %.2f cores, want %v", name, step, got, c.want)
			}
		}
	}
}
