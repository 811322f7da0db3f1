package flame

import (
	"slices"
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
	p := r.Processes[i]
	if p.Workload == "" || !p.Window.End.After(p.Window.Start) {
		return 1
	}
	var windows []report.Window
	for _, q := range r.Processes {
		isReplica := q.Namespace == p.Namespace && q.Workload == p.Workload && q.Container == p.Container
		if isReplica && !q.Window.Start.IsZero() {
			windows = append(windows, q.Window)
		}
	}
	slices.SortFunc(windows, func(a, b report.Window) int { return a.Start.Compare(b.Start) })
	var covered time.Duration
	var until time.Time
	for _, w := range windows {
		if w.Start.After(until) {
			until = w.Start
		}
		if w.End.After(until) {
			covered, until = covered+w.End.Sub(until), w.End
		}
	}
	return p.Window.End.Sub(p.Window.Start).Seconds() / covered.Seconds()
}
