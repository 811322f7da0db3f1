package measure

import (
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/code"
)

// Writes are the verbs that can change an object, and Updates those that can fail to.
var (
	Writes  = []code.Verb{code.Post, code.Put, code.Patch, code.Delete}
	Updates = []code.Verb{code.Put, code.Patch}
)

// Outcome accepts some HTTP status codes, as the client's counters spell them. Nil accepts all.
type Outcome func(status string) bool

// Succeeded accepts the status codes of success.
func Succeeded(status string) bool { return strings.HasPrefix(status, "2") }

// Conflicted accepts the status code of a write that lost a race.
func Conflicted(status string) bool { return status == "409" }

// Refused accepts the status codes that no healthy reconcile gets every time. A 404 and a 409 are answers.
func Refused(status string) bool {
	return !Succeeded(status) && !slices.Contains([]string{"101", "304", "404", "409"}, status)
}

// Is accepts one status code.
func Is(wanted string) Outcome { return func(status string) bool { return status == wanted } }

type requestCounter struct {
	verb   code.Verb
	status string
	Series
}

// countRequests reads the client's counters once, since the writer of every loop is checked against them.
func (p *Process) countRequests() {
	const metric = "rest_client_requests_total"
	statuses := p.Meter.Values(metric, "code")
	for _, method := range p.Meter.Values(metric, "method") {
		for _, status := range statuses {
			series := p.Meter.Sum(metric, func(l map[string]string) bool { return l["method"] == method && l["code"] == status })
			p.requests = append(p.requests, requestCounter{code.Verb(strings.ToUpper(method)), status, series})
		}
	}
}

// Requests counts the client's requests of those verbs, or of all, that had an outcome.
func (p *Process) Requests(outcome Outcome, verbs ...code.Verb) Series {
	if len(p.requests) == 0 {
		return nil
	}
	sum := make(Series, len(p.requests[0].Series))
	for _, c := range p.requests {
		picked := (len(verbs) == 0 || slices.Contains(verbs, c.verb)) && (outcome == nil || outcome(c.status))
		for i, r := range c.Series {
			if sum[i].At = r.At; picked {
				sum[i].Value += r.Value
			}
		}
	}
	return sum
}

// StatusCodes returns the status codes of an outcome that the client got, the most frequent first.
func (p *Process) StatusCodes(outcome Outcome) []string {
	var codes []string
	for _, c := range p.requests {
		if outcome(c.status) && c.Increase() > 0 && !slices.Contains(codes, c.status) {
			codes = append(codes, c.status)
		}
	}
	slices.SortStableFunc(codes, func(a, b string) int { return int(p.Requests(Is(b)).Increase() - p.Requests(Is(a)).Increase()) })
	return codes
}

// Traffic is a process's requests a second, from the best witness that counts each.
type Traffic struct {
	// Reads includes Discovery.
	Reads, Discovery Quantity
	// Writes are those that succeeded, and Updates the updates and patches among them. Neither has dry runs.
	Writes, Updates Quantity
	// Moot are the creations of what exists, and the deletions of what does not.
	Moot Quantity
	// Conflicts are updates refused with 409, and Refusals all requests that failed otherwise.
	Conflicts, Refusals Quantity
}

// Traffic counts requests by the metrics, else by the audit log, else by the traces, which show no replies.
func (p *Process) Traffic(audit *Audit) Traffic {
	traced, audited := p.tracedTraffic(), p.auditedTraffic(audit)
	if !p.Requests(nil).Known() {
		if audit.Witnesses(p) {
			return audited
		}
		return traced
	}
	rate := func(outcome Outcome, verbs ...code.Verb) float64 { return p.Requests(outcome, verbs...).Rate() }
	// The counters cannot tell a dry run from a write.
	var dry float64
	for _, r := range audit.By(p) {
		if r.DryRun && r.Updates() && audit.Witnesses(p) {
			dry += float64(r.Succeeded) / audit.Seconds()
		}
	}
	dry = max(dry, p.TracedRate(p.sitesWhere(func(s *Site) bool { return s.DryRun })...))
	counted := func(rate float64, others ...Quantity) Quantity {
		q := Exactly(max(0, rate), Metrics)
		for _, other := range others {
			if other.Min > rate/2 {
				q.Witnesses |= other.Witnesses
			}
		}
		return q
	}
	t := Traffic{
		Reads:     counted(rate(nil, code.Get), traced.Reads, audited.Reads),
		Writes:    counted(rate(Succeeded, Writes...)-dry, traced.Writes, audited.Writes),
		Updates:   counted(rate(Succeeded, Updates...)-dry, traced.Updates, audited.Updates),
		Moot:      counted(rate(Is("409"), code.Post)+rate(Is("404"), code.Delete), audited.Moot),
		Conflicts: counted(rate(Conflicted, Updates...), audited.Conflicts),
		Refusals:  counted(rate(Refused), audited.Refusals),
		Discovery: audited.Discovery,
	}
	if !t.Discovery.Known() {
		t.Discovery = traced.Discovery
	}
	return t
}

func (p *Process) auditedTraffic(audit *Audit) Traffic {
	if !audit.Witnesses(p) {
		return Traffic{}
	}
	var reads, discovery, writes, updates, moot, conflicts, refusals int
	for _, r := range audit.By(p) {
		conflicts, refusals = conflicts+r.Conflicts, refusals+r.Failed
		switch {
		case r.Writes() && r.Updates():
			writes, updates = writes+r.Succeeded, updates+r.Succeeded
		case r.Writes():
			writes, moot = writes+r.Succeeded, moot+r.Answered
		case r.Resource == "":
			reads, discovery = reads+r.Total(), discovery+r.Total()
		case !r.DryRun:
			reads += r.Total()
		}
	}
	rate := func(n int) Quantity { return Exactly(float64(n)/audit.Seconds(), AuditLog) }
	return Traffic{rate(reads), rate(discovery), rate(writes), rate(updates), rate(moot), rate(conflicts), rate(refusals)}
}

func (p *Process) tracedTraffic() Traffic {
	// A trace shows no request of a client that is older than HTTP/2's goroutine for each.
	seenOtherwise := p.sitesWhere(func(s *Site) bool { return s.Snapshots > 1 && !s.External })
	if len(p.Traces) == 0 || len(seenOtherwise) > 0 && p.TracedRate(p.Sites...) == 0 {
		return Traffic{}
	}
	var discovery float64
	for _, t := range p.Traces {
		for _, call := range t.V.GetCalls() {
			if p.code.Discovers(t.V.IDs[call.GetStack()]) {
				discovery += 1 / p.TracedSeconds()
			}
		}
	}
	reads := p.TracedRate(p.sitesWhere(func(s *Site) bool { return s.Verb == code.Get || s.Verb == code.Unknown && !s.External })...)
	writes := p.TracedRate(p.sitesWhere(func(s *Site) bool { return s.Writes() && s.Verb != code.Unknown })...)
	return Traffic{
		Reads: Exactly(reads+discovery, Trace), Discovery: Exactly(discovery, Trace),
		Writes: Exactly(writes, Trace), Updates: Exactly(p.TracedRate(p.UpdateSites()...), Trace),
	}
}
