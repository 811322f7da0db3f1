package analysis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/report"
)

// answerSubjects says what became of each object that the user named, unless a finding does.
// Where that is all there is to say, it is the summary.
func (a *analysis) answerSubjects(r *report.Report) {
	var answers []string
	for _, subject := range a.capture.Subjects {
		i := slices.IndexFunc(a.History.Objects, func(o *changes.Object) bool { return subject.Covers(o.Key) && o.Count > 0 })
		if i < 0 {
			standsForIt := func(o *changes.Object) bool {
				like := o.Key
				like.Name = subject.Name
				return o.Others.Objects > 0 && subject.Covers(like)
			}
			if slices.ContainsFunc(a.History.Objects, standsForIt) {
				answers = append(answers, subject.String()+" is not in the sample of its kind, so it may have changed unseen.")
			} else if len(a.Accounts) == 0 { // A workload that was named for its pods is not expected to change.
				answers = append(answers, subject.String()+" was not seen to change. To wait until it does, pass `--wait`.")
			}
			continue
		}
		o := a.History.Objects[i]
		reported := slices.ContainsFunc(a.findings, func(f *cause.Finding) bool { return f.Lists(o.Key) })
		if !reported && (len(a.Accounts) == 0 || o.Count >= threshold.Repeats) {
			answers = append(answers, a.describeChanges(o))
		}
	}
	if len(answers) > 0 && len(a.Accounts)+len(a.findings) == 0 {
		r.Summary = strings.Join(answers, " ")
	} else {
		r.Remarks = append(answers, r.Remarks...)
	}
}

// describeChanges says who changed an object, in which fields, and what the graph makes of it.
func (a *analysis) describeChanges(o *changes.Object) string {
	changed := cause.Changed(o, a.Audit)
	text := o.String() + " changed once"
	if o.Count > 1 {
		text = fmt.Sprintf("%s changed %d times", o.Key, o.Count)
	}
	if len(changed.Fields) > 0 {
		text += ", in " + prose.List(changed.Fields)
	}
	if len(changed.Writers) > 0 {
		text += ", written by " + prose.List(changed.Writers)
	}
	i := slices.IndexFunc(a.Nodes, func(n *graph.Node) bool { return n.Changes([]inventory.Key{o.Key}) })
	if i < 0 {
		return text + "."
	}
	switch n := a.Nodes[i]; {
	case n.Source != nil:
		return text + ". That follows from a loop: " + n.Source.Describe() + "."
	case n.Class == graph.Doubtful:
		return text + ". It may be a loop, but " + n.Why + "."
	case n.Class == graph.Noise:
		return text + ". That is a heartbeat, which does not keep itself going."
	case n.Streams[0].Fed == changes.FullyFed:
		return text + ". That answers changes of a spec, or of related objects."
	case o.Count < threshold.Repeats:
		return text + ". That is too seldom to show a pattern."
	case n.BringsContent() && n.Writer == nil:
		return text + ". Each change brings new content, and only the writer's process can tell whether that is a loop."
	}
	return text + "."
}
