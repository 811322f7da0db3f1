package source

import (
	"fmt"
	"slices"
	"strings"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// settleVersion narrows the period to the last time that the version ran within it.
func (s *Source) settleVersion(periods []*churnv1.ImagePeriod) ([]string, error) {
	h := s.history
	var last *churnv1.ImagePeriod
	var others []string
	for _, p := range periods {
		switch {
		case p.GetEndUnixNano() < unixNano(h.since) || !h.until.IsZero() && p.GetStartUnixNano() > unixNano(h.until):
		case !isVersion(p.GetImage(), h.version):
			others = append(others, p.GetImage())
		case last != nil && p.GetCluster() != last.GetCluster() && p.GetCluster() != "" && last.GetCluster() != "":
			return nil, fmt.Errorf("the clusters %q and %q both ran the version %s: name one with --cluster-name", last.GetCluster(), p.GetCluster(), h.version)
		case last != nil && !sameWorkload(p, last):
			return nil, fmt.Errorf("both %s and %s ran the version %s: name one, as in -n NAMESPACE deploy/NAME@%[3]s",
				last.GetNamespace()+"/"+last.GetWorkload(), p.GetNamespace()+"/"+p.GetWorkload(), h.version)
		default:
			last = p
		}
	}
	if last == nil {
		slices.Sort(others)
		if len(others) == 0 {
			return nil, fmt.Errorf("the server knows no image%s: see what it scrapes with `churnctl targets`", s.about())
		}
		return nil, fmt.Errorf("no image%s has the version %s: name one of %s, or a period such as @3h..2h", s.about(), h.version, list(slices.Compact(others)))
	}
	// The last record marks the start of a scrape, whose events run on until it or the version ends.
	end := last.GetEndUnixNano() + int64(longestScrape)
	for _, p := range periods {
		if p.GetCluster() == last.GetCluster() && sameWorkload(p, last) && p.GetContainer() == last.GetContainer() && p.GetEndUnixNano() > last.GetEndUnixNano() {
			end = min(end, max(p.GetStartUnixNano(), last.GetEndUnixNano()+1))
		}
	}
	since, until := time.Unix(0, last.GetStartUnixNano()), time.Unix(0, end)
	if h.until.IsZero() || until.Before(h.until) {
		h.until = until
	}
	if h.since.IsZero() {
		h.since = h.until.Add(-24 * time.Hour)
	}
	if since.After(h.since) {
		h.since = since
	}
	return []string{last.GetImage()}, nil
}

func sameWorkload(a, b *churnv1.ImagePeriod) bool {
	return a.GetNamespace() == b.GetNamespace() && a.GetWorkload() == b.GetWorkload()
}

// isVersion tells whether an image has that tag, that digest, or that whole name.
func isVersion(image, version string) bool {
	name, digest, _ := strings.Cut(image, "@")
	return image == version || name == version || strings.HasSuffix(name, ":"+version) || strings.HasSuffix(name, "/"+version) ||
		strings.HasPrefix(version, "sha256:") && strings.HasPrefix(digest, version)
}
