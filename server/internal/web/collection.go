package web

import (
	"slices"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// collection is how the scrapes of a workload's pods go at present.
type collection struct {
	Pods []string
	// Blind are the pods that give neither a CPU profile nor metrics, so that a fault in them can pass unseen.
	Blind    []string
	Problems []problem
	LastSeen time.Time
	// Tried tells whether an agent has reported on any scrape.
	Tried bool
}

// problem is one reason for which signals are missing.
type problem struct {
	Signals       []string
	Error, Advice string
}

func (c *collection) add(state *churnv1.TargetState) {
	// A deleted pod stays on the list for a while, with the scrapes that failed as it went.
	if state.GetStatus().GetGone() {
		return
	}
	pod, scrapes := state.GetTarget().GetPod(), state.GetStatus().GetScrapes()
	c.Pods = including(c.Pods, pod)
	if seen := time.Unix(0, state.GetLastSeenUnixNano()); seen.After(c.LastSeen) {
		c.LastSeen = seen
	}
	var failed, measured bool
	for _, scrape := range scrapes {
		c.Tried = true
		if scrape.GetError() != "" {
			failed = true
			c.note(scrape)
		} else if signal := scrape.GetSignal(); signal == churnv1.TargetStatus_SIGNAL_CPU || signal == churnv1.TargetStatus_SIGNAL_METRICS {
			measured = true
		}
	}
	if failed && !measured {
		c.Blind = including(c.Blind, pod)
	}
}

func (c *collection) note(scrape *churnv1.TargetStatus_Scrape) {
	i := slices.IndexFunc(c.Problems, func(p problem) bool { return p.Error == scrape.GetError() })
	if i < 0 {
		i, c.Problems = len(c.Problems), append(c.Problems, problem{Error: scrape.GetError(), Advice: scrape.GetAdvice()})
	}
	c.Problems[i].Signals = including(c.Problems[i].Signals, signalNames[scrape.GetSignal()])
}

// Lacks lists the signals that some pod does not give.
func (c collection) Lacks() (signals []string) {
	for _, p := range c.Problems {
		for _, signal := range p.Signals {
			signals = including(signals, signal)
		}
	}
	return signals
}

var signalNames = map[churnv1.TargetStatus_Signal]string{
	churnv1.TargetStatus_SIGNAL_CPU:       "CPU profile",
	churnv1.TargetStatus_SIGNAL_GOROUTINE: "goroutine profile",
	churnv1.TargetStatus_SIGNAL_HEAP:      "heap profile",
	churnv1.TargetStatus_SIGNAL_TRACE:     "trace",
	churnv1.TargetStatus_SIGNAL_METRICS:   "metrics",
	churnv1.TargetStatus_SIGNAL_LOGS:      "logs",
}

func including(list []string, item string) []string {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
