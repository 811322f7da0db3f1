package account

import (
	"fmt"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/graph"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/match"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/prose"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
)

// servedSymptoms goes by the API server's metrics, which count the requests that change nothing, and so are in no watch.
// They add up all clients, each of which may ask only now and then. So the requests must be heavy lists, or be caught
// coming from one user. Others are Unclaimed.
func (b *Books) servedSymptoms() (found []*Symptom) {
	for _, served := range b.served {
		isAudited := slices.ContainsFunc(b.Habits, func(h *measure.Habit) bool { return isHabitOf(served, h) })
		if isAudited || convention.IsBookkeeping(served.Resource) || !persists(served.Requests) {
			continue
		}
		s := b.wasteIn(served)
		if s == nil {
			continue
		}
		s.Served, s.Witnesses = served, measure.Metrics
		if b.findSender(s) {
			found = append(found, s)
		}
	}
	// Requests that lack a right are counted only as one sum. Their client's log is the only thing that names it.
	if denials := b.APIServer.Denials(); denials.Rate() >= threshold.RequestRate && persists(denials) {
		b.Unclaimed = append(b.Unclaimed, fmt.Sprintf("The API server refuses %s requests a second for want of a right", prose.Rate(denials.Rate())))
	}
	return found
}

func isHabitOf(s measure.Served, h *measure.Habit) bool {
	return h.Resource == s.Resource && (h.Verb == s.Verb || h.Updates() && s.Verb == "update")
}

func (b *Books) servedFor(h *measure.Habit) measure.Served {
	if i := slices.IndexFunc(b.served, func(s measure.Served) bool { return isHabitOf(s, h) }); i >= 0 {
		return b.served[i]
	}
	return measure.Served{}
}

func persists(counter measure.Series) bool {
	return counter.Seconds() >= threshold.Persisting && len(counter) > 2 && counter.Steady()
}

// wasteIn returns the symptom that some requests are, if they all come from one client.
func (b *Books) wasteIn(s measure.Served) *Symptom {
	rate, refused, conflicts := s.Requests.Rate(), s.Refused.Rate(), s.Conflicts.Rate()
	if s.Verb == "watch" {
		// By Little's law, a watch lives for as long as it takes to replace all that are open.
		if rate >= threshold.ListRate && s.Open.Known() && s.Open.Mean()/rate < threshold.ShortWatch {
			return &Symptom{Kind: Listing, Rate: rate}
		}
		return nil
	}
	if !b.Coverage.Covers(s.Resource, "") {
		return nil
	}
	objects, changes := b.objectsOf(s.Resource), b.ChangeRate(s.Resource)
	// Load is spread over many objects, and a fault comes back to the same ones.
	comesBack := objects > 0 && objects/rate <= threshold.TightPeriod
	const pageSize = 500 // of client-go's pager and of kubectl
	mayBePages := s.Requests.Increase() < threshold.Repeats*objects/pageSize
	switch needless := rate - refused - conflicts - changes; {
	case s.Verb == "list" && rate >= max(threshold.ListRate, threshold.ReadsPerChange*changes) && !mayBePages:
		return &Symptom{Kind: Listing, Rate: rate}
	case !comesBack:
	case s.Verb == "get" && rate >= max(threshold.GetRate, threshold.ReadsPerChange*b.allChangeRate()):
		return &Symptom{Kind: Listing, Rate: rate}
	case s.Verb != "update":
	case refused >= max(threshold.RequestRate, threshold.NearlyAll*rate):
		return &Symptom{Kind: Failing, Rate: refused, Share: refused / rate}
	case conflicts >= max(threshold.RequestRate, threshold.Mostly*rate):
		return &Symptom{Kind: Conflicting, Rate: conflicts, Share: conflicts / rate}
	case needless >= max(threshold.RequestRate, threshold.UpdatesPerChange*b.allChangeRate()):
		return &Symptom{Kind: Rewriting, Rate: needless, Share: needless / rate}
	}
	return nil
}

// objectsOf returns how many objects a resource has, or zero if they were not counted.
func (b *Books) objectsOf(resource string) (objects float64) {
	for kind, n := range b.Coverage.Census {
		if inventory.IsResourceOf(resource, kind) {
			objects = max(objects, float64(n))
		}
	}
	return objects
}

// allChangeRate returns the changes a second that may give any client something to do.
func (b *Books) allChangeRate() float64 {
	return b.rateOfChanges(func(n *graph.Node) bool { return !n.Members[0].IsBookkeeping() })
}

// findSender links a symptom to its process if it can, and reports whether the symptom is worth a finding of its own.
func (b *Books) findSender(s *Symptom) bool {
	user, _ := s.Served.Sender()
	isCaught := func(a *Account) bool { return user != "" && a.Pod.User == user }
	sent := func(a *Account) measure.Quantity {
		return map[Kind]measure.Quantity{
			Listing: a.Traffic.Reads, Failing: a.Traffic.Refusals, Conflicting: a.Traffic.Conflicts, Rewriting: a.Traffic.Updates,
		}[s.Kind]
	}
	senders := slices.DeleteFunc(slices.Clone(b.Accounts), func(a *Account) bool {
		if user != "" && a.Pod.User != "" {
			return !isCaught(a) || sent(a).Max() < threshold.Few*s.Rate
		}
		return a.Component == convention.APIServer || sent(a).Min < threshold.Mostly*s.Rate
	})
	// A process's own account knows more of its writes, and of the reads that its reconciles make.
	isJudged := func(a *Account) bool {
		isWork := sent(a).Known() && a.Rate() > 0 && (s.Kind != Listing || s.Served.Verb == "get")
		return isWork || slices.ContainsFunc(b.Symptoms, func(other *Symptom) bool { return other.Account == a })
	}
	isHeavy := s.Served.Verb == "list" && s.Served.Bytes.Rate() >= threshold.ListBytes
	switch {
	case slices.ContainsFunc(senders, isJudged):
		return false
	case user == "" && !isHeavy:
		// Any cluster has a few clients that list now and then.
		if s.Served.Verb != "list" || s.Rate >= threshold.RequestRate {
			b.Unclaimed = append(b.Unclaimed, fmt.Sprintf("The API server gets %s %s requests a second for %s that no change accounts for",
				prose.Rate(s.Rate), s.Served.Verb, s.Served.Resource))
		}
		return false
	case s.Kind == Listing && len(senders) == 1 && (isCaught(senders[0]) || match.InStep(sent(senders[0]).Min, s.Rate)):
		s.Account = senders[0]
	case b.Narrowed && !slices.ContainsFunc(senders, isCaught):
		return false
	}
	return true
}
