package cause

import (
	"fmt"

	"github.com/churnctl/churnctl/internal/analysis/account"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/measure"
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

// describeSender fills in what the samples of the API server's running requests show, and returns the client's name, or nothing.
func (f *Finding) describeSender() string {
	served := f.Symptom.Served
	user, caught := served.Sender()
	if f.Identity = served.Resource; user != "" {
		f.evidence("it sent %d of the %d such requests that were caught while the API server ran them", served.Caught[user], caught)
	}
	return user
}

// describeWastedRequests words a symptom of a client's wasted requests, of which only the API server tells.
func (f *Finding) describeWastedRequests() {
	s, requests := f.Symptom, ""
	if s.Habit != nil {
		who := f.describeHabit()
		requests = fmt.Sprintf("%.0f%% of the %s requests that %s sends%s", 100*s.Share, s.Habit.Verb, who, objectsPhrase(" for ", f.Objects))
	} else {
		requests = fmt.Sprintf("%s sends most of the %s requests for %s, and %.0f%% of those", f.describeSender(), s.Served.Verb, s.Served.Resource, 100*s.Share)
	}
	outcome := map[account.Kind]string{
		account.Conflicting: "are refused with 409", account.Failing: "are refused", account.Rewriting: "change nothing",
	}[s.Kind]
	f.Summary = fmt.Sprintf("%s %s, %s a second%s", requests, outcome, prose.Rate(s.Rate), because(s.Error))
	f.Fix = cureFor(s.Error)
}

// nameClientsPod names the pod of a client that has no account, if its token or the objects at hand tell.
func (f *Finding) nameClientsPod() {
	var client measure.Client
	if client.User, _ = f.Symptom.Served.Sender(); f.Symptom.Habit != nil {
		client = f.Symptom.Habit.Client
	}
	if client.User == "" || f.Process != nil {
		return
	}
	if pod, ok := f.books.Inventory.PodOf(client.User, client.Pod); ok {
		f.Namespace, f.Pod = pod.Namespace, pod.Name
	}
}
