// Package cause labels symptoms. A cause decides nothing: it says whether it fits a symptom, and
// puts that into words. To add one, write one file and add one line to the list below.
package cause

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/report"
)

// labels lists the causes: first what keeps work coming, then what makes it expensive.
var labels = []label{
	recreateLoop,
	runawayCreate,
	fieldFight,
	unstableOrder,
	selfChangingValue,
	noisyTrigger,
	conflictStorm,
	errorRetry,
	failingReconcile,
	tightRequeue,
	noopWrites,
	webhookLoad,
	watchLeak,
	listStorm,
	gcPressure,
	busyLoop,
	misappliedLimit,
	costlyReconcile,
	cpuThrottled,
	backlog,
}

type label struct {
	report.Cause
	fits     func(*account.Symptom) fit
	describe func(*Finding)
}

// fit is how well a cause suits a symptom.
type fit int

const (
	ruledOut fit = iota
	// possible says that the data cannot rule the cause out, and likely that it speaks for it.
	possible
	likely
	certain
)

// only returns the fit of a cause that is the one name of a kind of symptom.
func only(kind account.Kind) func(*account.Symptom) fit {
	return func(s *account.Symptom) fit { return when(s.Kind == kind, certain) }
}

// loopOf returns the fit of a cause that names loops with some patterns.
func loopOf(patterns ...changes.Pattern) func(*account.Symptom) fit {
	return func(s *account.Symptom) fit {
		return when(s.Kind == account.Looping && slices.Contains(patterns, s.Node.Pattern), certain)
	}
}

func when(condition bool, then fit) fit {
	if condition {
		return then
	}
	return ruledOut
}

// All returns every cause.
func All() []report.Cause {
	causes := make([]report.Cause, len(labels))
	for i, l := range labels {
		causes[i] = l.Cause
	}
	return causes
}

// Label returns one finding for each of the books' symptoms, each root cause before what follows from it.
func Label(b *account.Books, cluster string) []*Finding {
	var found []*Finding
	for _, s := range b.Symptoms {
		f := describe(b, s)
		for _, effect := range s.Effects {
			f.noteEffect(describe(b, effect))
		}
		found = append(found, f)
	}
	for _, f := range found {
		f.findCaller(found)
	}
	found = rank(found)
	fingerprint(found, cluster)
	divideWaste(found)
	for _, f := range found {
		f.nameAuditedPod()
		f.nameClientsPod()
	}
	return found
}

// describe gives a symptom the cause that fits it best, and says so if another fits too.
func describe(b *account.Books, s *account.Symptom) *Finding {
	best := slices.MaxFunc(labels, func(x, y label) int { return cmp.Compare(x.fits(s), y.fits(s)) })
	f := newFinding(b, s, best.Name)
	if s.IsSeenFromOutside() && s.Kind != account.Listing {
		f.describeWastedRequests()
	} else {
		best.describe(f)
	}
	for _, rival := range labels {
		if rival.Name != best.Name && rival.fits(s) != ruledOut {
			f.atMost(report.Medium)
			f.evidence("the data does not rule out %s (%s)", rival.Name, rival.Title)
		}
	}
	if s.Witnesses.Count() < 2 {
		f.atMost(report.Medium)
	}
	f.complete(best.Cause)
	return f
}
