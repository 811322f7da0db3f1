package measure

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/threshold"
	"github.com/churnctl/churnctl/internal/extract/metrics"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// The API server's own metrics.
const (
	servedRequests = "apiserver_request_total"
	servedBytes    = "apiserver_response_sizes_sum"
	openRequests   = "apiserver_longrunning_requests"
	dispatched     = "apiserver_flowcontrol_dispatched_requests_total"
	rejected       = "apiserver_flowcontrol_rejected_requests_total"
)

// IsAPIServer reports whether the metrics are kube-apiserver's. An aggregated API server counts
// requests too, but serves none of the core kinds.
func (m Meter) IsAPIServer() bool {
	return len(m.Values(metrics.CaughtRequests, "user")) > 0 || slices.ContainsFunc(m.Values(servedRequests, "resource"), func(resource string) bool {
		return resource == "configmaps" || resource == "namespaces"
	})
}

// Denials counts the requests that the API server refused for want of a right.
func (m Meter) Denials() Series { return m.Sum(metrics.Authorizations, metrics.IsDenial) }

// Served is what the API server's metrics show of all clients' requests of one verb for one resource.
type Served struct {
	// Verb is spelled as in an audit log, and "update" stands for patches too.
	Verb, Resource                      string
	Requests, Conflicts, Refused, Bytes Series
	// Open follows how many of the watches are open.
	Open Series
	// Caught counts, by user, the requests that were caught by sampling those that run.
	Caught map[string]int
}

// Sender returns the user who sent most of the requests that were caught, if there is one, and how many were caught in all.
func (s Served) Sender() (user string, caught int) {
	for _, n := range s.Caught {
		caught += n
	}
	for user, n := range s.Caught {
		if user != "" && n >= threshold.Catches && float64(n) >= threshold.Mostly*float64(caught) {
			return user, caught
		}
	}
	return "", caught
}

type request struct{ verb, resource string }

var auditVerbs = map[string]string{"put": "update", "patch": "update", "apply": "update", "post": "create"}

// requestOf returns what a series counts, unless that is nothing which the API server stores.
func requestOf(labels map[string]string) (request, bool) {
	verb := strings.ToLower(labels["verb"])
	isStored := labels["resource"] != "" && labels["dry_run"] == "" && !isUnwatchable(labels["group"], labels["subresource"])
	return request{cmp.Or(auditVerbs[verb], verb), labels["resource"]}, isStored
}

// Served returns one entry for each sort of request that was served or caught during the scrapes, the most frequent first.
func (m Meter) Served() (all []Served) {
	parts := m.byRequest()
	for _, r := range slices.SortedFunc(maps.Keys(parts), func(a, b request) int {
		return cmp.Or(cmp.Compare(a.resource, b.resource), cmp.Compare(a.verb, b.verb))
	}) {
		own := parts[r]
		with := func(outcome Outcome) Series {
			return own.Sum(servedRequests, func(l map[string]string) bool { return outcome(l["code"]) })
		}
		s := Served{
			Verb: r.verb, Resource: r.resource, Requests: own.Sum(servedRequests, nil), Conflicts: with(Conflicted),
			Refused: with(isFault), Bytes: own.Sum(servedBytes, nil), Open: own.Sum(openRequests, nil), Caught: own.caught(),
		}
		if s.Requests.Increase() > 0 || len(s.Caught) > 0 {
			all = append(all, s)
		}
	}
	slices.SortStableFunc(all, func(x, y Served) int { return cmp.Compare(y.Requests.Rate(), x.Requests.Rate()) })
	return all
}

// isFault accepts the refusals that lie with the request. The API server writes 0 for a watch, and sheds load with 429.
func isFault(status string) bool {
	return Refused(status) && !slices.Contains([]string{"", "0", "429"}, status)
}

// byRequest divides the scrapes in one pass, since the API server has thousands of series.
func (m Meter) byRequest() map[request]Meter {
	parts := map[request]Meter{}
	for _, scrape := range m {
		for _, s := range scrape.V.GetSeries() {
			r, isStored := requestOf(s.GetLabels())
			if !isStored {
				continue
			}
			if n := len(parts[r]); n == 0 || parts[r][n-1].At != scrape.At {
				parts[r] = append(parts[r], scrape)
				parts[r][n].V = &churnv1.Metrics{}
			}
			own := parts[r][len(parts[r])-1].V
			own.Series = append(own.Series, s)
		}
	}
	return parts
}

func (m Meter) caught() map[string]int {
	byUser := map[string]int{}
	for _, scrape := range m {
		for _, s := range scrape.V.GetSeries() {
			if s.GetName() == metrics.CaughtRequests {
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
