package roster

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/storage"
)

const (
	imageCollection, imageKey = "images", "periods"

	// A running target is never silent for longer than this, so beyond it
	// another image in between means a rollback and not a rollout.
	longestSilence = int64(2 * time.Minute)
	maxPods        = 100
)

type containerKey struct{ cluster, namespace, workload, container string }

// Images knows when each image of a workload ran. It is safe for concurrent use.
type Images struct {
	store blob.Store
	// saving keeps an older copy from being written over a newer one.
	saving sync.Mutex

	mu      sync.Mutex
	periods map[containerKey][]*churnv1.ImagePeriod
	dirty   bool
}

// LoadImages reads what was saved.
func LoadImages(store blob.Store) (*Images, error) {
	m := &Images{store: store, periods: map[containerKey][]*churnv1.ImagePeriod{}}
	value, err := blob.Get(store, imageCollection, imageKey)
	if err != nil && !errors.Is(err, storage.ErrNotFound) {
		return nil, err
	}
	var saved churnv1.ListImagesResponse
	if proto.Unmarshal(value, &saved) != nil {
		return nil, blob.Damaged(imageCollection, imageKey)
	}
	for _, p := range saved.GetPeriods() {
		key := containerKey{p.GetCluster(), p.GetNamespace(), p.GetWorkload(), p.GetContainer()}
		m.periods[key] = append(m.periods[key], p)
	}
	return m, nil
}

// Observe notes the images of a batch, and reports whether a period began.
func (m *Images) Observe(batch *churnv1.IngestRequest) (began bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range batch.GetRecords() {
		t, at := r.GetTarget(), r.GetTimeUnixNano()
		if t.GetImage() == "" || at == 0 {
			continue
		}
		key := containerKey{r.GetCluster(), t.GetNamespace(), cmp.Or(t.GetWorkload(), "Pod/"+t.GetPod()), t.GetContainer()}
		p := continued(m.periods[key], t.GetImage(), at)
		if p == nil {
			p = &churnv1.ImagePeriod{
				Cluster: key.cluster, Namespace: key.namespace, Workload: key.workload, Container: key.container,
				Image: t.GetImage(), StartUnixNano: at, EndUnixNano: at,
			}
			m.periods[key], began = append(m.periods[key], p), true
		}
		p.StartUnixNano, p.EndUnixNano = min(p.GetStartUnixNano(), at), max(p.GetEndUnixNano(), at)
		if !slices.Contains(p.GetPods(), t.GetPod()) {
			p.Pods = append(p.Pods[max(0, len(p.Pods)+1-maxPods):], t.GetPod())
		}
		m.dirty = true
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

// List returns a copy of the selected periods, the earliest first.
func (m *Images) List(req *churnv1.ListImagesRequest) *churnv1.ListImagesResponse {
	m.mu.Lock()
	defer m.mu.Unlock()
	out := &churnv1.ListImagesResponse{}
	for key, periods := range m.periods {
		if matches(req.GetCluster(), key.cluster) && matches(req.GetNamespace(), key.namespace) &&
			(len(req.GetWorkloads()) == 0 || slices.Contains(req.GetWorkloads(), key.workload)) {
			out.Periods = append(out.Periods, periods...)
		}
	}
	names := func(p *churnv1.ImagePeriod) []string {
		return []string{p.GetCluster(), p.GetNamespace(), p.GetWorkload(), p.GetContainer(), p.GetImage()}
	}
	slices.SortFunc(out.Periods, func(a, b *churnv1.ImagePeriod) int {
		return cmp.Or(cmp.Compare(a.GetStartUnixNano(), b.GetStartUnixNano()), slices.Compare(names(a), names(b)))
	})
	return proto.CloneOf(out)
}

// Expire drops the periods that ended before the oldest record.
func (m *Images) Expire(oldest time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, periods := range m.periods {
		kept := slices.DeleteFunc(periods, func(p *churnv1.ImagePeriod) bool { return time.Unix(0, p.GetEndUnixNano()).Before(oldest) })
		m.dirty = m.dirty || len(kept) < len(periods)
		if m.periods[key] = kept; len(kept) == 0 {
			delete(m.periods, key)
		}
	}
}

// Save stores the periods, if they have changed.
func (m *Images) Save() error {
	m.saving.Lock()
	defer m.saving.Unlock()
	if !m.swapDirty(false) {
		return nil
	}
	value, err := proto.Marshal(m.List(nil))
	if err == nil {
		err = blob.Put(m.store, imageCollection, imageKey, value)
	}
	if err != nil {
		m.swapDirty(true)
	}
	return err
}

func (m *Images) swapDirty(dirty bool) (was bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	was, m.dirty = m.dirty, dirty
	return was
}
