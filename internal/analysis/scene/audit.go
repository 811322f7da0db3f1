package scene

import (
	"cmp"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/churn"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/analysis/process"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Audit sums up an audit log's writes.
type Audit struct {
	// Writes come most frequent first.
	Writes  []*Writes
	Seconds float64
	byName  map[inventory.Key][]*Writes
}

// Writes counts one client's requests of one verb to one object.
type Writes struct {
	Client
	Succeeded, Conflicts, Failed int
	// Repeats counts successful updates that carried the resourceVersion of the one before: that one changed nothing.
	Repeats int
	version string
}

// Client tells audit events apart.
type Client struct {
	User, Pod string
	// Manager is the field manager that the user agent gives by default.
	Manager, Verb                          string
	Resource, Subresource, Namespace, Name string
}

func readAudit(events []capture.Timed[*churnv1.AuditEvent]) *Audit {
	a := &Audit{byName: map[inventory.Key][]*Writes{}}
	byClient := map[Client]*Writes{}
	for _, e := range events {
		if !slices.Contains([]string{"create", "update", "patch", "delete"}, e.V.GetVerb()) {
			continue
		}
		o := e.V.GetObject()
		manager, _, _ := strings.Cut(e.V.GetUserAgent(), "/")
		c := Client{e.V.GetUser(), e.V.GetPod(), manager, e.V.GetVerb(), o.GetResource(), e.V.GetSubresource(), o.GetNamespace(), o.GetName()}
		if byClient[c] == nil {
			byClient[c] = &Writes{Client: c}
			key := inventory.Key{Namespace: c.Namespace, Name: c.Name}
			a.Writes, a.byName[key] = append(a.Writes, byClient[c]), append(a.byName[key], byClient[c])
		}
		byClient[c].count(e.V)
	}
	// A watch is logged when it ends, under the time at which it began.
	if first := slices.IndexFunc(events, func(e capture.Timed[*churnv1.AuditEvent]) bool { return e.V.GetVerb() != "watch" }); first >= 0 {
		a.Seconds = max(1, float64(events[len(events)-1].At-events[first].At)/1e9)
	}
	slices.SortStableFunc(a.Writes, func(x, y *Writes) int { return cmp.Compare(y.Total(), x.Total()) })
	return a
}

func (w *Writes) count(e *churnv1.AuditEvent) {
	switch code := e.GetCode(); {
	case code < 300:
		w.Succeeded++
		if w.version != "" && w.version == e.GetResourceVersion() {
			w.Repeats++
		}
		w.version = e.GetResourceVersion()
	case code == 409 && w.Verb != "create":
		w.Conflicts++
	case code != 404 || w.Verb != "delete":
		w.Failed++
	}
}

// Total counts the requests.
func (w *Writes) Total() int { return w.Succeeded + w.Conflicts + w.Failed }

// Known reports whether there is an audit log.
func (a *Audit) Known() bool { return a.Seconds > 0 }

// WriteRate returns the successful writes a second to a resource that may have changed something.
func (a *Audit) WriteRate(resource string) float64 {
	n := 0
	for _, w := range a.Writes {
		if w.Resource == resource {
			n += w.Succeeded - w.Repeats
		}
	}
	return float64(n) / a.Seconds
}

// To returns the writes to an object.
func (a *Audit) To(o *churn.Object) []*Writes {
	return slices.DeleteFunc(slices.Clone(a.byName[inventory.Key{Namespace: o.Namespace, Name: o.Name}]), func(w *Writes) bool {
		return w.Resource != o.Ref.GetResource() && !inventory.IsResourceOf(w.Resource, o.Kind)
	})
}

// By returns a process's writes.
func (a *Audit) By(p *process.Process) []*Writes {
	return slices.DeleteFunc(slices.Clone(a.Writes), func(w *Writes) bool { return !w.IsBy(p) })
}

// IsBy reports whether the client is that process, or a replica that cannot be told from it.
func (c Client) IsBy(p *process.Process) bool {
	return c.User == p.Pod.User && (c.Pod == "" || c.Pod == p.Target.GetPod())
}

// Users returns who wrote an object more than once.
func (a *Audit) Users(o *churn.Object) []string {
	var users []string
	for _, w := range a.To(o) {
		if w.Total() > 1 {
			users = append(users, w.User)
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}
