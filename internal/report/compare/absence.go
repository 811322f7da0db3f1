package compare

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
)

const (
	// minRepeats is how often a fault must have had the time to repeat before its absence counts.
	minRepeats = 3
	// An object still churns while it keeps this share of its earlier rate of changes.
	churningShare = 0.25
)

func sameFingerprint(a, b report.Finding) bool { return a.Fingerprint == b.Fingerprint }

// sameFault knows a fault whose fingerprint changed because one side lacks its culprit or the cluster's name.
func sameFault(a, b report.Finding) bool {
	if a.Cause != b.Cause {
		return false
	}
	if len(a.Objects) > 0 && len(b.Objects) > 0 {
		sameCulprit := a.Pod == "" || b.Pod == "" || sameOperator(culprit(a), culprit(b))
		return sameCulprit && shareField(a, b)
	}
	sameCode := slices.EqualFunc(a.RootCause, b.RootCause, sameFunction) || len(a.RootCause) == 0 || len(b.RootCause) == 0
	return sameOperator(culprit(a), culprit(b)) && agree(a.Controller, b.Controller) && sameCode
}

func sameFunction(a, b stacks.Frame) bool { return a.Function == b.Function }

func shareField(a, b report.Finding) bool {
	return slices.ContainsFunc(a.Objects, func(o report.Object) bool {
		return slices.ContainsFunc(b.Objects, func(p report.Object) bool { return sameField(o, p) })
	})
}

// sameField tells whether two entries are of one object and, where both name fields, have one in common.
func sameField(a, b report.Object) bool {
	if a.Kind != b.Kind || a.Namespace != b.Namespace || a.Name != b.Name {
		return false
	}
	inBoth := func(field string) bool { return slices.Contains(b.Fields, field) }
	return len(a.Fields) == 0 || len(b.Fields) == 0 || slices.ContainsFunc(a.Fields, inBoth)
}

func culprit(f report.Finding) report.Process {
	return report.Process{Namespace: f.Namespace, Pod: f.Pod, Container: f.Container, Workload: f.Workload}
}

// agree is true unless both values are known and differ. Loose files tell only some of a process's names.
func agree(a, b string) bool { return a == "" || b == "" || a == b }

// generatedSuffix is what a ReplicaSet or a DaemonSet adds to its pods' names.
var generatedSuffix = regexp.MustCompile(`(-[bcdfghjklmnpqrstvwxz2456789]{6,10})?-[bcdfghjklmnpqrstvwxz2456789]{5}$`)

func sameOperator(a, b report.Process) bool {
	if !agree(a.Namespace, b.Namespace) || !agree(a.Container, b.Container) {
		return false
	}
	if a.Workload != "" && b.Workload != "" {
		return a.Workload == b.Workload
	}
	return agree(generatedSuffix.ReplaceAllString(a.Pod, ""), generatedSuffix.ReplaceAllString(b.Pod, ""))
}

// whyUnchecked says why the later capture's lack of a finding proves nothing, or returns "" if the finding is gone.
func whyUnchecked(f report.Finding, before, after Side) string {
	replicas := replicasOf(f, after.Report)
	// An operator that has stopped reacting to someone else's changes is fixed, though they go on.
	cured := f.Pod != "" && len(replicas) > 0 && !slices.ContainsFunc(replicas, notHealthy)
	if !cured && stillChurns(f, before, after) {
		return "Its objects still keep changing in the later capture."
	}
	if f.Pod == "" && slices.ContainsFunc(f.Objects, changed) {
		return unwatched(f, after)
	}
	if f.Pod == "" && !slices.ContainsFunc(before.Report.Processes, unnamed) {
		return "Its culprit is unknown, and it changes nothing that a watch would show."
	}
	if len(replicas) == 0 {
		return fmt.Sprintf("The later capture has nothing from %s.", cmp.Or(operatorName(f), "its operator"))
	}
	earlier := replicasOf(f, before.Report)
	if slices.ContainsFunc(earlier, leads) && !slices.ContainsFunc(replicas, leads) {
		return "The later capture has no pod that is known to hold the leader's Lease, and only that one reconciles."
	}
	for _, p := range replicas {
		switch {
		case p.Verdict == report.Inconclusive:
			return fmt.Sprintf("The later capture is inconclusive about %s.", cmp.Or(p.Pod, "its operator"))
		case p.Verdict == report.Healthy:
		case slices.ContainsFunc(f.Objects, changed):
			// An unhealthy verdict says nothing of the faults that it does not name, so the signals must have been there.
			if reason := unwatched(f, after); reason != "" {
				return reason
			}
		default:
			if signal := lostSignal(earlier, p); signal != "" {
				return fmt.Sprintf("The later capture has no %s of %s.", signal, cmp.Or(p.Pod, "its operator"))
			}
		}
	}
	return tooShort(f, after.Report.Window.End.Sub(after.Report.Window.Start))
}

func changed(o report.Object) bool { return o.Changes > 0 }

func unnamed(p report.Process) bool { return p.Pod == "" }

func notHealthy(p report.Process) bool { return p.Verdict != report.Healthy }

func leads(p report.Process) bool { return p.Leader }

func operatorName(f report.Finding) string {
	return strings.TrimPrefix(f.Namespace+"/"+cmp.Or(f.Workload, f.Pod), "/")
}

// replicasOf returns the processes of a finding's operator, and only the leaders if there are any.
func replicasOf(f report.Finding, r *report.Report) []report.Process {
	replicas := slices.DeleteFunc(slices.Clone(r.Processes), func(p report.Process) bool { return !sameOperator(culprit(f), p) })
	if slices.ContainsFunc(replicas, leads) {
		return slices.DeleteFunc(replicas, func(p report.Process) bool { return !p.Leader })
	}
	return replicas
}

// stillChurns notices a loop that the later capture shows under another cause, or under none.
// It compares real names, because each side's masks are its own.
func stillChurns(f report.Finding, earlier, later Side) bool {
	before, after := cmp.Or(earlier.Unmasked, earlier.Report), cmp.Or(later.Unmasked, later.Report)
	i := slices.IndexFunc(earlier.Report.Findings, func(g report.Finding) bool { return sameFingerprint(f, g) })
	if i < len(before.Findings) && before.Findings[i].Cause == f.Cause {
		f = before.Findings[i]
	}
	for _, o := range f.Objects {
		// An object in a finding is not always among the few that change most.
		rate := f.ChangesPerSecond / float64(len(f.Objects)+f.MoreObjects)
		if i := slices.IndexFunc(before.Churn, func(c report.Churn) bool { return sameField(o, c.Object) }); i >= 0 {
			rate = before.Churn[i].ChangesPerSecond
		}
		goesOn := func(c report.Churn) bool {
			return sameField(o, c.Object) && c.Changes >= minRepeats && c.ChangesPerSecond >= churningShare*rate
		}
		names := func(g report.Finding) bool {
			return slices.ContainsFunc(g.Objects, func(p report.Object) bool { return changed(p) && sameField(o, p) })
		}
		if changed(o) && (slices.ContainsFunc(after.Churn, goesOn) || slices.ContainsFunc(after.Findings, names)) {
			return true
		}
	}
	return false
}

func unwatched(f report.Finding, after Side) string {
	for _, o := range f.Objects {
		if !changed(o) {
			continue
		}
		var watched time.Duration
		if after.Watched != nil {
			watched = after.Watched(o)
		}
		if watched <= 0 {
			return fmt.Sprintf("The later capture did not watch %s.", phrase.Object(o))
		}
		if reason := tooShort(f, watched); reason != "" {
			return reason
		}
	}
	return ""
}

// tooShort passes a capture of unknown length, whose verdict has to do.
func tooShort(f report.Finding, observed time.Duration) string {
	rate := cmp.Or(f.ChangesPerSecond, f.PassesPerSecond)
	if rate == 0 || observed == 0 || observed.Seconds()*rate >= minRepeats {
		return ""
	}
	needed := time.Duration(minRepeats/rate+1) * time.Second
	return fmt.Sprintf("The later capture is too short for so slow a loop: it takes %s or more.", needed)
}

// signalKind takes "CPU profile" from "4 CPU profiles from pprof".
var signalKind = regexp.MustCompile(`^\d+ (.*?)s?( from .*)?$`)

// lostSignal returns a kind of signal that an earlier process gave and the later one did not, or "".
func lostSignal(earlier []report.Process, later report.Process) string {
	for _, p := range earlier {
		for _, signal := range p.Signals {
			kind := signalKind.ReplaceAllString(signal, "$1")
			if !slices.ContainsFunc(later.Signals, func(s string) bool { return strings.Contains(s, kind) }) {
				return kind
			}
		}
	}
	return ""
}
