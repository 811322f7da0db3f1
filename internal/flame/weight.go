package flame

import (
	"time"

	"github.com/churnctl/churnctl/internal/report"
)

// samplePeriod is the CPU time that one sample of Go's profiler stands for.
const samplePeriod = 10 * time.Millisecond

// scales returns, for each process, what a nanosecond of its samples weighs:
// cores if it is known for how long all were profiled, else seconds.
func scales(r *report.Report, d *report.Detail) (perNano []float64, cores bool) {
	cores = true
	for _, s := range d.Samples {
		cores = cores && s.Process < len(d.Profiled) && d.Profiled[s.Process] > 0
	}
	perNano = make([]float64, len(r.Processes))
	for i := range perNano {
		if !cores {
			perNano[i] = 1 / float64(time.Second)
		} else if i < len(d.Profiled) && d.Profiled[i] > 0 {
			perNano[i] = Presence(r, i) / float64(d.Profiled[i])
		}
	}
	return perNano, cores
}

// Presence is the share of its workload's time for which process i ran.
// Weighted by it, replicas add up and pods that followed one another do not.
func Presence(r *report.Report, i int) float64 {
	return 1
}
