// Package fault finds the incidents that several clusters have in common, so
// that a bad release is one line, and tells which version brought it.
package fault

import (
	"cmp"
	"slices"
	"strings"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// key is what a fault's incidents share.
type key struct {
	cause, image, callPath string
	// kind is that of the first object. It tells faults apart only where no call path does.
	kind string
}

func keyOf(in *churnv1.Incident) key {
	k := key{cause: in.GetCause(), image: parseImage(in.GetImage()).repository, callPath: strings.Join(in.GetCallPath(), "\n")}
	if k.callPath == "" {
		k.kind = kindOf(in)
	}
	return k
}

func kindOf(in *churnv1.Incident) string {
	if len(in.GetObjects()) == 0 {
		return ""
	}
	return in.GetObjects()[0].GetGroup() + "/" + in.GetObjects()[0].GetKind()
}

// Periods returns when each image ran in a cluster.
type Periods func(cluster string) ([]*churnv1.ImagePeriod, error)

// Group returns the faults that span two or more clusters, in the order of their first incidents.
func Group(incidents []*churnv1.Incident, periods Periods) ([]*churnv1.Fault, error) {
	var faults []*churnv1.Fault
	history := &rollouts{read: periods, byCluster: map[string][]*churnv1.ImagePeriod{}}
	for _, members := range partition(incidents) {
		f := sum(members)
		if len(f.GetClusters()) < 2 {
			continue
		}
		if err := history.date(f, members); err != nil {
			return nil, err
		}
		faults = append(faults, f)
	}
	return faults, nil
}

// partition leaves out the incidents without a culprit, which have no image to go by.
func partition(incidents []*churnv1.Incident) (groups [][]*churnv1.Incident) {
	// Some clusters will lack the trace that shows the path. If the same version has
	// only one known path to that cause and kind, their incidents are taken to have it.
	type symptom struct {
		cause, kind string
		image       image
	}
	symptomOf := func(in *churnv1.Incident) symptom {
		return symptom{in.GetCause(), kindOf(in), parseImage(in.GetImage())}
	}
	paths := map[symptom][]key{}
	for _, in := range incidents {
		if k, s := keyOf(in), symptomOf(in); k.callPath != "" && !slices.Contains(paths[s], k) {
			paths[s] = append(paths[s], k)
		}
	}
	index := map[key]int{}
	for _, in := range incidents {
		k := keyOf(in)
		if k.image == "" {
			continue
		}
		if known := paths[symptomOf(in)]; k.callPath == "" && len(known) == 1 {
			k = known[0]
		}
		if _, ok := index[k]; !ok {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], in)
	}
	return groups
}

func sum(members []*churnv1.Incident) *churnv1.Fault {
	f := &churnv1.Fault{Cause: members[0].GetCause(), Image: parseImage(members[0].GetImage()).repository}
	for _, in := range members {
		f.Clusters, f.Fingerprints = append(f.Clusters, in.GetCluster()), append(f.Fingerprints, in.GetFingerprint())
		f.StartUnixNano = min(cmp.Or(f.GetStartUnixNano(), in.GetStartUnixNano()), in.GetStartUnixNano())
		if len(in.GetCallPath()) > 0 {
			f.CallPath = in.GetCallPath()
		}
		if in.GetEndUnixNano() == 0 {
			f.OpenCount++
			f.Cores += in.GetCores()
		}
	}
	slices.Sort(f.Clusters)
	f.Clusters = slices.Compact(f.Clusters)
	return f
}
