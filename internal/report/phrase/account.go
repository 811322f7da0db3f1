package phrase

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
)

const (
	// minorShare is the part of the reconciles below which a trigger or an outcome is not worth a mention.
	minorShare = 0.05
	// minorCores is the unexplained CPU that rounds to nothing in a report.
	minorCores = 0.005
)

// Account describes each controller of a process, the busiest first, and then what is unexplained.
func Account(p report.Process) []string {
	var lines []string
	for _, c := range p.Controllers {
		lines = append(lines, Controller(c))
	}
	if unexplained := Unexplained(p); unexplained != "" {
		lines = append(lines, unexplained)
	}
	return lines
}

// Unexplained says how much CPU the account leaves open, or nothing if it is complete.
func Unexplained(p report.Process) string {
	if p.UnexplainedCores < minorCores {
		return ""
	}
	return Cores(p.UnexplainedCores) + " are unexplained"
}

// Controller says what wakes a controller, how its reconciles end, what they request and what waits for them.
func Controller(c report.Controller) string {
	pace := Rate(c.PassesPerSecond) + " reconciles/s"
	switch {
	case c.PassesPerSecond == 0:
		return c.Name + ": " + Join("; ", "no reconcile was seen to end", queue(c.Queue))
	case c.Estimated:
		pace = "about " + pace
	}
	return c.Name + ": " + Join("; ", pace, triggers(c), outcomes(c.Outcomes), requests(c.Requests), queue(c.Queue))
}

type part struct {
	name  string
	share float64
}

// mainParts returns the parts that are worth a mention, the largest first.
func mainParts(parts ...part) []part {
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.share < minorShare })
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(b.share, a.share) })
	return parts
}

func triggers(c report.Controller) string {
	t := c.Triggers
	changes := mainParts(part{"outside changes", t.Outside}, part{"the pod's own writes", t.Self}, part{"pointless changes", t.Noise})
	if len(changes) > 0 && c.WokenBy != "" {
		changes[0].name += " to " + c.WokenBy
	}
	var out []string
	for _, p := range mainParts(append(changes, part{"timers", t.Timer}, part{"retries", t.Retry}, part{"something unseen", t.Unexplained})...) {
		out = append(out, p.name+" ("+Percent(p.share)+")")
	}
	return "woken by " + List(out, len(out))
}

func outcomes(o *report.Outcomes) string {
	if o == nil {
		return ""
	}
	var out []string
	for _, p := range mainParts(
		part{"change something", o.Changed}, part{"change nothing", o.Unchanged}, part{"conflict", o.Conflict},
		part{"fail", o.Failed}, part{"have an outcome that was not watched", o.Unknown},
	) {
		out = append(out, Percent(p.share)+" "+p.name)
	}
	return strings.Join(out, ", ")
}

func requests(r *report.Requests) string {
	if r == nil {
		return ""
	}
	refused := r.Conflicts + r.Refused
	switch {
	case r.Reads+r.Writes+refused == 0:
		return "no requests"
	case refused >= minorShare:
		return Rate(r.Reads) + " reads, " + Rate(r.Writes) + " writes and " + Rate(refused) + " refused requests each"
	}
	return Rate(r.Reads) + " reads and " + Rate(r.Writes) + " writes each"
}

func queue(q *report.Queue) string {
	if q == nil {
		return ""
	}
	if q.Depth < 1 {
		return "queue empty"
	}
	text := Count(int(q.Depth), "key") + " queued"
	if q.WaitSeconds > 0 {
		text += ", waiting " + Seconds(q.WaitSeconds)
	}
	if q.DrainSeconds > 0 {
		text += ", " + Seconds(q.DrainSeconds) + " to drain"
	}
	return text
}
