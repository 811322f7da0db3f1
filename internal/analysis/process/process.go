// Package process measures what one process does: its CPU by part, its passes,
// its requests and the lines that make them.
package process

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/capture"
	"github.com/churnctl/churnctl/internal/stacks"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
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

// AlwaysWriting reports whether most goroutine profiles catch a write, as they do behind a client's rate limiter.
func (p *Process) AlwaysWriting() bool {
	caught := 0
	for _, s := range p.Sites {
		if s.Writes() {
			caught += s.Snapshots
		}
	}
	return len(p.Goroutines) >= 5 && 10*caught >= 8*len(p.Goroutines)
}

// Writes are the verbs that can change an object.
var Writes = []code.Verb{code.Post, code.Put, code.Patch, code.Delete}

// Requests counts the client's requests of those verbs, or of all, whose status code is accepted.
func (p *Process) Requests(accept func(status string) bool, verbs ...code.Verb) Series {
	return p.Meter.Sum("rest_client_requests_total", func(l map[string]string) bool {
		return (len(verbs) == 0 || slices.Contains(verbs, code.Verb(strings.ToUpper(l["method"])))) && (accept == nil || accept(l["code"]))
	})
}

// Succeeded accepts the status codes of success.
func Succeeded(status string) bool { return strings.HasPrefix(status, "2") }

// TracedSeconds returns the length of all traces.
func (p *Process) TracedSeconds() float64 {
	var seconds float64
	for _, t := range p.Traces {
		seconds += t.V.Duration().Seconds()
	}
	return seconds
}

// TracedRate returns the traced calls a second of some sites.
func (p *Process) TracedRate(sites []*Site) float64 {
	var rate float64
	for _, s := range sites {
		if s.Calls > 0 {
			rate += float64(s.Calls) / p.TracedSeconds()
		}
	}
	return rate
}

// Heard returns the watch events a second that the process took in, and
// whether a trace tells: one taken while it did nothing does not.
func (p *Process) Heard() (rate float64, known bool) {
	for _, t := range p.Traces {
		rate += float64(t.V.GetWatchEvents()) / max(p.TracedSeconds(), 0.1)
		known = known || len(t.V.GetCalls())+len(t.V.GetWakeups())+len(t.V.GetSamples()) >= 10
	}
	return rate, known && !p.deaf
}

// EventWakes counts the traced wake-ups that a watch event caused.
func (p *Process) EventWakes() int {
	n := 0
	for wake, count := range p.Wakes {
		if wake.IsEvent() {
			n += count
		}
	}
	return n
}

// Admissions returns the admission requests served a second, by the metrics or else the log.
func (p *Process) Admissions() float64 {
	rate := max(p.Meter.Sum("controller_runtime_webhook_requests_total", isAdmission).Rate(), p.Meter.Sum("admission_requests_total", nil).Rate())
	if rate == 0 {
		for _, t := range p.Tallies(churnv1.LogLine_KIND_ADMISSION) {
			rate += float64(len(t.Lines)) / max(1, p.LogSeconds())
		}
	}
	return rate
}

func isAdmission(labels map[string]string) bool { return labels["webhook"] != "/convert" }

// LogSeconds returns the time that the log spans.
func (p *Process) LogSeconds() float64 {
	first := slices.IndexFunc(p.Logs, func(l *churnv1.LogLine) bool { return l.GetTimeUnixNano() != 0 })
	if first < 0 {
		return 0
	}
	return Tally{Lines: p.Logs[first:]}.Seconds()
}
