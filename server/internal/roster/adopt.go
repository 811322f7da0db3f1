package roster

import (
	"cmp"
	"slices"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/storage"
)

// Adopt adds the image periods and the agents' progress of another store, in
// which what has no cluster gets unnamed for it. It can be repeated.
func (r *Roster) Adopt(from storage.Blobs, unnamed string) error {
	values, err := blob.All(from, collection, "")
	if err != nil {
		return err
	}
	for key, value := range values {
		cluster, _ := blob.ClusterOf(key)
		other, err := decode(cluster, value)
		if err != nil {
			return err
		}
		if _, err := r.update(cmp.Or(cluster, unnamed), func(s *state) { s.adopt(other) }); err != nil {
			return err
		}
	}
	return nil
}

// adopt takes the image periods and the spools of another state, where they are newer.
func (s *state) adopt(other *state) {
	for _, periods := range other.images {
		for _, p := range periods {
			p.Cluster = s.cluster
			s.adoptPeriod(p)
		}
	}
	for id, theirs := range other.spools {
		if ours := s.spools[id]; ours == nil || ours.Heard < theirs.Heard {
			theirs.Cluster, s.spools[id] = s.cluster, theirs
		}
	}
}

// adoptPeriod adds a period, or a later state of one that is known.
func (s *state) adoptPeriod(p *churnv1.ImagePeriod) {
	known := s.images[keyOfPeriod(p)]
	i := slices.IndexFunc(known, func(k *churnv1.ImagePeriod) bool {
		return k.GetImage() == p.GetImage() && k.GetStartUnixNano() == p.GetStartUnixNano()
	})
	if i < 0 {
		known = append(known, p)
		slices.SortStableFunc(known, func(a, b *churnv1.ImagePeriod) int { return cmp.Compare(a.GetStartUnixNano(), b.GetStartUnixNano()) })
	} else if known[i].GetEndUnixNano() < p.GetEndUnixNano() {
		known[i] = p
	}
	s.images[keyOfPeriod(p)] = known
}
