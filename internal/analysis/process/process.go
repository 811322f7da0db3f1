// Package process measures what one process does: its CPU by part, its passes,
// its requests and the lines that make them.
package process

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/extract/stacks"
)

// idleCores is about what an operator with nothing to do uses while it is being scraped.
const idleCores = 0.02

// Process is a captured process, measured.
type Process struct {
	*capture.Process
	Pod   inventory.Pod
	Meter Meter
	Split CPU
	// Usage counts CPU seconds. Without metrics it is made from the profiles.
	Usage Series
	// Cores leaves out the cost of being scraped. HasCores says that it is known.
	Cores    float64
	HasCores bool
	// Controllers come busiest first.
	Controllers []*Controller
	Sites       []*Site
	// Wakes counts the traced additions to queues by reason.
	Wakes    map[code.Wake]int
	mentions map[inventory.Key]int
	// deaf says that it has no watch of a sort whose events a trace counts.
	deaf bool
}

// New measures a process.
func New(x *code.Index, inv *inventory.Inventory, in *capture.Process) *Process {
	p := &Process{Process: in, Pod: inv.Pod(in.Target), Meter: in.Metrics, Split: splitCPU(x, in), Wakes: map[code.Wake]int{}}
	p.Controllers, p.Sites = controllers(p.Meter), sites(x, in, p.Split)
	for _, t := range in.Traces {
		for _, w := range t.V.GetWakeups() {
			p.Wakes[x.WakeOf(t.V.IDs[w.GetStack()])]++
		}
	}
	if n := len(in.Statuses); n > 0 {
		p.Pod.Leader = p.Pod.Leader || in.Statuses[n-1].V.GetLeader()
	}
	p.Pod.Leader = p.Pod.Leader || p.Meter.Sum("leader_election_master_status", nil).Last() > 0
	for _, profile := range in.Goroutines[:min(1, len(in.Goroutines))] {
		p.deaf = !slices.ContainsFunc(profile.V.Samples, func(s stacks.Sample) bool { return x.Listens(s.Stack) })
	}
	p.measureCores()
	return p
}

// measureCores prefers the kernel's count: on a busy node, samples can total a third less.
func (p *Process) measureCores() {
	for _, name := range []string{"process_cpu_seconds_total", "container_cpu_usage_seconds_total"} {
		if p.Usage = p.Meter.Sum(name, nil); p.Usage.Known() {
			break
		}
	}
	scrape := p.Split.Share(code.Part{Kind: code.Scrape})
	switch gauge := p.Meter.Sum("pod_cpu_usage_cores", nil); {
	case p.Usage.Known():
		p.Cores, p.HasCores = p.Usage.Rate(), true
		// Profiles may cover a small part of the time, and scraping costs most then.
		p.Cores -= p.Cores * scrape / (1 + scrape) * min(1, p.Split.Profiled.Seconds()/p.Usage.Seconds())
	case p.Split.Profiled > 0:
		p.Cores, p.HasCores = float64(p.Split.Total)/float64(p.Split.Profiled), true
		p.Usage = Series{{}}
		for _, profile := range p.CPU {
			next := p.Usage[len(p.Usage)-1]
			next.At += int64(profile.V.Duration)
			for _, s := range profile.V.Samples {
				next.Value += float64(s.Value) / 1e9
			}
			p.Usage = append(p.Usage, next)
		}
	case len(gauge) > 0:
		p.Cores, p.HasCores = gauge.Mean(), true
	}
}

// Name returns namespace/pod.
func (p *Process) Name() string {
	return strings.TrimPrefix(p.Target.GetNamespace()+"/"+p.Target.GetPod(), "/")
}

// PartName names a use of CPU, by its controller where that is known.
func (p *Process) PartName(part code.Part) string {
	if part.Kind != code.Pass {
		return part.String()
	}
	active := slices.DeleteFunc(slices.Clone(p.Controllers), func(c *Controller) bool { return c.Rate() == 0 && !c.Saturated() })
	for _, c := range active {
		if c.Runs(part) || len(active) == 1 && len(p.Split.Parts(code.Pass)) == 1 {
			return strings.TrimSuffix("controller "+strings.TrimPrefix(c.Name, "controller-"), "-controller")
		}
	}
	if fields := strings.FieldsFunc(part.String(), func(r rune) bool { return strings.ContainsRune(".(*)[]", r) }); len(fields) == 3 && fields[2] == "Reconcile" {
		return fields[1]
	}
	return part.String()
}

// Passes returns the passes a second by the metrics, and whether they tell.
func (p *Process) Passes() (float64, bool) {
	var rate float64
	for _, c := range p.Controllers {
		rate += c.Rate()
	}
	return rate, len(p.Controllers) > 0
}

// Glimpsed reports whether the CPU was measured just once, which cannot tell a state from a burst.
func (p *Process) Glimpsed() bool {
	return len(p.Usage) < 3 && len(p.CPU) < 2 && (len(p.Usage) == 0 || p.Usage[0].At == 0)
}

// Busiest returns the controller that works most, or nil if none does.
func (p *Process) Busiest() *Controller {
	if len(p.Controllers) == 0 || p.Controllers[0].Rate() == 0 && !p.Controllers[0].Saturated() {
		return nil
	}
	return p.Controllers[0]
}

// Idle reports whether the process is known to do next to nothing.
func (p *Process) Idle() bool {
	passes, _ := p.Passes()
	return p.HasCores && p.Cores < idleCores && passes < 1 && p.Requests(nil, Writes...).Rate() < 1 && p.TracedRate(p.Sites) < 1 && !p.AlwaysWriting()
}
