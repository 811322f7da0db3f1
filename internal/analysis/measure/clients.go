package measure

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/extract/metrics"
)

// Habit is one client's requests of one verb for one resource, over all its objects.
type Habit struct {
	// Client has no namespace or name.
	Client
	// Objects holds the requests for each, the most frequent first.
	Objects                                                []*Requests
	Total, Succeeded, Conflicts, Failed, Answered, Repeats int

	denied int
	span   capture.Span
	// moments are the times of the requests, in order.
	moments []int64
}

func (h *Habit) add(r *Requests) {
	h.Objects, h.Total = append(h.Objects, r), h.Total+r.Total()
	h.Succeeded, h.Conflicts = h.Succeeded+r.Succeeded, h.Conflicts+r.Conflicts
	h.Failed, h.Answered, h.Repeats = h.Failed+r.Failed, h.Answered+r.Answered, h.Repeats+r.Repeats
	h.denied, h.moments = h.denied+r.denied, append(h.moments, r.moments...)
}

// Habits sums up the log by client, verb and resource. The most frequent come first.
func (a *Audit) Habits() (habits []*Habit) {
	byClient := map[Client]*Habit{}
	for _, r := range a.Requests {
		c := r.Client
		if c.Namespace, c.Name = "", ""; byClient[c] == nil {
			byClient[c] = &Habit{Client: c}
			habits = append(habits, byClient[c])
		}
		byClient[c].add(r)
	}
	for _, h := range habits {
		slices.Sort(h.moments)
		h.span.Add(h.moments[0], h.moments[len(h.moments)-1])
	}
	slices.SortStableFunc(habits, func(x, y *Habit) int { return cmp.Compare(y.Total, x.Total) })
	return habits
}

// Refusal returns the message of the commonest object's last refusal, or nothing.
func (h *Habit) Refusal() string {
	if i := slices.IndexFunc(h.Objects, func(r *Requests) bool { return r.Refusal != "" }); i >= 0 {
		return h.Objects[i].Refusal
	}
	return ""
}

// Span returns the time from the first request to the last.
func (h *Habit) Span() capture.Span { return h.span }

// Rate returns so many of its requests as a rate, over the time that they lasted.
func (h *Habit) Rate(requests int) float64 { return float64(requests) / max(1, h.span.Seconds()) }

// Period returns the mean seconds between two requests for one object, or two equal reads.
// It is infinite if none comes again.
func (h *Habit) Period() float64 {
	distinct := 0
	for _, r := range h.Objects {
		distinct += max(1, len(r.reads))
	}
	return max(1, h.span.Seconds()) * float64(distinct) / float64(h.Total-distinct)
}

// IsDenied reports whether nearly all the requests are refused for who sends them.
func (h *Habit) IsDenied() bool { return float64(h.denied) >= threshold.NearlyAll*float64(h.Total) }

// Persists reports whether the requests go on for longer than a burst does, and do not thin out as they would with backoff.
func (h *Habit) Persists() bool {
	lastThird := h.span.End - (h.span.End-h.span.Start)/3
	earlier, _ := slices.BinarySearch(h.moments, lastThird)
	isSteady := float64(3*(len(h.moments)-earlier)) >= threshold.Steady*float64(len(h.moments))
	return h.span.Seconds() >= threshold.Persisting && isSteady
}

// The API server's own metrics.
const (
	servedRequests = "apiserver_request_total"
	servedBytes    = "apiserver_response_sizes_sum"
	dispatched     = "apiserver_flowcontrol_dispatched_requests_total"
	rejected       = "apiserver_flowcontrol_rejected_requests_total"
)

// IsAPIServer reports whether the metrics are kube-apiserver's. An aggregated API server counts
// requests too, but serves none of the core kinds.
func (m Meter) IsAPIServer() bool {
	return len(m.Values(metrics.CaughtLists, "user")) > 0 || slices.ContainsFunc(m.Values(servedRequests, "resource"), func(resource string) bool {
		return resource == "configmaps" || resource == "namespaces"
	})
}

// Lists is what the API server's metrics show of all clients' lists of one resource.
type Lists struct {
	Resource        string
	Requests, Bytes Series
	// Caught counts, by user, the lists that were caught by sampling the running requests.
	Caught map[string]int
}

// Reader returns the user who sent most of the lists that were caught, if there is one, and how many were caught in all.
func (l Lists) Reader() (user string, caught int) {
	for _, n := range l.Caught {
		caught += n
	}
	for user, n := range l.Caught {
		if n >= threshold.Catches && float64(n) >= threshold.Mostly*float64(caught) {
			return user, caught
		}
	}
	return "", caught
}

// Lists returns one entry for each resource that was listed during the scrapes.
func (m Meter) Lists() (all []Lists) {
	for _, resource := range m.Values(servedRequests, "resource") {
		pick := func(l map[string]string) bool { return l["resource"] == resource && l["verb"] == "LIST" }
		if l := (Lists{resource, m.Sum(servedRequests, pick), m.Sum(servedBytes, pick), m.caught(resource)}); l.Requests.Increase() > 0 {
			all = append(all, l)
		}
	}
	return all
}

func (m Meter) caught(resource string) map[string]int {
	byUser := map[string]int{}
	for _, scrape := range m {
		for _, s := range scrape.V.GetSeries() {
			if s.GetName() == metrics.CaughtLists && s.GetLabels()["resource"] == resource {
				byUser[s.GetLabels()["user"]] += int(s.GetValue())
			}
		}
	}
	return byUser
}

// FlowSchema is one of the classes into which priority and fairness sorts the clients. Rates are a second.
type FlowSchema struct {
	Name                 string
	Dispatched, Rejected float64
}

// FlowSchemas returns those that had requests, the busiest first.
func (m Meter) FlowSchemas() (all []FlowSchema) {
	for _, name := range m.Values(dispatched, "flow_schema") {
		pick := Where("flow_schema", name)
		if s := (FlowSchema{name, m.Sum(dispatched, pick).Rate(), m.Sum(rejected, pick).Rate()}); s.Dispatched > 0 {
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(x, y FlowSchema) int { return cmp.Compare(y.Dispatched, x.Dispatched) })
	return all
}
