package measure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// Controller is a group of workers and their queue. Rates are a second.
type Controller struct {
	// Name is the queue's in the metrics. It is empty for work that no metric counts.
	Name string
	// Pace is the rate of reconciles.
	Pace Quantity
	// Reconciles counts them and Errors those that failed, if the metrics do.
	Reconciles, Errors Series
	// Requeues is the rate of reconciles that asked for another: after a delay or, in a plain queue, also after a failure.
	Requeues float64
	// AtOnce is the part of that rate which asked for the next reconcile with no delay.
	AtOnce float64
	// Busy is the share of time in which its workers were in a reconcile.
	Busy float64
	// Workers is how many reconciles may run at once: as the metrics say, or as many as were seen.
	Workers     float64
	Adds, Depth Series
	// Wait is the mean time in the queue of the keys that left it, and Longest the age of the oldest
	// unfinished reconcile. Both are in seconds.
	Wait, Longest float64
	// Parts are its uses of CPU. Controllers that cannot be told apart share theirs.
	Parts []code.Part
}

// Rate returns the reconciles a second that are known of.
func (c *Controller) Rate() float64 { return c.Pace.Min }

// Counted reports whether metrics count the reconciles.
func (c *Controller) Counted() bool { return c.Reconciles.Known() }

// Active reports whether the controller did anything, or has keys that wait.
func (c *Controller) Active() bool {
	return c.Rate() > 0 || c.Occupied() || c.Depth.Last() > 0 || !c.Counted() && len(c.Parts) > 0
}

// OnTimer reports whether nearly every reconcile asks for the next.
func (c *Controller) OnTimer() bool {
	return c.Rate() > 0 && c.Requeues >= threshold.NearlyAll*c.Rate()
}

// Occupied reports whether the next reconcile starts about when the last ends.
func (c *Controller) Occupied() bool { return c.Busy >= threshold.Occupied }

// BusyWith returns Busy for so many keys, each of which can occupy only one worker.
func (c *Controller) BusyWith(keys int) float64 {
	return c.Busy * max(1, c.Workers/float64(max(keys, 1)))
}

// Duration returns how many seconds a reconcile takes on average.
func (c *Controller) Duration() float64 { return c.Busy * c.Workers / c.Rate() }

// Serves reports whether the controller is named after a kind, as they are by default.
func (c *Controller) Serves(kind string) bool { return NamedAfter(c.Name, kind) }

// Runs reports whether a reconciler's type or package is named after the controller.
func (c *Controller) Runs(part code.Part) bool {
	own := slices.DeleteFunc(Words(c.Name), func(w string) bool { return w == "controller" || w == "reconciler" })
	return NamedAfter(part.String(), strings.Join(own, ""))
}

// Groups returns the controllers, and last the work that no metric counts.
func (p *Process) Groups() []*Controller { return append(slices.Clone(p.Controllers), p.Unqueued) }

// ReconcileRate returns the reconciles a second of all controllers that metrics count.
func (p *Process) ReconcileRate() (rate float64) {
	for _, c := range p.Controllers {
		rate += c.Rate()
	}
	return rate
}

func (p *Process) findControllers() {
	p.countControllers()
	p.Unqueued = &Controller{Workers: 1}
	p.assignParts()
	p.measureUnqueued()
}

// countControllers finds those that the metrics show.
func (p *Process) countControllers() {
	const reconciles = "controller_runtime_reconcile_total"
	runtime := p.Meter.Values(reconciles, "controller")
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(p.Meter.Values("workqueue_adds_total", "name"), runtime...)))) {
		c := p.Meter.queue(name)
		if slices.Contains(runtime, name) {
			p.Meter.readRuntime(c)
		}
		if c.Pace = Exactly(c.Reconciles.Rate(), Metrics); c.Counted() {
			p.Controllers = append(p.Controllers, c)
		}
	}
	// An operator may also count the very reconciles that its queues do.
	if own := p.Meter.ownCounter(); own != nil && p.ReconcileRate() < threshold.Few*own.Rate() {
		p.Controllers = append(p.Controllers, own)
	}
	slices.SortStableFunc(p.Controllers, func(a, b *Controller) int {
		return cmp.Or(cmp.Compare(b.Busy, a.Busy), cmp.Compare(b.Rate(), a.Rate()))
	})
}

// queue reads the metrics of client-go's work queue.
func (m Meter) queue(name string) *Controller {
	sum := func(metric string) Series { return m.Sum("workqueue_"+metric, Where("name", name)) }
	c := &Controller{
		Name: name, Reconciles: sum("work_duration_seconds_count"), Requeues: sum("retries_total").Rate(),
		Adds: sum("adds_total"), Depth: sum("depth"), Longest: sum("longest_running_processor_seconds").Last(),
		Wait: sum("queue_duration_seconds_sum").Increase() / max(1, sum("queue_duration_seconds_count").Increase()),
	}
	working := sum("work_duration_seconds_sum").Rate()
	if c.Longest >= c.Reconciles.Seconds() && c.Longest > 0 {
		working = max(working, 1)
	}
	c.Workers = max(1, working)
	c.Busy = working / c.Workers
	return c
}

// readRuntime adds what controller-runtime counts beyond the queue.
func (m Meter) readRuntime(c *Controller) {
	sum := func(metric string) Series { return m.Sum("controller_runtime_"+metric, Where("controller", c.Name)) }
	results := func(values ...string) Series {
		return m.Sum("controller_runtime_reconcile_total", func(l map[string]string) bool {
			return l["controller"] == c.Name && slices.Contains(values, l["result"])
		})
	}
	c.Reconciles, c.Errors, c.Requeues = sum("reconcile_total"), results("error"), results("requeue", "requeue_after").Rate()
	c.AtOnce = results("requeue").Rate()
	working := sum("reconcile_time_seconds_sum").Rate()
	// A reconcile is timed when it ends, so a long one shows only in the gauge.
	if active := sum("active_workers"); c.Reconciles.Increase() < float64(2*len(active)) && active.Mean() >= 1 {
		working = max(working, active.Mean())
	}
	c.Workers = max(1, sum("max_concurrent_reconciles").Last())
	c.Busy = working / c.Workers
}

// ownCounter returns a controller for the fastest counter of reconciles that an operator keeps itself, or nil if none moves.
func (m Meter) ownCounter() (best *Controller) {
	failed := func(labels map[string]string) bool {
		outcome := strings.ToLower(cmp.Or(labels["result"], labels["status"], labels["outcome"]))
		return strings.HasPrefix(outcome, "err") || strings.HasPrefix(outcome, "fail") || labels["success"] == "false"
	}
	for _, name := range m.Names() {
		words := Words(name)
		counts := func(word string) bool {
			return strings.HasPrefix(word, "reconcil") || word == "sync" || word == "syncs" || word == "attempts"
		}
		if !strings.HasSuffix(name, "_total") || strings.Contains(name, "error") || !slices.ContainsFunc(words, counts) {
			continue
		}
		c := &Controller{Name: strings.TrimSuffix(name, "_total"), Workers: 1, Reconciles: m.Sum(name, nil), Errors: m.Sum(name, failed)}
		if c.Pace = Exactly(c.Reconciles.Rate(), Metrics); c.Rate() > 0 && (best == nil || c.Rate() > best.Rate()) {
			best = c
		}
	}
	if best != nil {
		m.readOwnQueue(best)
	}
	return best
}

// readOwnQueue adds what an operator's own metrics say of the time in its reconciles, and of a queue that has no name.
func (m Meter) readOwnQueue(c *Controller) {
	working := m.Sum(c.Name+"_duration_seconds_sum", nil).Rate()
	c.Workers = max(1, working)
	c.Busy = working / c.Workers
	for _, metric := range []string{"workqueue_depth", "queue_depth", "queue_length"} {
		if depth := m.Sum(metric, Where("name", "")); depth.Known() && len(m.Values(metric, "name")) == 0 {
			c.Depth = depth
			return
		}
	}
}
