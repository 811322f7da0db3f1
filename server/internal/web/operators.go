package web

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/history"
)

// survey is what the server knows of the cluster, namespace or workload that an address names.
type survey struct {
	// incidents are of any time, the open ones first.
	incidents []*churnv1.Incident
	targets   *churnv1.ListTargetsResponse
	// operators are of any time too, ordered by name. Their activity is that of the period.
	operators []*operator
}

// operator is all that is known of one workload.
type operator struct {
	workload
	Collection collection
	// Incidents come open ones first, and images earliest first.
	Incidents []*churnv1.Incident
	images    []*churnv1.ImagePeriod
	activity  history.Operator
	// partial tells that the reader may not see all the namespaces in which it may write.
	partial bool
}

func (s *site) survey(ctx context.Context, scope *auth.Scope, at address, columns int) (*survey, error) {
	incidents, err := s.History.Incidents(scope, &churnv1.ListIncidentsRequest{Cluster: at.Cluster, Namespace: at.Namespace})
	if err != nil {
		return nil, err
	}
	targets, err := s.History.Targets(scope, &churnv1.ListTargetsRequest{Cluster: at.Cluster, Namespace: at.Namespace})
	if err != nil {
		return nil, err
	}
	images, err := s.History.ImagePeriods(scope, &churnv1.ListImagesRequest{Cluster: at.Cluster, Namespace: at.Namespace})
	if err != nil {
		return nil, err
	}
	activity, err := s.History.Activity(ctx, scope, at.selection(), stepFor(at.Period, columns))
	if err != nil {
		return nil, err
	}

	byName := map[workload]*operator{}
	of := func(w workload) *operator {
		if byName[w] == nil {
			byName[w] = &operator{workload: w, partial: !scope.In(w.Cluster).All()}
		}
		return byName[w]
	}
	for _, in := range incidents {
		if w := culpritOf(in); w != nil {
			of(*w).Incidents = append(of(*w).Incidents, in)
		}
	}
	for _, state := range targets.GetTargets() {
		t := state.GetTarget()
		of(workloadOf(state.GetCluster(), t.GetNamespace(), t.GetWorkload(), t.GetPod())).Collection.add(state)
	}
	for _, p := range images.GetPeriods() {
		o := of(workload{p.GetCluster(), p.GetNamespace(), p.GetWorkload()})
		o.images = append(o.images, p)
	}
	for _, a := range activity {
		of(workload{a.Cluster, a.Namespace, a.Workload}).activity = a
	}
	if at.Workload != "" {
		maps.DeleteFunc(byName, func(w workload, _ *operator) bool { return w.Name != at.Workload })
		incidents = slices.DeleteFunc(incidents, func(in *churnv1.Incident) bool {
			return culpritOf(in) == nil || culpritOf(in).Name != at.Workload
		})
	}
	return &survey{incidents, targets, slices.SortedFunc(maps.Values(byName), func(a, b *operator) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})}, nil
}

// find returns a workload, or nil.
func (s *survey) find(w workload) *operator {
	if i := slices.IndexFunc(s.operators, func(o *operator) bool { return o.workload == w }); i >= 0 {
		return s.operators[i]
	}
	return nil
}

// Workload names the operator.
func (o *operator) Workload() workload { return o.workload }

// Open returns its incidents that have not ended.
func (o *operator) Open() []*churnv1.Incident {
	return slices.DeleteFunc(slices.Clone(o.Incidents), func(in *churnv1.Incident) bool { return !isOpen(in) })
}

// Image is the one that it ran last.
func (o *operator) Image() string {
	if len(o.images) == 0 {
		return ""
	}
	return slices.MaxFunc(o.images, func(a, b *churnv1.ImagePeriod) int {
		return cmp.Or(cmp.Compare(a.GetEndUnixNano(), b.GetEndUnixNano()), cmp.Compare(a.GetStartUnixNano(), b.GetStartUnixNano()))
	}).GetImage()
}

// lastSeen returns when in a period it last ran, or zero. That is a moment, or a step of its chart if only that tells.
func (o *operator) lastSeen(period report.Window) (last report.Window) {
	var seen []report.Window
	for _, p := range o.images {
		seen = append(seen, ran(p))
	}
	if len(o.Collection.Pods) > 0 {
		seen = append(seen, report.Window{Start: o.Collection.LastSeen, End: time.Now()})
	}
	for _, w := range seen {
		if shared, ok := overlap(w, period); ok && shared.End.After(last.End) {
			last = report.Window{Start: shared.End, End: shared.End}
		}
	}
	for _, p := range o.activity.Cores {
		if shared, ok := overlap(p.Window, period); ok && !shared.Start.Before(last.End) {
			last = shared
		}
	}
	return last
}

// imageChange is the start of an image in a container that ran another before.
type imageChange struct{ From, To *churnv1.ImagePeriod }

func (c imageChange) At() time.Time { return ran(c.To).Start }

// imageChanges returns those in a period, the earliest first.
func (o *operator) imageChanges(period report.Window) (changes []imageChange) {
	previous := map[string]*churnv1.ImagePeriod{}
	for _, p := range o.images {
		change := imageChange{previous[p.GetContainer()], p}
		if _, within := overlap(report.Window{Start: change.At(), End: change.At()}, period); within && change.From != nil {
			changes = append(changes, change)
		}
		previous[p.GetContainer()] = p
	}
	return changes
}

func ran(p *churnv1.ImagePeriod) report.Window {
	return report.Between(p.GetStartUnixNano(), p.GetEndUnixNano())
}

func isOpen(in *churnv1.Incident) bool { return in.GetEndUnixNano() == 0 }

// lasted returns an episode's time. One that goes on is known to have lasted until the last sighting.
func lasted(in *churnv1.Incident, e *churnv1.Incident_Episode) report.Window {
	return report.Between(e.GetStartUnixNano(), cmp.Or(e.GetEndUnixNano(), in.GetLastSeenUnixNano()))
}

// current returns the incidents that are open, or have an episode in a period.
func current(incidents []*churnv1.Incident, period report.Window) []*churnv1.Incident {
	return slices.DeleteFunc(slices.Clone(incidents), func(in *churnv1.Incident) bool {
		return !isOpen(in) && !slices.ContainsFunc(in.GetEpisodes(), func(e *churnv1.Incident_Episode) bool {
			_, ok := overlap(lasted(in, e), period)
			return ok
		})
	})
}
