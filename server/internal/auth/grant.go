package auth

import (
	"context"
	"slices"
	"strings"
)

const wildcard = "*"

// area is where a grant holds. An empty cluster is the server's own, and either part may be the wildcard.
type area struct{ cluster, namespace string }

// parseArea reads NAMESPACE or CLUSTER/NAMESPACE. A cluster's name may hold slashes, as an ARN does.
func parseArea(text string) (a area, ok bool) {
	slash := strings.LastIndexByte(text, '/')
	a = area{cluster: text[:max(slash, 0)], namespace: text[slash+1:]}
	sound := func(part string) bool { return part == wildcard || part != "" && !strings.Contains(part, wildcard) }
	if slash < 0 {
		return a, sound(a.namespace) && a.namespace != wildcard
	}
	return a, sound(a.cluster) && sound(a.namespace)
}

func (a area) covers(p place) bool {
	cluster := a.cluster == wildcard || a.cluster == "" && p.own || a.cluster != "" && a.cluster == p.cluster
	return cluster && (a.namespace == wildcard || a.namespace == p.namespace)
}

// grant is an identity whose rights come with its credential.
type grant struct {
	user   string
	rights []Right
	areas  []area
	advice string
}

// defaultAreas are those of a credential that names none. One that can only write is an agent's.
func defaultAreas(rights []Right) []area {
	if slices.Equal(rights, []Right{Write}) {
		return []area{{"", wildcard}}
	}
	return []area{{wildcard, wildcard}}
}

func (g grant) name() string               { return g.user }
func (g grant) remedy(Right, place) string { return g.advice }

func (g grant) hints() hints {
	h := hints{complete: true}
	for _, a := range g.areas {
		if a.cluster != "" && a.cluster != wildcard && !slices.Contains(h.clusters, a.cluster) {
			h.clusters = append(h.clusters, a.cluster)
		}
		if a.namespace != wildcard {
			h.namespaces = append(h.namespaces, a.namespace)
		}
	}
	return h
}

func (g grant) may(_ context.Context, right Right, p place) (bool, error) {
	return slices.Contains(g.rights, right) && slices.ContainsFunc(g.areas, func(a area) bool { return a.covers(p) }), nil
}
