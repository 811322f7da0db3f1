// Package cause holds one detector for each cause, with its explanation. To
// add a cause, write one file and add one line to the list below.
package cause

import (
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/process"
	"github.com/churnctl/churnctl/internal/analysis/scene"
	"github.com/churnctl/churnctl/internal/report"
)

// detectors run in this order, and each sees the findings of those before it:
// first what keeps work coming, then what makes it dear.
var detectors = []detector{
	recreateLoop,
	runawayCreate,
	fieldFight,
	unstableOrder,
	selfChangingValue,
	noisyTrigger,
	conflictStorm,
	errorRetry,
	tightRequeue,
	noopWrites,
	webhookLoad,
	gcPressure,
	busyLoop,
	misappliedLimit,
	costlyReconcile,
	cpuThrottled,
}

type detector struct {
	report.Cause
	// A detector has one of these. Each returns nil, or nothing, where it stays silent.
	loop    func(*inquiry, *scene.Loop) *Finding
	process func(*inquiry, *process.Process) []*Finding
	cluster func(*inquiry) []*Finding
}

// inquiry is a scene and what has been found in it so far.
type inquiry struct {
	*scene.Scene
	found []*Finding
}

// All returns every cause.
func All() []report.Cause {
	causes := make([]report.Cause, len(detectors))
	for i, d := range detectors {
		causes[i] = d.Cause
	}
	return causes
}

// Detect returns a scene's findings, each root cause before what follows from it.
func Detect(s *scene.Scene) []*Finding {
	q := &inquiry{Scene: s}
	for _, d := range detectors {
		for _, f := range slices.DeleteFunc(d.run(q), func(f *Finding) bool { return f == nil }) {
			f.complete(d.Cause, q.Inventory)
			q.found = append(q.found, f)
		}
	}
	q.price()
	return rank(q.found)
}

func (d detector) run(q *inquiry) []*Finding {
	var found []*Finding
	switch {
	case d.cluster != nil:
		return d.cluster(q)
	case d.loop != nil:
		for _, l := range q.Loops {
			found = append(found, d.loop(q, l))
		}
	default:
		for _, p := range q.Processes {
			found = append(found, d.process(q, p)...)
		}
	}
	return found
}

// explaining returns the first finding that accounts for a process's work, as its own or as a victim's.
func (q *inquiry) explaining(p *process.Process) *Finding {
	i := slices.IndexFunc(q.found, func(f *Finding) bool { return f.Involves(p) })
	if i < 0 {
		return nil
	}
	return q.found[i]
}

// driving returns the first finding that accounts for a controller's passes. A nil controller stands for any.
func (q *inquiry) driving(p *process.Process, c *process.Controller) *Finding {
	i := slices.IndexFunc(q.found, func(f *Finding) bool {
		return f.Involves(p) && (f.Process != p || c == nil || f.controller == nil || f.controller == c)
	})
	if i < 0 {
		return nil
	}
	return q.found[i]
}
