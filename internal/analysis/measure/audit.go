package measure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/convention"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/threshold"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// The analysis does no I/O, so it does not import net/http for a few status codes.
const (
	firstFailure       = 300
	statusUnauthorized = 401
	statusForbidden    = 403
	statusNotFound     = 404
	statusConflict     = 409
)

// Audit sums up an audit log. It is a witness only for the time and the users that it spans.
type Audit struct {
	// Requests come most frequent first.
	Requests []*Requests
	Span     capture.Span

	byName map[inventory.Key][]*Requests
	// byUser has those of Kubernetes' own components under their binary's name as well.
	byUser map[string][]*Requests
}

// Requests counts one client's requests of one verb for one object.
type Requests struct {
	Client
	Succeeded, Conflicts, Failed int
	// Answered counts the refusals that only say whether an object exists.
	Answered int
	// Repeats counts successful updates that carried the resourceVersion of the one before, which so changed nothing.
	Repeats int
	// Refusal is the message of the last that failed, and MutatedBy the webhook configurations that changed any.
	Refusal   string
	MutatedBy []string

	denied  int
	version string
	moments []int64
	// reads holds the distinct ones. One may repeat only another that has the same selector and comes from the same place.
	reads map[read]bool
}

type read struct{ selector, address string }

// Client tells audit events apart.
type Client struct {
	User, Pod string
	// Manager is the field manager that the user agent gives by default.
	Manager, Verb                          string
	Resource, Subresource, Namespace, Name string
	// Unwatchable marks what only polling can read: metrics, logs, and what lies behind a proxy.
	Unwatchable bool
	// Continued marks the further pages of lists.
	DryRun, Continued bool
}

// NewAudit sums up audit events, which come in order.
func NewAudit(events []capture.Timed[*churnv1.AuditEvent]) *Audit {
	a := &Audit{byName: map[inventory.Key][]*Requests{}, byUser: map[string][]*Requests{}}
	byClient := map[Client]*Requests{}
	for _, e := range events {
		// A watch is logged when it ends, under the time at which it began.
		if e.V.GetVerb() != "watch" {
			a.Span.Add(e.At, e.At)
		}
		o := e.V.GetObject()
		manager, _, _ := strings.Cut(e.V.GetUserAgent(), "/")
		c := Client{
			User: e.V.GetUser(), Pod: e.V.GetPod(), Manager: manager, Verb: e.V.GetVerb(),
			DryRun: e.V.GetDryRun(), Continued: e.V.GetContinued(), Unwatchable: isUnwatchable(o.GetGroup(), e.V.GetSubresource()),
			Resource: o.GetResource(), Subresource: e.V.GetSubresource(), Namespace: o.GetNamespace(), Name: o.GetName(),
		}
		if byClient[c] == nil {
			byClient[c] = &Requests{Client: c}
			a.Requests = append(a.Requests, byClient[c])
		}
		byClient[c].count(e.V)
		byClient[c].moments = append(byClient[c].moments, e.At)
	}
	slices.SortStableFunc(a.Requests, func(x, y *Requests) int { return cmp.Compare(y.Total(), x.Total()) })
	for _, r := range a.Requests {
		key := inventory.Key{Namespace: r.Namespace, Name: r.Name}
		a.byName[key], a.byUser[r.User] = append(a.byName[key], r), append(a.byUser[r.User], r)
		if convention.IsComponent(r.Manager) && r.Manager != r.User {
			a.byUser[r.Manager] = append(a.byUser[r.Manager], r)
		}
	}
	return a
}

func isUnwatchable(group, subresource string) bool {
	isTheObject := slices.Contains([]string{"", "status", "scale"}, subresource)
	return !isTheObject || strings.HasSuffix(group, "metrics.k8s.io")
}

func (r *Requests) count(e *churnv1.AuditEvent) {
	if !r.Writes() {
		if r.reads == nil {
			r.reads = map[read]bool{}
		}
		r.reads[read{e.GetSelector(), e.GetAddress()}] = true
	}
	for _, name := range e.GetMutatedBy() {
		if !slices.Contains(r.MutatedBy, name) {
			r.MutatedBy = append(r.MutatedBy, name)
		}
	}
	switch code := e.GetCode(); {
	case code < firstFailure:
		r.Succeeded++
		if r.version != "" && r.version == e.GetResourceVersion() && r.Writes() {
			r.Repeats++
		}
		r.version = e.GetResourceVersion()
	case code == statusConflict && r.Verb != "create":
		r.Conflicts++
	case code == statusNotFound || code == statusConflict:
		r.Answered++
	default:
		r.Failed++
		if r.Refusal = e.GetMessage(); code == statusUnauthorized || code == statusForbidden {
			r.denied++
		}
	}
}

// Total counts the requests.
func (r *Requests) Total() int { return r.Succeeded + r.Conflicts + r.Failed + r.Answered }

// Writes reports whether the requests may change an object.
func (c Client) Writes() bool {
	return !c.DryRun && (c.Updates() || c.Verb == "create" || c.Verb == "delete" || c.Verb == "deletecollection")
}

// Updates reports whether the requests are updates or patches, dry or not.
func (c Client) Updates() bool { return c.Verb == "update" || c.Verb == "patch" }

// Seconds returns the time that the log spans, and at least one.
func (a *Audit) Seconds() float64 { return max(1, a.Span.Seconds()) }

// Witnesses reports whether the log has a process's requests, for most of the time that it was observed.
func (a *Audit) Witnesses(p *Process) bool {
	return len(a.By(p)) > 0 && a.Span.Overlap(p.Coverage.Span) >= threshold.Most*p.Coverage.Span.Seconds()
}

// WriteRate returns the successful writes a second to a resource that may have changed something.
func (a *Audit) WriteRate(resource string) float64 {
	n := 0
	for _, r := range a.Requests {
		if r.Resource == resource && r.Writes() {
			n += r.Succeeded - r.Repeats
		}
	}
	return float64(n) / a.Seconds()
}

// WritesTo returns the writes to an object.
func (a *Audit) WritesTo(key inventory.Key) (writes []*Requests) {
	for _, r := range a.byName[inventory.Key{Namespace: key.Namespace, Name: key.Name}] {
		if r.Writes() && (r.Resource == key.Kind || inventory.IsResourceOf(r.Resource, key.Kind)) {
			writes = append(writes, r)
		}
	}
	return writes
}

// By returns a process's requests, and those of replicas that cannot be told from it.
func (a *Audit) By(p *Process) []*Requests {
	return slices.DeleteFunc(slices.Clone(a.byUser[cmp.Or(p.Component, p.Pod.User)]), func(r *Requests) bool { return !r.IsBy(p) })
}

// IsBy reports whether the client is that process. Kubernetes' own controllers each have a user of their own.
func (c Client) IsBy(p *Process) bool {
	if p.Component != "" {
		return c.Manager == p.Component
	}
	return c.User != "" && c.User == p.Pod.User && (c.Pod == "" || c.Pod == p.Target.GetPod())
}

// Users returns who wrote an object more than once.
func (a *Audit) Users(key inventory.Key) []string {
	var users []string
	for _, r := range a.WritesTo(key) {
		if r.Total() > 1 {
			users = append(users, r.User)
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}
