package process

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/code"
)

// Controller is one work queue, as the metrics show it. Rates are a second.
type Controller struct {
	Name string
	// Passes counts all passes, and Errors those that failed.
	Passes, Errors Series
	// Requeues is the rate of passes that asked for another: after a delay or, in a plain queue, also after a failure.
	Requeues float64
	// Busy is the share of time in which its workers were in a pass.
	Busy float64
	// Workers is how many passes may run at once, or one if the metrics do not tell.
	Workers     float64
	Adds, Depth Series
	// Longest is the age in seconds of its oldest unfinished pass.
	Longest float64
}

// Rate returns the passes a second.
func (c *Controller) Rate() float64 { return c.Passes.Rate() }

// OnTimer reports whether nearly every pass asks for the next.
func (c *Controller) OnTimer() bool { return c.Rate() > 0 && c.Requeues >= 0.8*c.Rate() }

// Saturated reports whether the next pass starts about when the last ends. A
// loop that wakes itself waits only for its event to come back.
func (c *Controller) Saturated() bool { return c.Busy >= Occupied }

// Occupied is the share of time from which a goroutine goes from one piece of work to the next.
const Occupied = 0.4

// BusyWith returns Busy for so many keys, each of which can occupy only one worker.
func (c *Controller) BusyWith(keys int) float64 {
	return c.Busy * max(1, c.Workers/float64(max(keys, 1)))
}

// PassSeconds returns how long a pass takes on average.
func (c *Controller) PassSeconds() float64 { return c.Busy * c.Workers / c.Rate() }

// Serves reports whether the controller is named after a kind, as they are by default.
func (c *Controller) Serves(kind string) bool { return NamedAfter(c.Name, kind) }

// Runs reports whether a reconciler's type or package is named after the controller.
func (c *Controller) Runs(part code.Part) bool {
	own := slices.DeleteFunc(Words(c.Name), func(w string) bool { return w == "controller" || w == "reconciler" })
	return NamedAfter(part.String(), strings.Join(own, ""))
}

// controllers returns them busiest first.
func controllers(m Meter) []*Controller {
	const reconciles = "controller_runtime_reconcile_total"
	names := m.Values(reconciles, "controller")
	var all []*Controller
	for _, name := range slices.Compact(slices.Sorted(slices.Values(append(m.Values("workqueue_adds_total", "name"), names...)))) {
		queue := Where("name", name)
		c := &Controller{
			Name: name, Workers: 1, Passes: m.Sum("workqueue_work_duration_seconds_count", queue), Requeues: m.Sum("workqueue_retries_total", queue).Rate(),
			Busy: m.Sum("workqueue_work_duration_seconds_sum", queue).Rate(), Adds: m.Sum("workqueue_adds_total", queue),
			Depth: m.Sum("workqueue_depth", queue), Longest: m.Sum("workqueue_longest_running_processor_seconds", queue).Last(),
		}
		if slices.Contains(names, name) {
			own := Where("controller", name)
			results := func(values ...string) Series {
				return m.Sum(reconciles, func(l map[string]string) bool { return own(l) && slices.Contains(values, l["result"]) })
			}
			c.Passes, c.Errors, c.Requeues = m.Sum(reconciles, own), results("error"), results("requeue", "requeue_after").Rate()
			// A pass is timed when it ends, so a long one shows only in the gauge.
			c.Busy = m.Sum("controller_runtime_reconcile_time_seconds_sum", own).Rate()
			if active := m.Sum("controller_runtime_active_workers", own); c.Passes.Increase() < float64(2*len(active)) && active.Mean() >= 1 {
				c.Busy = max(c.Busy, active.Mean())
			}
			c.Workers = max(1, m.Sum("controller_runtime_max_concurrent_reconciles", own).Last())
			c.Busy /= c.Workers
		}
		if c.Passes.Known() {
			all = append(all, c)
		}
	}
	slices.SortStableFunc(all, func(a, b *Controller) int {
		return cmp.Or(cmp.Compare(b.Busy, a.Busy), cmp.Compare(b.Rate(), a.Rate()))
	})
	return all
}

// Draining reports whether the queue shrinks and gets few new keys, as it does after a restart.
func (c *Controller) Draining() bool {
	return c.Depth.Last() < c.Depth.First() && c.Adds.Rate() < 0.5*c.Rate()
}

// Failing reports whether half its passes or more end in an error.
func (c *Controller) Failing() bool { return c.Rate() > 0 && c.Errors.Rate() >= FailingShare*c.Rate() }

// FailingShare is the share of passes from which failing is the rule.
const FailingShare = 0.5
