package cause

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/report"
)

var listStorm = label{
	Cause: report.Cause{
		Name:  "list-storm",
		Title: "list storm",
		Explanation: "A client asks the API server for the same objects again and again, where it could watch them. " +
			"The API server reads and encodes every one of them each time, and no watch shows why it is busy.",
		Signature:  "One client lists or gets a resource all the time, and far more often than it changes, or keeps opening watches that end at once.",
		LookAlike:  "The pages of one long list, and the reads that come with real changes.",
		Fix:        "List once and then watch, as an informer does. Until then, poll less often, and narrow the list by a namespace or a selector.",
		Mitigation: "Stop the client, or give it a FlowSchema with a low priority level. Whatever it serves then goes stale.",
	},
	fits: only(account.Listing),
	describe: func(f *Finding) {
		s := f.Symptom
		who, verb, resource := "", s.Served.Verb, s.Served.Resource
		if s.Habit != nil {
			who, verb, resource = f.describeHabit(), s.Habit.Verb, s.Habit.Resource
		} else if who = f.describeSender(); who == "" && f.Process != nil {
			who = "The operator"
			f.evidence("it sends %s read requests a second, and no reconcile or change asks for them", prose.Rate(f.account.Traffic.Reads.Min))
		} else if who == "" {
			f.evidence("the API server's metrics do not name the client, but its audit log does")
		}
		f.Identity = resource
		if site := f.setReadingLine(); site != nil {
			verb, resource = cmp.Or(verb, site.Read), cmp.Or(resource, site.Resource)
		}
		reads := cmp.Or(verb, "read") + "s " + cmp.Or(resource, "objects from the API server")
		if verb == "watch" {
			reads, f.Fix = "opens a watch on "+cmp.Or(resource, "the API server"), reopenFix
		} else if resource != "" {
			f.evidence("%s change %s times a second", resource, prose.Rate(f.books.ChangeRate(resource)))
		}
		f.Summary = fmt.Sprintf("%s %s %s times a second.", cmp.Or(who, "Some client"), reads, prose.Rate(s.Rate))
		if f.account != nil && f.account.Busiest().Failures.Rate >= threshold.Most*s.Rate {
			f.evidence("it logs an error about as often%s", strings.TrimSuffix(because(f.account.Busiest().Failures.Text), "."))
		}
		if bytes := s.Served.Bytes.Rate(); bytes > 0 && verb != "watch" {
			f.evidence("the API server sends %.3g MB a second for these requests", bytes/1e6)
		}
		f.noteFlowSchemas()
	},
}

// setReadingLine ends the root-cause path at the read, and returns its site if the process shows one.
func (f *Finding) setReadingLine() *measure.Site {
	p, parts := f.Process, f.Symptom.Parts
	if p == nil {
		return nil
	}
	line := match.ByElimination(p, slices.DeleteFunc(slices.Clone(p.Sites), func(site *measure.Site) bool {
		elsewhere := len(parts) > 0 && site.Part != parts[0]
		return site.Verb != code.Get || elsewhere || site.Resource != "" && f.Identity != "" && site.Resource != f.Identity
	}))
	f.setLine(line)
	return line.Site
}

const reopenFix = "Find why the watch ends at once: after 410 Gone it must list again, and after any other error it must wait before it retries. " +
	"An informer does both."

// noteFlowSchemas says in which class of priority and fairness the requests fall, and which class is refused.
func (f *Finding) noteFlowSchemas() {
	for i, schema := range f.books.APIServer.FlowSchemas() {
		if i == 0 && f.Symptom.Habit == nil {
			f.evidence("most requests fall under the FlowSchema %s, %s a second", schema.Name, prose.Rate(schema.Dispatched))
		}
		if schema.Rejected > 0 {
			f.evidence("the API server refuses %s requests a second of the FlowSchema %s", prose.Rate(schema.Rejected), schema.Name)
		}
	}
}
