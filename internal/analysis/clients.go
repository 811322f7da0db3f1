package analysis

import (
	"cmp"
	"maps"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/measure"
	"github.com/churnctl/churnctl/internal/analysis/summary"
	"github.com/churnctl/churnctl/internal/report"
)

// maxClients bounds the ranking of clients.
const maxClients = 20

// clientName is a user of the audit log, a field manager, or both.
type clientName struct{ user, manager string }

// clients ranks who loads the API server, by the audit log's requests and the watch's changes.
func (a *analysis) clients() []report.Client {
	byName := map[clientName]*report.Client{}
	client := func(name clientName) *report.Client {
		if byName[name] == nil {
			byName[name] = &report.Client{User: name.user, Manager: name.manager}
		}
		return byName[name]
	}
	for _, r := range a.Audit.Requests {
		c, rate := client(clientName{r.User, r.Manager}), float64(r.Total())/a.Audit.Seconds()
		if c.RequestsPerSecond += rate; r.Writes() {
			c.WritesPerSecond += rate
		}
		if pod, ok := a.objects.PodOf(r.User, r.Pod); ok && c.Pod == "" {
			c.Namespace, c.Pod = pod.Namespace, pod.Name
		}
	}
	seconds := max(1, a.History.Window.Seconds())
	for _, o := range a.History.Objects {
		for _, shape := range slices.SortedFunc(maps.Keys(o.Writes), summary.Shape.Compare) {
			if name := a.writerOf(o, shape.Writer); name != (clientName{}) && o.Timed {
				c, rate := client(name), o.Scale()*float64(o.Writes[shape].Count)/seconds
				c.ChangesPerSecond, c.BytesPerSecond = c.ChangesPerSecond+rate, c.BytesPerSecond+rate*float64(o.Bytes)
			}
		}
	}
	var all []report.Client
	for _, c := range byName {
		a.nameWritersPod(c)
		all = append(all, *c)
	}
	load := func(c report.Client) float64 { return max(c.RequestsPerSecond, c.ChangesPerSecond) }
	slices.SortFunc(all, func(x, y report.Client) int {
		return cmp.Or(cmp.Compare(load(y), load(x)), cmp.Compare(x.User, y.User), cmp.Compare(x.Manager, y.Manager))
	})
	return all[:min(len(all), maxClients)]
}

// writerOf returns the audit log's client behind a manager's changes of an object, or else the manager alone.
func (a *analysis) writerOf(o *changes.Object, manager string) clientName {
	writes := a.Audit.WritesTo(o.Key)
	byOthers := func(r *measure.Requests) bool { return r.User != writes[0].User }
	if i := slices.IndexFunc(writes, func(r *measure.Requests) bool { return r.Manager == manager }); i >= 0 {
		return clientName{writes[i].User, manager}
	} else if len(writes) > 0 && !slices.ContainsFunc(writes, byOthers) && manager == "" {
		return clientName{writes[0].User, writes[0].Manager}
	}
	return clientName{manager: manager}
}

// nameWritersPod names a manager's pod, if the flows that it writes are all matched to one.
func (a *analysis) nameWritersPod(c *report.Client) {
	var found *measure.Process
	for _, n := range a.Loops() {
		if w := n.Writer; w != nil && w.Named() && w.Manager == c.Manager {
			if found != nil && found != w.Process {
				return
			}
			found = w.Process
		}
	}
	if found != nil && c.User == "" {
		c.Namespace, c.Pod = found.Target.GetNamespace(), found.Target.GetPod()
	}
}
