package analysis

import (
	"cmp"
	"slices"

	"github.com/churnctl/churnctl/internal/analysis/cause"
	"github.com/churnctl/churnctl/internal/analysis/changes"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/report"
)

const (
	// maxChurn bounds the list of objects that change most.
	maxChurn = 20
	// fewestChanges is more than an object has when it is made and gets its status.
	fewestChanges = 3
)

// churn lists the objects that changed most, those in a finding first.
func (a *analysis) churn() []report.Churn {
	objects := slices.DeleteFunc(slices.Clone(a.History.Objects), func(o *changes.Object) bool {
		return o.Count < fewestChanges || o.IsBookkeeping()
	})
	accused := map[inventory.Key]int{}
	for _, f := range a.findings {
		for _, o := range f.Objects {
			accused[cause.KeyOf(o)] = 1
		}
	}
	slices.SortStableFunc(objects, func(x, y *changes.Object) int {
		return cmp.Or(cmp.Compare(accused[y.Key], accused[x.Key]), cmp.Compare(y.Count, x.Count))
	})
	var all []report.Churn
	for _, o := range objects[:min(len(objects), maxChurn)] {
		out := report.Churn{Object: cause.Changed(o, a.Audit)}
		if o.Timed {
			out.ChangesPerSecond = float64(o.Count) / max(1, a.History.Window.Seconds())
			out.BytesPerSecond = out.ChangesPerSecond * float64(o.Bytes)
		}
		for _, f := range slices.Backward(a.findings) {
			if i := slices.IndexFunc(f.Objects, func(x report.Object) bool { return cause.KeyOf(x) == o.Key }); i >= 0 && f.Follows == nil {
				out.Cause, out.Writers = f.Cause, f.Objects[i].Writers
			}
		}
		for _, r := range a.Audit.WritesTo(o.Key) {
			out.RequestsPerSecond += float64(r.Total()) / a.Audit.Seconds()
		}
		all = append(all, out)
	}
	if !a.Coverage.Watched {
		all = append(all, a.written(all)...)
	}
	return all[:min(len(all), maxChurn)]
}

// written lists the objects that the audit log shows to be written most, apart from some that are listed already.
func (a *analysis) written(listed []report.Churn) (all []report.Churn) {
	index := map[inventory.Key]int{}
	for _, r := range a.Audit.Requests {
		key := inventory.Key{Kind: r.Resource, Namespace: r.Namespace, Name: r.Name}
		isListed := slices.ContainsFunc(listed, func(c report.Churn) bool { return cause.KeyOf(c.Object) == key })
		if !r.Writes() || r.Name == "" || r.Resource == "leases" || r.Total() < fewestChanges || isListed {
			continue
		}
		if _, known := index[key]; !known {
			index[key] = len(all)
			all = append(all, report.Churn{Object: report.Object{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}})
		}
		c := &all[index[key]]
		c.RequestsPerSecond += float64(r.Total()) / a.Audit.Seconds()
		if !slices.Contains(c.Users, r.User) {
			c.Users, c.Writers = append(c.Users, r.User), append(c.Writers, cmp.Or(r.Manager, r.User))
		}
	}
	slices.SortStableFunc(all, func(x, y report.Churn) int { return cmp.Compare(y.RequestsPerSecond, x.RequestsPerSecond) })
	return all
}
