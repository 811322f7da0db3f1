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

func ownKey(in *churnv1.Incident) key {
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

// Group returns the faults that span two or more clusters among the listed incidents, in the order of their
// first ones. Their versions are told from all incidents, or a filter would make an old fault look new.
func Group(listed, all []*churnv1.Incident, periods Periods) ([]*churnv1.Fault, error) {
	keyOf := newKeys(all)
	whole, shown := map[key][]*churnv1.Incident{}, map[key][]*churnv1.Incident{}
	for _, in := range all {
		whole[keyOf(in)] = append(whole[keyOf(in)], in)
	}
	var order []key
	for _, in := range listed {
		k := keyOf(in)
		// An incident without a culprit has no image to go by.
		if shown[k] = append(shown[k], in); k.image != "" && len(shown[k]) == 1 {
			order = append(order, k)
		}
	}
	var faults []*churnv1.Fault
	history := &rollouts{read: periods, byCluster: map[string][]*churnv1.ImagePeriod{}, incidents: all}
	for _, k := range order {
		f := sum(shown[k])
		if len(f.GetClusters()) < 2 {
			continue
		}
		if err := history.date(f, slices.Concat(shown[k], whole[k])); err != nil {
			return nil, err
		}
		faults = append(faults, f)
	}
	return faults, nil
}

// newKeys allows for the clusters that lack the trace which shows the path. If a version has
// only one known path to a cause on a kind of object, its other incidents are taken to have it.
func newKeys(incidents []*churnv1.Incident) func(*churnv1.Incident) key {
	type symptom struct {
		cause, kind string
		image       image
	}
	symptomOf := func(in *churnv1.Incident) symptom {
		return symptom{in.GetCause(), kindOf(in), parseImage(in.GetImage())}
	}
	paths := map[symptom][]key{}
	for _, in := range incidents {
		if k, s := ownKey(in), symptomOf(in); k.callPath != "" && !slices.Contains(paths[s], k) {
			paths[s] = append(paths[s], k)
		}
	}
	return func(in *churnv1.Incident) key {
		if known := paths[symptomOf(in)]; len(in.GetCallPath()) == 0 && len(known) == 1 {
			return known[0]
		}
		return ownKey(in)
	}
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
