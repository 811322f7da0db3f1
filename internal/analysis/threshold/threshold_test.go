package threshold_test

import (
	"testing"

	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// The numbers may be tuned, but the analysis relies on these relations between them.
func TestRelations(t *testing.T) {
	for why, rising := range map[string][]float64{
		"the shares mean what they are called": {0, threshold.Few, threshold.Most, threshold.NearlyAll, 1},
		"only one side of a fight may return":  {threshold.Returning, 0.5},
		"each side of a fight takes part":      {threshold.Party, 0.5},
		"saturated workers are occupied":       {threshold.Occupied, threshold.Saturated, 1},
		"a process at its limit is pinned":     {threshold.AtLimit, 1, threshold.OverLimit},

		"a flow settles before it lasts":             {threshold.Settling, threshold.Lasting},
		"a long run is a repetition":                 {threshold.Repeats, threshold.LongRun},
		"back to back is quicker than a round trip":  {threshold.BackToBack, threshold.RoundTrip},
		"a quick loop is a loop":                     {threshold.LoopRate, threshold.QuickLoopRate},
		"no period is both polling and routine":      {threshold.TightPeriod, threshold.SlowResync},
		"a limit makes no reconcile expensive":       {threshold.ExpensiveCPU, threshold.ThrottledCPU},
		"a starved goroutine gets less than a share": {threshold.StarvedCores, threshold.SpinningCores, 1},
		"a process at rest leaves no doubt":          {threshold.RestingCores, threshold.UnexplainedCores},

		"uncounted keys need more reconciles than counted ones": {threshold.ReconcileRate, threshold.UncountedRate},
		"uncounted keys need more updates than counted ones":    {threshold.RequestRate, threshold.UncountedUpdateRate},
	} {
		for i := 1; i < len(rising); i++ {
			if rising[i-1] >= rising[i] {
				t.Errorf("%v must rise, so that %s", rising, why)
			}
		}
	}
}
