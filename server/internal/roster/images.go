package roster

import (
	"cmp"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
)

const (
	// A running target is never silent for longer than this, so beyond it
	// another image in between means a rollback and not a rollout.
	longestSilence = int64(2 * time.Minute)
	maxPods        = 100
)

type containerKey struct{ namespace, workload, container string }

func keyOfPeriod(p *churnv1.ImagePeriod) containerKey {
	return containerKey{p.GetNamespace(), p.GetWorkload(), p.GetContainer()}
}

// seeImage reports whether a period began.
func (s *state) seeImage(seen sighting) (began bool) {
	t, at := seen.target, seen.at
	if t.GetImage() == "" || at == 0 {
		return false
	}
	key := containerKey{t.GetNamespace(), capture.WorkloadOrPod(t.GetWorkload(), t.GetPod()), t.GetContainer()}
	p := continued(s.images[key], t.GetImage(), at)
	if began = p == nil; began {
		p = &churnv1.ImagePeriod{
			Cluster: s.cluster, Namespace: key.namespace, Workload: key.workload, Container: key.container,
			Image: t.GetImage(), StartUnixNano: at, EndUnixNano: at,
		}
		s.images[key] = append(s.images[key], p)
	}
	p.StartUnixNano, p.EndUnixNano = min(p.GetStartUnixNano(), at), max(p.GetEndUnixNano(), at)
	if !slices.Contains(p.GetPods(), t.GetPod()) {
		p.Pods = append(p.Pods[max(0, len(p.Pods)+1-maxPods):], t.GetPod())
	}
	return began
}

// continued returns the period that an observation of the image belongs to, or nil.
func continued(periods []*churnv1.ImagePeriod, image string, at int64) *churnv1.ImagePeriod {
	distance := func(p *churnv1.ImagePeriod) int64 { return max(0, p.GetStartUnixNano()-at, at-p.GetEndUnixNano()) }
	var nearest *churnv1.ImagePeriod
	for _, p := range periods {
		if p.GetImage() == image && (nearest == nil || distance(p) < distance(nearest)) {
			nearest = p
		}
	}
	if nearest == nil || distance(nearest) <= longestSilence {
		return nearest
	}
	from, to := min(at, nearest.GetEndUnixNano()), max(at, nearest.GetStartUnixNano())
	for _, p := range periods {
		if p.GetImage() != image && p.GetStartUnixNano() < to && p.GetEndUnixNano() > from {
			return nil
		}
	}
	return nearest
}

// Images returns the selected periods, the earliest first.
func (r *Roster) Images(req *churnv1.ListImagesRequest) (*churnv1.ListImagesResponse, error) {
	states, err := r.read(blob.Selecting(req.GetCluster()))
	out := &churnv1.ListImagesResponse{}
	for _, s := range states {
		for key, periods := range s.images {
			named := len(req.GetWorkloads()) == 0 || slices.Contains(req.GetWorkloads(), key.workload)
			if named && matches(req.GetNamespace(), key.namespace) {
				out.Periods = append(out.Periods, periods...)
			}
		}
	}
	names := func(p *churnv1.ImagePeriod) []string {
		return []string{p.GetCluster(), p.GetNamespace(), p.GetWorkload(), p.GetContainer(), p.GetImage()}
	}
	slices.SortFunc(out.Periods, func(a, b *churnv1.ImagePeriod) int {
		return cmp.Or(cmp.Compare(a.GetStartUnixNano(), b.GetStartUnixNano()), slices.Compare(names(a), names(b)))
	})
	return out, err
}

// expireImages drops the periods that ended before the oldest record, and reports whether there were any.
func (s *state) expireImages(oldest time.Time) (expired bool) {
	for key, periods := range s.images {
		kept := slices.DeleteFunc(periods, func(p *churnv1.ImagePeriod) bool { return time.Unix(0, p.GetEndUnixNano()).Before(oldest) })
		expired = expired || len(kept) < len(periods)
		if s.images[key] = kept; len(kept) == 0 {
			delete(s.images, key)
		}
	}
	return expired
}
