package scene

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/process"
)

const (
	// slowest is the rate, a second, below which even a true fight costs nothing worth a report.
	slowest = 0.2
	// backToBack is a period, in seconds, shorter than anybody's heartbeat.
	backToBack = 0.08
	// brisk is the period within which an event comes back and a short pass ends, even on a busy cluster.
	brisk = 0.25
)

// isAlive tells a loop that keeps itself going from a heartbeat, or from load.
func (s *Scene) isAlive(l *Loop) (bool, string) {
	t := l.Writer
	timed := l.Steps[0].Timed
	switch {
	case l.Members[0].IsBookkeeping(), l.Progresses, timed && l.Rate() < slowest:
		return false, ""
	case t != nil && (l.Pattern >= churn.Clock || l.Renamed) && s.isAnswer(l):
		return false, ""
	case l.Renamed:
		return t != nil && !s.answersAdmissions(l), ""
	case l.Pattern == churn.Runaway:
		return t != nil && !s.answersAdmissions(l) && s.wakesForEach(l), ""
	case (l.Pattern == churn.Flip || l.Pattern == churn.Duel && len(l.Writers()) < 2) && l.followsPoll():
		return false, ""
	case l.Pattern <= churn.Duel:
		return true, ""
	case l.Pattern == churn.Reorder && (l.Rate() >= 2 || !timed || t != nil && l.Substantive):
		return true, ""
	case t != nil && l.Pattern == churn.Flip && l.Substantive && (l.hasSecondWriter() || l.isUndone()):
		return true, ""
	case t != nil:
		return s.wakesWriter(l)
	}
	// Without the writer, only the rhythm tells. New content is somebody's work.
	if l.Pattern == churn.Drift || l.Ticks() && l.Period() > backToBack {
		return false, ""
	}
	return l.Period() < brisk || l.Rate() >= 5, ""
}

// answersAdmissions reports whether a webhook server makes an object for each request that it serves.
func (s *Scene) answersAdmissions(l *Loop) bool {
	t := l.Writer
	return s.Admissions(t.Process) >= keepsUp*l.Rate() && (t.Site == nil || t.Site.Part.Kind != code.Pass) || t.Site != nil && t.Site.Part.Kind == code.Serving
}

// wakesForEach tells children made one a pass from a batch, and from one child for each outside change.
func (s *Scene) wakesForEach(l *Loop) bool {
	t := l.Writer
	if c := t.Controller; c != nil && c.Rate() < 0.1*l.Rate() {
		return false
	}
	return l.Members[0].Owner != nil || s.Load(t.Process, t.Controller) < keepsUp*l.Rate()
}

// wakesWriter reports whether each write brings on the next. Then the writer is
// never idle, while a heartbeat's spends nearly all its time waiting for a timer.
func (s *Scene) wakesWriter(l *Loop) (bool, string) {
	t := l.Writer
	switch c := t.Controller; {
	case c != nil && c.Rate()*l.Period() >= 0.3:
		return l.wakesController()
	case c != nil && (t.Site == nil && c.Saturated() || t.Site != nil && t.Site.Part.Kind == code.Pass):
		// One long pass that reports its progress.
		return false, ""
	case t.Site == nil || l.isQuick() && len(t.Process.Traces) == 0:
		return l.isQuick(), "the writes follow one another without a pause"
	}
	return l.wakesSite(s.Code)
}

// isQuick reports whether an object's changes come faster than a heartbeat's would.
func (l *Loop) isQuick() bool { return l.Period() < backToBack || l.Period() < brisk && !l.Ticks() }

// wakesController goes by the metrics of a controller that makes a pass for the loop's changes.
func (l *Loop) wakesController() (bool, string) {
	t := l.Writer
	p, c, period := t.Process, t.Controller, l.Period()
	// The more of its passes are for other objects, the less its workers' time says of these.
	busy := max(c.Busy, c.BusyWith(len(l.Members))*min(1, 2*l.Rate()/c.Rate()))
	timerOnly := c.OnTimer() && period >= brisk && p.Wakes[code.ByTimer]+p.Wakes[code.ByRequeue] > 0 && p.EventWakes() == 0 && c.Depth.Mean() < 1
	switch {
	case c.Rate() > 4*l.Rate() && (l.Pattern != churn.Flip || c.Requeues+c.Errors.Rate() >= keepsUp*c.Rate()):
		// Most passes change nothing, and come all the same.
		return false, ""
	case busy >= process.Occupied && !timerOnly:
		return true, fmt.Sprintf("controller %s is in a pass %.0f%% of the time", c.Name, 100*min(1, busy))
	case c.OnTimer() && len(p.Traces) == 0:
		rest := medianGap(t.Side.TimesOf(l.Members[0].Object)) - c.PassSeconds()
		return l.isQuick() && !l.Ticks() && !isTimeout(rest), "the passes come faster than a timer would be set, each with its write"
	case c.OnTimer():
		// Many passes end with a long RequeueAfter that never gets to fire.
		return l.isQuick() && t.heard(), "its own events wake it before its timer does"
	}
	// A rate limiter between the event and the pass leaves the worker idle.
	held := l.Rate() >= 2 && c.Rate() <= 3*l.Rate() && (period < 2*brisk || !l.Ticks())
	return held, fmt.Sprintf("controller %s makes %.3g passes a second without a timer", c.Name, c.Rate())
}

// wakesSite goes by the stacks of the goroutine that writes, for want of metrics.
func (l *Loop) wakesSite(x *code.Index) (bool, string) {
	t := l.Writer
	p, part := t.Process, t.Site.Part
	duty := dutyOf(x, p, part)
	if t.heard() && part.Kind == code.Pass {
		// An event that wakes a worker long before its next write is not the reason for that write.
		if l.Rate() >= 2 && p.Wakes[code.ByTimer] == 0 && (l.Period() < 2*brisk || p.Wakes[code.ByRequeue] == 0 && !l.Ticks()) {
			return true, "its trace shows its events waking it"
		}
		duty = max(duty, p.Presence(x, part))
	}
	return duty >= process.Occupied && (!l.Ticks() || duty > 0.8), fmt.Sprintf("%s is busy %.0f%% of the time", part, 100*min(1, duty))
}

// heard reports whether the trace shows a wake-up by an event for most of the side's writes.
func (t *Tie) heard() bool { return 2*t.Process.EventWakes() > eventsIn(t.Process, t.Side.Times()) }

// isTimeout reports whether a worker's rest between passes, in seconds, is what a RequeueAfter would give it. A timer fires a little late.
func isTimeout(rest float64) bool {
	return slices.ContainsFunc([]float64{0.01, 0.02, 0.05, 0.1, 0.2}, func(set float64) bool { return rest > 0.95*set && rest < 1.1*set+0.002 })
}

// dutyOf returns the share of time in which a part is in a request or on a CPU.
func dutyOf(x *code.Index, p *process.Process, part code.Part) float64 {
	var waiting float64
	for _, t := range p.Traces {
		for _, call := range t.V.GetCalls() {
			if site, _ := x.SiteOf(t.V.IDs[call.GetStack()]); site.Part == part {
				waiting += float64(call.GetEndOffsetNano()-call.GetStartOffsetNano()+call.GetThrottledNano()) / 1e9 / p.TracedSeconds()
			}
		}
	}
	traced := waiting > 0
	for _, site := range p.Sites {
		if !traced && site.Part == part && site.Snapshots > 0 {
			waiting += float64(site.Snapshots) / float64(len(p.Goroutines))
		}
	}
	return waiting + p.Cores*p.Split.Share(part)
}

// medianGap returns the usual seconds between two of some moments, which are in order.
func medianGap(times []int64) float64 {
	gaps := []float64{0}
	for i := 1; i < len(times); i++ {
		gaps = append(gaps, float64(times[i]-times[i-1])/1e9)
	}
	slices.Sort(gaps)
	return gaps[len(gaps)/2]
}
