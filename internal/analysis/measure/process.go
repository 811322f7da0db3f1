// Package measure says what was observed, without judging it: what each process did, where the
// watch was looking, and what an audit log holds.
package measure

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Process is a captured process, measured.
type Process struct {
	// Process holds the signals of one life of the container, and Whole those of all.
	*capture.Process
	Whole *capture.Process
	Pod   inventory.Pod
	// Component is its name if it is one of Kubernetes' own.
	Component string
	// Life is when it was observed. Restarted says that the container was replaced during the capture,
	// and Interrupted that the collector lost it.
	Life                   capture.Span
	Restarted, Interrupted bool
	// Coverage is that of its life.
	Coverage Coverage

	Meter Meter
	Split CPU
	// Usage counts CPU seconds. Without metrics it is made from the profiles.
	Usage Series
	// Cores leaves out the cost of being scraped.
	Cores Quantity
	// Controllers are the queues that its metrics show, the busiest first. Unqueued is all its other work on objects.
	Controllers []*Controller
	Unqueued    *Controller
	Sites       []*Site
	// Wakes counts the traced additions to queues by reason.
	Wakes map[code.Wake]int

	code     *code.Index
	creators *code.Creators
	names    []string
	program  string
	requests []requestCounter
	logs     logIndex
}

// NewProcess measures one of a capture's processes.
func NewProcess(x *code.Index, inv *inventory.Inventory, c *capture.Capture, whole *capture.Process) *Process {
	p := &Process{Whole: whole, Pod: inv.Pod(whole.Target), Interrupted: c.Interrupted(whole), code: x}
	p.chooseLife()
	p.Meter, p.Coverage = p.Metrics, CoverageOf(c, p.Life)
	p.identify()
	p.splitCPU()
	p.measureCores()
	p.findSites()
	p.countWakes()
	p.countRequests()
	p.readLogs()
	p.findControllers()
	p.nameProgram()
	return p
}

// Metered returns a process of which only the metrics are measured: its cores, its requests and its controllers' counts.
func Metered(signals *capture.Process) *Process {
	p := &Process{Process: signals, Whole: signals, Life: signals.Span(), Meter: signals.Metrics}
	p.measureCores()
	p.countRequests()
	p.countControllers()
	return p
}

// Unmeasured returns a process of which only the pod's spec is known. It has names and nothing else.
func Unmeasured(pod inventory.Pod) *Process {
	p := &Process{Process: &capture.Process{}, Pod: pod}
	p.identify()
	return p
}

// identify finds the field managers that the process is likely to write as. By default that is
// its binary's name, which is mostly also its image's.
func (p *Process) identify() {
	names := append([]string{p.Pod.Binary}, p.Pod.LeaseManagers...)
	if len(p.CPU) > 0 {
		names = append(names, p.CPU[0].V.Binary)
	}
	if p.Pod.Binary == "" {
		names = append(names, p.Pod.ImageName())
	}
	p.names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	if i := slices.IndexFunc(p.names, convention.IsComponent); i >= 0 {
		p.Component = p.names[i]
	}
	if n := len(p.Statuses); n > 0 {
		p.Pod.Leader = p.Pod.Leader || p.Statuses[n-1].V.GetLeader()
	}
	p.Pod.Leader = p.Pod.Leader || p.Meter.Sum("leader_election_master_status", nil).Last() > 0
}

func (p *Process) nameProgram() {
	words := append([]string{p.Pod.ImageName()}, p.names[:min(1, len(p.names))]...)
	for _, c := range p.Controllers {
		words = append(words, c.Name)
	}
	slices.Sort(words)
	p.program = strings.Join(words, " ")
}

// Program returns a text that is the same for all installs of an operator, whatever their version.
func (p *Process) Program() string { return p.program }

// Names returns the field managers that the process is likely to write as.
func (p *Process) Names() []string { return p.names }

// measureCores prefers the kernel's count: on a busy node, samples can total a third less.
// cAdvisor's count comes last, since it lags by many seconds and may describe the time before a short capture.
func (p *Process) measureCores() {
	own, cadvisor := p.Meter.Sum("process_cpu_seconds_total", nil), p.Meter.Sum("container_cpu_usage_seconds_total", nil)
	isCurrent := cadvisor.Known() && cadvisor.Span().Overlap(p.Life) >= threshold.Most*cadvisor.Seconds()
	switch gauge := p.Meter.Sum("pod_cpu_usage_cores", nil); {
	case own.Known():
		p.useCounter(own)
	case isCurrent || cadvisor.Known() && p.Split.Profiled == 0:
		p.useCounter(cadvisor)
	case p.Split.Profiled > 0:
		p.Cores, p.Usage = Exactly(float64(p.Split.Total)/float64(p.Split.Profiled), Profile), Series{{}}
		for _, profile := range p.CPU {
			next := p.Usage[len(p.Usage)-1]
			next.At += int64(profile.V.Duration)
			for _, s := range profile.V.Samples {
				next.Value += float64(s.Value) / 1e9
			}
			p.Usage = append(p.Usage, next)
		}
	case len(gauge) > 0:
		p.Cores = Exactly(gauge.Mean(), Metrics)
	}
}

func (p *Process) useCounter(usage Series) {
	// Profiles may cover a small part of the time, and scraping costs most then.
	scrape := p.Split.Share(code.Part{Kind: code.Scrape})
	scrape = scrape / (1 + scrape) * min(1, p.Split.Profiled.Seconds()/usage.Seconds())
	p.Usage, p.Cores = usage, Exactly(usage.Rate()*(1-scrape), Metrics)
	if !p.Split.Scant() {
		p.Cores.Witnesses |= Profile
	}
}

// Name returns namespace/pod.
func (p *Process) Name() string {
	return strings.TrimPrefix(p.Target.GetNamespace()+"/"+p.Target.GetPod(), "/")
}

// Deleted reports whether its pod is known to be deleted.
func (p *Process) Deleted() bool { return p.isGone() && p.Target.GetNamespace() != "" }

// Exited reports whether it was a local process that has ended. Unlike a pod's deletion, that may be a crash.
func (p *Process) Exited() bool { return p.isGone() && p.IsLocal() }

// IsLocal reports whether it runs outside the cluster. Loose files may lack a namespace too, but no collector reports on them.
func (p *Process) IsLocal() bool { return p.Target.GetNamespace() == "" && len(p.Whole.Statuses) > 0 }

// Noun is what a sentence calls it.
func (p *Process) Noun() string {
	if p.IsLocal() {
		return "process"
	}
	return "pod"
}

func (p *Process) isGone() bool {
	n := len(p.Whole.Statuses)
	return n > 0 && p.Whole.Statuses[n-1].V.GetGone()
}

// Glimpsed reports whether the CPU was measured just once, which cannot tell a state from a burst.
func (p *Process) Glimpsed() bool {
	return len(p.Usage) < 3 && len(p.CPU) < 2 && (len(p.Usage) == 0 || p.Usage[0].At == 0)
}

// Admissions returns the admission requests served a second, by the metrics or else the log.
func (p *Process) Admissions() Quantity {
	isAdmission := func(labels map[string]string) bool { return labels["webhook"] != "/convert" }
	counted := max(p.Meter.Sum("controller_runtime_webhook_requests_total", isAdmission).Rate(),
		p.Meter.Sum("admission_requests_total", nil).Rate())
	logged := float64(Lines(p.Tallies(churnv1.LogLine_KIND_ADMISSION))) / max(1, p.LogSeconds())
	switch {
	case counted > 0:
		return Exactly(counted, Metrics)
	case logged > 0:
		return AtLeast(logged, Log)
	}
	return Quantity{}
}
