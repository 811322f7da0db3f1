package phrase

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
)

// Object is "Kind namespace/name".
func Object(o report.Object) string {
	return Join(" ", o.Kind, Join("/", o.Namespace, o.Name))
}

// Subject is who a finding is about: its pod, else its workload, else its first object.
func Subject(f report.Finding) string {
	switch {
	case f.Pod != "":
		return Join("/", f.Namespace, f.Pod)
	case f.Workload != "":
		return Join("/", f.Namespace, f.Workload)
	case len(f.Objects) > 0 && f.Objects[0].Name == "" && len(f.Objects[0].Users) > 0:
		return f.Objects[0].Users[0]
	case len(f.Objects) > 0:
		return Object(f.Objects[0])
	}
	return "an unidentified process"
}

// Headline is the first line of a finding: who, and at what cost.
func Headline(f report.Finding) string {
	return Join(": ", f.Cause+" in "+Subject(f), Cost(f))
}

// Cost is "0.50 cores, 7.0 reconciles/s", as far as it is known.
func Cost(f report.Finding) string {
	var parts []string
	if f.Cores > 0 {
		parts = append(parts, Cores(f.Cores))
	}
	if f.PassesPerSecond > 0 {
		parts = append(parts, Rate(f.PassesPerSecond)+" reconciles/s")
	} else if f.ChangesPerSecond > 0 {
		parts = append(parts, Rate(f.ChangesPerSecond)+" changes/s")
	}
	return strings.Join(parts, ", ")
}

// Trigger names a finding's first object with its field and writers, and counts the other objects.
func Trigger(f report.Finding) string {
	if len(f.Objects) == 0 {
		return ""
	}
	first := f.Objects[0]
	name := Object(first)
	if more := len(f.Objects) - 1 + f.MoreObjects; more > 0 {
		name += fmt.Sprintf(" and %d more", more)
	}
	return Join(", ", name, Write(first))
}

// Write is an object's first field and its writers.
func Write(o report.Object) string {
	field := List(o.Fields, 1)
	if len(o.Fields) > 1 {
		field = o.Fields[0] + " and " + Count(len(o.Fields)-1, "more field")
	}
	return Join(", ", field, writtenBy(o.Writers, 3))
}

// Activity is "12 changes" or, where only an audit log shows the object, "2.0 writes/s".
func Activity(c report.Churn) string {
	if c.Changes == 0 && c.RequestsPerSecond > 0 {
		return Rate(c.RequestsPerSecond) + " writes/s"
	}
	return Count(c.Changes, "change")
}

// Involvement is all that is known of one object's part in a finding.
func Involvement(o report.Object) string {
	parts := []string{Object(o), List(o.Fields, len(o.Fields)), writtenBy(o.Writers, len(o.Writers))}
	if len(o.Users) > 0 {
		parts = append(parts, "as "+List(o.Users, len(o.Users)))
	}
	if o.Changes > 0 {
		parts = append(parts, Count(o.Changes, "change"))
	}
	if o.Owner != "" {
		parts = append(parts, "owned by "+o.Owner)
	}
	return Join(", ", parts...)
}

func writtenBy(writers []string, limit int) string {
	if len(writers) == 0 {
		return ""
	}
	return "written by " + List(writers, limit)
}

// Place is "controller.go:155".
func Place(f stacks.Frame) string {
	switch {
	case f.File == "":
		return ""
	case f.Line == 0:
		return path.Base(f.File)
	}
	return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line)
}

// Site is where a call path ends: function, place and the client method called there.
func Site(frames []stacks.Frame, call string) string {
	if len(frames) == 0 {
		return ""
	}
	last := frames[len(frames)-1]
	return Join("  ", stacks.Short(last.Function), Place(last), call)
}

// Fork says where a candidate path ends and, if it shares that line with the
// chosen path, where it leaves that path.
func Fork(candidate, chosen []stacks.Frame) string {
	site := Site(candidate, "")
	if site != Site(chosen, "") {
		return site
	}
	for i, f := range candidate {
		if i >= len(chosen) || f != chosen[i] {
			return Site(candidate[:i+1], "") + ", then to the same line"
		}
	}
	return site
}

// Process is "namespace/pod", with the container if the pod has several among all.
func Process(p report.Process, all []report.Process) string {
	name := Join("/", p.Namespace, p.Pod)
	if name == "" {
		name = "unnamed process"
	}
	sibling := func(q report.Process) bool {
		return q.Namespace == p.Namespace && q.Pod == p.Pod && q.Container != p.Container
	}
	if p.Container != "" && slices.ContainsFunc(all, sibling) {
		name += " [" + p.Container + "]"
	}
	return name
}

// Mark is the word that goes beside a process's name, or "".
func Mark(p report.Process) string {
	switch {
	case p.Deleted:
		return "deleted"
	case p.Leader:
		return "leader"
	}
	return ""
}

// Marked is Process with its Mark.
func Marked(p report.Process, all []report.Process) string {
	if mark := Mark(p); mark != "" {
		return Process(p, all) + " (" + mark + ")"
	}
	return Process(p, all)
}

// ProcessOf returns the captured process that a finding is about.
func ProcessOf(r *report.Report, f report.Finding) (report.Process, bool) {
	for _, p := range r.Processes {
		if p.Namespace == f.Namespace && p.Pod == f.Pod && (f.Container == "" || p.Container == f.Container) {
			return p, true
		}
	}
	return report.Process{}, false
}

// Use is "0.50 cores of a 1.00 limit, 7.0 reconciles/s", as far as it is known.
func Use(p report.Process) string {
	var cores, reconciles string
	if p.Cores > 0 {
		cores = Cores(p.Cores)
		if p.LimitCores > 0 {
			cores += " of a " + CoreCount(p.LimitCores) + " limit"
		}
	}
	if p.PassesPerSecond > 0 {
		reconciles = Rate(p.PassesPerSecond) + " reconciles/s"
	}
	return Join(", ", cores, reconciles)
}

// Split is "operator 64%, garbage collection 20%", for parts of at least the given share.
func Split(parts []report.Part, least float64) string {
	var out []string
	for _, p := range parts {
		if p.Share >= least {
			out = append(out, p.Name+" "+Percent(p.Share))
		}
	}
	return strings.Join(out, ", ")
}

// HotPath returns path without the repeats of a recursion.
func HotPath(path []report.HotFrame) []report.HotFrame {
	return slices.CompactFunc(slices.Clone(path), func(a, b report.HotFrame) bool { return a.Function == b.Function })
}

// Versions is "client-go v0.24.0, go 1.26".
func Versions(p report.Process) string {
	var out []string
	for _, name := range slices.Sorted(maps.Keys(p.Versions)) {
		out = append(out, name+" "+strings.TrimPrefix(p.Versions[name], name))
	}
	return strings.Join(out, ", ")
}

// Source returns the number, from 1, of the finding that f follows from, or 0.
func Source(r *report.Report, f report.Finding) int {
	if f.Source == "" {
		return 0
	}
	return 1 + slices.IndexFunc(r.Findings, func(g report.Finding) bool { return g.Fingerprint == f.Source })
}
