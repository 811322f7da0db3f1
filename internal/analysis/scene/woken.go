package scene

import (
	"fmt"
	"math"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/timing"
)

// Woken is a process that makes a pass for a loop's events, and is not its writer.
type Woken struct {
	Process *process.Process
	// Controller is the queue that is woken, if the metrics show one.
	Controller *process.Controller
	Reasons    []string
	// Fit is how its traced wake-ups or calls follow the events.
	Fit timing.Fit
}

// Locked reports whether a trace shows the process waking with the events.
func (w *Woken) Locked() bool { return w.Fit.Score >= locked }

func (s *Scene) findWoken(l *Loop) {
	// Somebody's new content is load, however much of it there is.
	if l.Pattern == churn.Runaway || l.Pattern == churn.Drift && l.Substantive {
		return
	}
	for _, p := range s.Processes {
		if l.Writes(p) || p.Idle() || slices.Contains(l.Rivals, p) {
			continue
		}
		if w := s.woken(l, p); w != nil {
			l.Woken = append(l.Woken, w)
		}
	}
}

func (s *Scene) woken(l *Loop, p *process.Process) *Woken {
	w := &Woken{Process: p, Controller: controllerOf(p, l.Loop)}
	rate := l.TotalRate()
	named := w.Controller != nil
	if named {
		w.Reasons = append(w.Reasons, "its controller "+w.Controller.Name+" is named after them or their owner")
	} else if i := slices.IndexFunc(p.Controllers, func(c *process.Controller) bool { return inStep(c, rate) }); i >= 0 {
		w.Controller = p.Controllers[i]
	} else if len(p.Controllers) > 0 {
		w.Controller = p.Controllers[0]
	}
	if reason := logsName(p, l.Loop); reason != "" {
		w.Reasons, named = append(w.Reasons, reason), true
	}
	saturated := w.Controller != nil && s.Busy(p, w.Controller) >= process.Occupied
	if c := w.Controller; c != nil && (c.Rate() < 0.3*rate && !saturated || c.Rate() < 1 && p.Cores < 0.1) {
		return nil
	}
	if w.Fit = s.followed(l.times(), p); w.Locked() {
		w.Reasons = append(w.Reasons, "its trace shows it waking as they arrive")
	}
	c := w.Controller
	if c == nil {
		if w.Locked() && rate >= 1 || named && p.Cores >= 0.05 {
			return w
		}
		return nil
	}
	// The passes may have another reason: real changes, a timer, or failures.
	loaded := s.Load(p, c) >= keepsUp*min(rate, c.Rate())
	requeues := (c.OnTimer() || c.Failing()) && (!inStep(c, rate) || !named)
	if !w.Locked() && (loaded || requeues) {
		return nil
	}
	if inStep(c, rate) {
		w.Reasons = append(w.Reasons, fmt.Sprintf("controller %s makes %.3g passes a second for %.3g changes", c.Name, c.Rate(), rate))
	}
	// Nothing names the objects, but nothing else changes, and it cannot be waking itself.
	alone := rate >= 0.5 && c.Rate() >= 2 && !l.Members[0].IsBookkeeping() && (saturated || c.Rate() >= keepsUp*rate) && s.Events(p, nil) <= 1.2*rate &&
		p.Requests(nil).Known() && p.Requests(process.Succeeded, process.Writes...).Rate() < Unprompted*c.Rate()
	if alone && len(w.Reasons) == 0 {
		w.Reasons = append(w.Reasons, fmt.Sprintf("controller %s makes %.3g passes a second, and nothing else changes", c.Name, c.Rate()))
	}
	if w.Locked() || alone || named && (inStep(c, rate) || saturated || c.Rate() <= 3*rate || len(w.Reasons) > 1) || inStep(c, rate) && rate >= 2 {
		return w
	}
	return nil
}

// inStep reports whether a controller makes about one pass for each change.
func inStep(c *process.Controller, rate float64) bool { return math.Abs(c.Rate()-rate) <= 0.15*rate }

// times returns when the events of a loop and its twins arrived, in order.
func (l *Loop) times() []int64 {
	var events []int64
	for _, twin := range l.WithTwins() {
		events = append(events, churn.Times(twin.Steps)...)
	}
	slices.Sort(events)
	return events
}

// followed measures how a process's wake-ups by events, or else its calls, follow some events.
func (s *Scene) followed(events []int64, p *process.Process) timing.Fit {
	return align(p, events, func(t *capture.Trace) []int64 {
		var offsets []int64
		for _, w := range t.GetWakeups() {
			if s.Code.WakeOf(t.IDs[w.GetStack()]).IsEvent() {
				offsets = append(offsets, w.GetOffsetNano())
			}
		}
		for _, call := range t.GetCalls() {
			if _, ok := s.Code.SiteOf(t.IDs[call.GetStack()]); ok && p.EventWakes() == 0 && len(p.Controllers) == 0 {
				offsets = append(offsets, call.GetStartOffsetNano())
			}
		}
		return offsets
	})
}
