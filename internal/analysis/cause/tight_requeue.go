package cause

import (
	"cmp"
	"fmt"
	"math"

	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// uncountedRate is the pace that would take a thousand objects to be a resync of 30 s.
const uncountedRate = 33

var tightRequeue = detector{
	Cause: report.Cause{
		Name:  "tight-requeue",
		Title: "tight requeue",
		Explanation: "The operator polls: each pass asks for the next after a moment, or an informer resyncs that often. " +
			"A RequeueAfter without its unit, so in nanoseconds, is the classic.",
		Signature:  "Each key gets a pass every two seconds or sooner, with no event and no error behind it.",
		LookAlike:  "Many objects on a long period.",
		Fix:        "Watch what the pass is waiting for instead of polling, and keep RequeueAfter and resync periods at minutes. Check the duration's unit.",
		Mitigation: "Raise the operator's requeue or resync interval if it has a flag for that, or settle what the objects wait for. Drift is then noticed later.",
	},
	process: func(q *inquiry, p *process.Process) []*Finding {
		var found []*Finding
		for _, c := range p.Controllers {
			if q.driving(p, c) == nil {
				found = append(found, q.polling(p, c))
			}
		}
		if len(p.Controllers) == 0 && q.explaining(p) == nil {
			found = append(found, q.polling(p, nil))
		}
		return found
	},
}

// pace is how often passes come, and whether a timer is seen to bring them.
type pace struct {
	rate     float64
	timer    bool
	evidence string
}

func paceOf(p *process.Process, c *process.Controller, logged []process.Tally) pace {
	switch timers := p.Wakes[code.ByTimer]; {
	case c != nil && (c.Errors.Rate() > scene.Unprompted*c.Rate() || !c.Passes.Steady()):
		return pace{}
	case c != nil && c.OnTimer():
		return pace{c.Rate(), true, fmt.Sprintf("%.0f passes in %.0f s, and %.0f%% of them asked for the next", c.Passes.Increase(), c.Passes.Seconds(), 100*min(1, c.Requeues/c.Rate()))}
	case c != nil:
		return pace{c.Rate(), false, fmt.Sprintf("%.0f passes in %.0f s, none of them a requeue: a resync or a channel brings them", c.Passes.Increase(), c.Passes.Seconds())}
	case timers > 0 && p.Wakes[code.ByFailure] == 0:
		// Setting a timer wakes the queue's goroutine, and its firing wakes the worker.
		return pace{float64(timers) / 2 / p.TracedSeconds(), true, fmt.Sprintf("the trace has %d wake-ups by the queue's timer and %d by events", timers, p.EventWakes())}
	case p.Wakes[code.ByRequeue] > 0 && len(p.Logs) > 0 && len(p.Tallies(churnv1.LogLine_KIND_ERROR)) == 0:
		requeues := p.Wakes[code.ByRequeue]
		return pace{float64(requeues) / p.TracedSeconds(), true, fmt.Sprintf("the trace has %d requeues and %d wake-ups by events, and the log has no error", requeues, p.EventWakes())}
	}
	rate := process.TotalRate(logged)
	return pace{rate, false, fmt.Sprintf("its log shows %s passes a second", prose.Rate(rate))}
}

func (q *inquiry) polling(p *process.Process, c *process.Controller) *Finding {
	logged := process.LinesOf(c, p.Reconciled())
	pace := paceOf(p, c, logged)
	if pace.rate < scene.TightRate || !q.Sight.Watched {
		return nil
	}
	// A timer explains passes whatever else changes. Without one, any change may, through a mapped watch.
	woken := c
	if !pace.timer {
		woken = nil
	}
	events := q.Events(p, woken)
	heard, known := p.Heard()
	if known && c != nil {
		events *= q.HeardShare(p, woken)
	}
	// One event may wake many keys. A resync goes through the same handlers, but is not heard.
	if !pace.timer && heard >= 0.5 && p.EventWakes() > 0 {
		return nil
	}
	keys, counted := q.Keys(c, logged)
	period := float64(max(keys, 1)) / pace.rate
	if !counted && c != nil {
		// Keys on a long period that started together come in waves.
		if !c.Passes.Even() {
			return nil
		}
		period = max(period, c.Depth.Mean()/pace.rate)
	}
	// Its own timestamps wake nobody, and at this pace they are no heartbeat.
	for _, l := range q.Loops {
		if pace.timer && period < 0.25 && !l.Alive && l.Writes(p) {
			events = max(0, events-l.TotalRate())
		}
	}
	if events > scene.Unprompted*pace.rate || period > scene.TightPeriod || keys == 0 && pace.rate < uncountedRate || q.Unseen(p, pace.rate) && !timerExplains(p, c, pace, keys) {
		return nil
	}
	f := newFinding(p, c, report.High)
	f.PassesPerSecond, f.Objects = pace.rate, q.reconciled(p, c, logged)
	f.setReconciler(q.Code)
	f.Summary = fmt.Sprintf("%s makes %s passes a second over%s with nothing to react to.", named(c), prose.Rate(pace.rate), cmp.Or(objectsPhrase(f.Objects), " its objects"))
	if !pace.timer && !known {
		f.atMost(report.Medium)
	}
	if f.Loop = []string{"pass", "resync"}; pace.timer {
		f.Loop[1] = "requeue timer"
	}
	f.Evidence = append(f.Evidence, pace.evidence)
	f.evidence("%s changes a second could have woken it", prose.Rate(events))
	if counted {
		f.evidence("the count of its keys is %d at most, so each gets a pass every %.0f ms or sooner", keys, math.Ceil(1000*period))
	} else {
		f.atMost(report.Medium)
		f.evidence("the number of keys is unknown: with over %.0f, this would be an ordinary resync", scene.TightPeriod*pace.rate)
	}
	return f
}

// timerExplains reports whether a change out of sight can be ruled out as what wakes a controller.
// A loop through the API server needs a write each pass, and leaves no time to wait for a timer.
func timerExplains(p *process.Process, c *process.Controller, pace pace, keys int) bool {
	if !pace.timer {
		return false
	}
	writes := p.Requests(process.Succeeded, process.Writes...)
	if c != nil && writes.Known() && writes.Rate() < scene.Unprompted*pace.rate {
		return true
	}
	if float64(p.EventWakes()) > scene.Unprompted*pace.rate*p.TracedSeconds() {
		return false
	}
	return c == nil || c.BusyWith(keys) < process.Occupied || c.BusyWith(keys) < neverResting && c.Depth.Mean() < 1
}
