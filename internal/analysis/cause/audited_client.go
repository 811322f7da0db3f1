package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/report"
)

// describeHabit fills in what the audit log shows of a client's requests, and returns the client's name.
func (f *Finding) describeHabit() string {
	h := f.Symptom.Habit
	for _, r := range h.Objects {
		if isRare(r.Total(), h.Objects[0].Total()) {
			break
		}
		if len(f.Objects) == maxObjects {
			f.MoreObjects++
			continue
		}
		o := objectOf(inventory.Key{Kind: f.kindOfResource(r.Resource), Namespace: r.Namespace, Name: r.Name})
		if o.Users = []string{h.User}; h.Writes() && h.Manager != "" {
			o.Writers = []string{h.Manager}
		}
		f.Objects = append(f.Objects, o)
	}
	f.Identity, f.Window = h.User+" "+h.Resource, report.Between(h.Span().Start, h.Span().End)
	f.evidence("the audit log has %d %s requests in %.0f s, with the user agent `%s`", h.Total, h.Verb, h.Span().Seconds(), h.Manager)
	return h.User
}

// describeWastedRequests words a symptom of a client's wasted requests, of which only the audit log tells.
func (f *Finding) describeWastedRequests() {
	s, who := f.Symptom, f.describeHabit()
	requests := fmt.Sprintf("%.0f%% of the %s requests that %s sends%s", 100*s.Share, s.Habit.Verb, who, objectsPhrase(" for ", f.Objects))
	outcome := map[account.Kind]string{
		account.Conflicting: "are refused with 409", account.Failing: "are refused", account.Rewriting: "change nothing",
	}[s.Kind]
	f.Summary = fmt.Sprintf("%s %s, %s a second%s", requests, outcome, prose.Rate(s.Rate), because(s.Error))
	f.Fix = cureFor(s.Error)
}

// nameHabitsPod names the pod of a client that was not captured, if its token or the objects at hand tell.
func (f *Finding) nameHabitsPod() {
	if h := f.Symptom.Habit; h != nil && f.Process == nil {
		if pod, ok := f.books.Inventory.PodOf(h.User, h.Pod); ok {
			f.Namespace, f.Pod = pod.Namespace, pod.Name
		}
	}
}
