package watch

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/klog/v2"
)

const discoveryTimeout = 30 * time.Second

// resource is one kind of object that can be watched.
type resource struct {
	schema.GroupResource
	kind       string
	namespaced bool
	// versions are those that serve it, in the group's order of preference.
	versions []string
}

// catalog is what the cluster serves.
type catalog struct {
	// resources are in the order in which their watches open.
	resources []*resource
	kinds     map[schema.GroupKind]*resource
	// broken are the groups whose discovery failed.
	broken map[string]bool
}

func (a *api) discover(ctx context.Context, o Options) (*catalog, error) {
	// client-go would print each broken group to standard error.
	ctx, cancel := context.WithTimeout(klog.NewContext(ctx, klog.Logger{}), discoveryTimeout)
	defer cancel()
	groups, lists, err := a.discovery.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, err
	}
	c := &catalog{kinds: map[schema.GroupKind]*resource{}, broken: map[string]bool{}}
	for gv := range failed {
		// The metrics APIs are often down, and serve no watches when they are up.
		if !strings.HasSuffix(gv.Group, "metrics.k8s.io") {
			c.broken[gv.Group] = true
		}
	}
	found := map[schema.GroupResource]*resource{}
	for _, list := range lists {
		gv, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			continue
		}
		for _, r := range list.APIResources {
			gr := schema.GroupResource{Group: gv.Group, Resource: r.Name}
			watchable := slices.Contains(r.Verbs, "watch") && slices.Contains(r.Verbs, "list") && !strings.Contains(r.Name, "/")
			// events.k8s.io serves the core group's Events a second time.
			if !watchable || gv.Group == "events.k8s.io" {
				continue
			}
			if found[gr] == nil {
				found[gr] = &resource{GroupResource: gr, kind: r.Kind, namespaced: r.Namespaced}
				c.resources = append(c.resources, found[gr])
				c.kinds[schema.GroupKind{Group: gv.Group, Kind: r.Kind}] = found[gr]
			}
			found[gr].versions = append(found[gr].versions, gv.Version)
		}
	}
	rank := map[schema.GroupVersion]int{}
	for _, g := range groups {
		for i, v := range g.Versions {
			rank[schema.GroupVersion{Group: g.Name, Version: v.Version}] = i
		}
	}
	for _, r := range c.resources {
		slices.SortFunc(r.versions, func(a, b string) int {
			return rank[r.WithVersion(a).GroupVersion()] - rank[r.WithVersion(b).GroupVersion()]
		})
	}
	prioritise(c.resources, o.FirstGroups, o.Names, o.MaxWatches/2)
	return c, nil
}

// prioritise puts the first groups first, then Kubernetes' own, then the rest.
// Only headStart resources get ahead of Kubernetes' own, so that a huge group
// cannot push those over the cap. A role may name no group, so of the rest those
// that the targets are named after come first, then the small: what fills a
// cluster with CRDs is a few large families.
func prioritise(resources []*resource, first, names []string, headStart int) {
	sizes := map[string]int{}
	for _, r := range resources {
		sizes[r.Group]++
	}
	sizes[""] = 0 // The core group is large, and the last to do without.
	slices.SortFunc(resources, func(a, b *resource) int {
		return cmp.Or(cmp.Compare(sizes[a.Group], sizes[b.Group]), cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource))
	})
	class := make(map[*resource]int, len(resources))
	for _, r := range resources {
		switch own := slices.Contains(first, r.Group); {
		case own && headStart > 0:
			headStart--
		case !strings.Contains(r.Group, ".") || strings.HasSuffix(r.Group, ".k8s.io"):
			class[r] = 1
		case own:
			class[r] = 2
		case namedAfter(names, r.Group):
			class[r] = 3
		default:
			class[r] = 4
		}
	}
	slices.SortStableFunc(resources, func(a, b *resource) int { return class[a] - class[b] })
}

// namedAfter reports whether one of the names holds a label of the group, other than its last.
func namedAfter(names []string, group string) bool {
	labels := strings.Split(group, ".")
	return slices.ContainsFunc(labels[:len(labels)-1], func(label string) bool {
		return len(label) >= 3 && label != "operator" && slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, label) })
	})
}
