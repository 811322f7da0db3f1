package fault

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// shortDigest is as much of a digest as tools show: "sha256:" and twelve digits.
const shortDigest = 19

type image struct{ repository, version string }

// parseImage drops the registry, since each region may pull from its own mirror.
func parseImage(reference string) image {
	name, digest, _ := strings.Cut(reference, "@")
	if host, path, ok := strings.Cut(name, "/"); ok && (strings.ContainsAny(host, ".:") || host == "localhost") {
		name = path
	}
	repository, tag, _ := strings.Cut(name, ":")
	return image{repository, cmp.Or(tag, digest[:min(len(digest), shortDigest)], "latest")}
}

// rollouts is what ran, and with which incidents. It reads each cluster's image periods once.
type rollouts struct {
	read      Periods
	byCluster map[string][]*churnv1.ImagePeriod
	incidents []*churnv1.Incident
}

func (r *rollouts) of(cluster string) (periods []*churnv1.ImagePeriod, err error) {
	periods, ok := r.byCluster[cluster]
	if !ok {
		periods, err = r.read(cluster)
		r.byCluster[cluster] = periods
	}
	return periods, err
}

// date fills in a fault's versions.
func (r *rollouts) date(f *churnv1.Fault, members []*churnv1.Incident) error {
	firstSeen, faulty := map[string]int64{}, map[string]bool{}
	note := func(reference string, at int64, hadFault bool) {
		if i := parseImage(reference); i.repository == f.GetImage() {
			firstSeen[i.version] = min(cmp.Or(firstSeen[i.version], at), at)
			faulty[i.version] = faulty[i.version] || hadFault
		}
	}
	for _, in := range members {
		note(in.GetImage(), in.GetLastSeenUnixNano(), true)
		for _, episode := range in.GetEpisodes() {
			for i, reference := range episode.GetImages() {
				// An episode lists its images in order, without their times.
				note(reference, episode.GetStartUnixNano()+int64(i), true)
			}
		}
		periods, err := r.of(in.GetCluster())
		if err != nil {
			return err
		}
		for _, p := range periods {
			sameWorkload := p.GetNamespace() == in.GetNamespace() && p.GetWorkload() == in.GetWorkload()
			if p.GetCluster() == in.GetCluster() && sameWorkload {
				note(p.GetImage(), p.GetStartUnixNano(), false)
			}
		}
	}
	for _, v := range inOrder(firstSeen) {
		if faulty[v] {
			f.Versions = append(f.Versions, v)
		} else if len(f.GetVersions()) == 0 {
			f.CleanVersion = v
		}
	}
	// The same cause by another path may be the same fault before a function was renamed.
	if r.hadCause(image{f.GetImage(), f.GetCleanVersion()}, f.GetCause()) {
		f.CleanVersion = ""
	}
	f.SinceVersion = f.GetVersions()[0]
	return nil
}

func (r *rollouts) hadCause(i image, cause string) bool {
	ran := func(e *churnv1.Incident_Episode) bool {
		return slices.ContainsFunc(e.GetImages(), func(reference string) bool { return parseImage(reference) == i })
	}
	return slices.ContainsFunc(r.incidents, func(in *churnv1.Incident) bool {
		return in.GetCause() == cause && slices.ContainsFunc(in.GetEpisodes(), ran)
	})
}

// inOrder sorts versions by their numbers if all have some, and else by when they first ran.
func inOrder(firstSeen map[string]int64) []string {
	versions := slices.SortedFunc(maps.Keys(firstSeen), func(a, b string) int {
		return cmp.Or(cmp.Compare(firstSeen[a], firstSeen[b]), cmp.Compare(a, b))
	})
	numbers := map[string]*version.Version{}
	for _, v := range versions {
		var err error
		if numbers[v], err = version.Parse(v); err != nil {
			return versions
		}
	}
	slices.SortStableFunc(versions, func(a, b string) int {
		switch {
		case numbers[a].LessThan(numbers[b]):
			return -1
		case numbers[b].LessThan(numbers[a]):
			return 1
		}
		return 0
	})
	return versions
}
