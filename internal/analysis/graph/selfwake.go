package graph

import (
	"fmt"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// wakesWriter asks whether each write wakes the worker that makes the next. Such a key is always
// queued or being worked on, while a heartbeat's spends nearly all its time waiting for a timer.
func wakesWriter(n *Node) cycle {
	w, c := n.Writer, n.Writer.Controller
	reconcilesForEach := c.Counted() && c.Rate()*n.Period() >= threshold.Few
	switch {
	case reconcilesForEach:
		return byQueue(n)
	case c.Counted() && (w.Site != nil || c.Occupied()):
		// One long reconcile reports its progress.
		return open
	case w.Site == nil || len(w.Process.Traces) == 0 && n.IsQuick():
		return byRhythm(n)
	}
	return byStacks(n)
}

// byQueue goes by the metrics of a controller that reconciles for each change.
func byQueue(n *Node) cycle {
	w := n.Writer
	p, c, period := w.Process, w.Controller, n.Period()
	perChange := c.Rate() / n.Rate()
	// The more of its reconciles are for other objects, the less its workers' time says of these.
	busy := max(c.Busy, c.BusyWith(n.Size())*min(1, 2/perChange))
	onlyTimers := c.OnTimer() && period >= threshold.RoundTrip && seesTimers(w) && p.EventWakes() == 0 && c.Depth.Mean() < 1
	asksToReturn := c.Requeues+c.Errors.Rate() >= threshold.Most*c.Rate()
	switch {
	case perChange >= threshold.ReconcilesPerChange-1 && (n.Pattern != changes.Flip || asksToReturn):
		// Most reconciles change nothing, and come all the same.
		return open
	case n.OnlyRises() && c.AtOnce >= threshold.Most*c.Rate():
		return cycle{unknown, "each reconcile asks for the next, so the count may be its way through a long job"}
	case busy >= threshold.Occupied && !onlyTimers:
		return cycle{yes, fmt.Sprintf("controller %s is reconciling %.0f%% of the time", c.Name, 100*min(1, busy))}
	case c.OnTimer() && len(p.Traces) == 0:
		rest := medianGap(w.Side.TimesOf(n.Members[0].Object)) - c.Duration()
		return closedIf(n.IsQuick() && !n.Ticks() && !isTimeout(rest), "the reconciles come faster than a timer would be set")
	case c.OnTimer() && !n.IsQuick() && hearsItself(w) && !seesTimers(w):
		return cycle{unknown, "its events wake it and no timer is seen to, so it may be a loop with a delay in it"}
	case c.OnTimer():
		// Many reconciles end with a long RequeueAfter that never gets to fire.
		return closedIf(n.IsQuick() && hearsItself(w), "its own events wake it before its timer does")
	case n.Rate() >= threshold.QuickLoopRate && (period < 2*threshold.RoundTrip || !n.Ticks()):
		// A rate limiter between the event and the reconcile leaves the worker idle.
		return cycle{yes, fmt.Sprintf("controller %s reconciles %.3g times a second without a timer", c.Name, c.Rate())}
	case w.Site != nil && w.Site.Part.Kind != code.Reconcile:
		return open
	}
	return cycle{unknown, "no requeue asks for these reconciles, so it is a resync or a loop with a delay in it"}
}

func byRhythm(n *Node) cycle {
	if n.IsQuick() || n.Ticks() {
		return closedIf(n.IsQuick(), "the writes follow one another without a pause")
	}
	if limit := n.RateLimit(); limit > 0 {
		return cycle{yes, fmt.Sprintf("the writes never pause, and go out as fast as a client's default limit of %.0f requests a second lets them", limit)}
	}
	return cycle{unknown, "nothing shows whether a timer brings each write, or the write before it"}
}

// byStacks goes by the goroutine that writes, for want of metrics.
func byStacks(n *Node) cycle {
	w := n.Writer
	p, part := w.Process, w.Site.Part
	duty := dutyOf(w)
	if hearsItself(w) && part.Kind == code.Reconcile {
		// An event that wakes a worker long before its next write is not the reason for that write.
		prompt := n.Period() < 2*threshold.RoundTrip || p.Wakes[code.ByRequeue] == 0 && !n.Ticks()
		if n.Rate() >= threshold.QuickLoopRate && p.Wakes[code.ByTimer] == 0 && prompt {
			return cycle{yes, "its trace shows its events waking it"}
		}
		duty = max(duty, p.Presence(part))
	}
	switch {
	case duty >= threshold.Saturated, duty >= threshold.Occupied && !n.Ticks():
		return cycle{yes, fmt.Sprintf("%s is busy %.0f%% of the time", part, 100*min(1, duty))}
	case seesTimers(w):
		return open
	}
	return byRhythm(n).unlessClosed()
}

// unlessClosed turns a yes into a doubt, for when a better witness has not said the same.
func (c cycle) unlessClosed() cycle {
	if c.closed == yes {
		return cycle{unknown, "the writes come without a pause, but their goroutine mostly rests"}
	}
	return c
}

func seesTimers(w *match.Writer) bool {
	return w.Process.Wakes[code.ByTimer]+w.Process.Wakes[code.ByRequeue] > 0
}

// hearsItself reports whether the trace shows a wake-up by an event for most of the writes.
func hearsItself(w *match.Writer) bool {
	return float64(w.Process.EventWakes()) > threshold.Most*float64(w.TracedEvents())
}

// isTimeout reports whether a worker's rest between reconciles, in seconds, is what a RequeueAfter would give it.
func isTimeout(rest float64) bool {
	// A timer fires a little late, and never early.
	const late = 0.002
	return slices.ContainsFunc([]float64{0.01, 0.02, 0.05, 0.1, 0.2}, func(set float64) bool {
		return math.Abs(rest-set*(1+threshold.TimerError)-late/2) < 3*threshold.TimerError*set+late/2
	})
}

// dutyOf returns the share of time in which a writer's goroutine is in a request or on a CPU.
func dutyOf(w *match.Writer) float64 {
	p, part := w.Process, w.Site.Part
	var waiting float64
	for _, t := range p.Traces {
		for _, call := range t.V.GetCalls() {
			if p.PartOf(t.V.IDs[call.GetStack()]) == part {
				nanos := call.GetEndOffsetNano() - call.GetStartOffsetNano() + call.GetThrottledNano()
				waiting += float64(nanos) / 1e9 / p.TracedSeconds()
			}
		}
	}
	traced := waiting > 0
	for _, site := range p.Sites {
		if !traced && site.Part == part && site.Snapshots > 0 {
			waiting += float64(site.Snapshots) / float64(len(p.Goroutines))
		}
	}
	return waiting + p.Cores.Min*p.Split.Share(part)
}

// medianGap returns the usual seconds between two of some moments, which are in order.
func medianGap(times []int64) float64 {
	var gaps []float64
	for i := 1; i < len(times); i++ {
		gaps = append(gaps, float64(times[i]-times[i-1])/1e9)
	}
	return changes.Median(gaps)
}
