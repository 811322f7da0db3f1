package auth

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// place is where a right is asked for.
type place struct {
	// cluster is empty for a server's own that has no name.
	cluster string
	// own marks the server's own cluster, and everyCluster asks for all of them at once.
	own, everyCluster bool
	// namespace is empty for all of them, and for what has none.
	namespace string
}

// Scope is where the caller of one request has its right. When that cannot be found
// out, its methods say no, and Err says why. It is not safe for concurrent use.
type Scope struct {
	ctx   context.Context
	guard *Guard
	id    Identity
	right Right
	// own names the server's own cluster. Until that is settled, a writer may claim it.
	own     string
	settled bool
	known   map[place]bool
	seen    map[string]bool
	// directory is nil until it is needed.
	directory map[string][]string
	err       error
}

// Caller returns the caller's name.
func (s *Scope) Caller() string { return s.id.name() }

// All tells whether the right holds in every namespace of every cluster.
func (s *Scope) All() bool { return s.ask(place{everyCluster: true}) }

// Err returns the failure that made the scope refuse without knowing. An answer
// that was filtered meanwhile is incomplete, and must fail.
func (s *Scope) Err() error { return s.err }

// may asks the likelier question first. A refusal by Kubernetes is cached
// only briefly, so an agent of the server's own cluster must need none.
func (s *Scope) may(p place) bool {
	if p.own {
		return s.ask(p) || s.All()
	}
	return s.All() || s.ask(p)
}

func (s *Scope) ask(p place) bool {
	if allowed, ok := s.known[p]; ok || s.err != nil {
		return allowed
	}
	s.known[p], s.err = s.id.may(s.ctx, s.right, p)
	return s.known[p]
}

// ClusterScope is a scope within one cluster.
type ClusterScope struct {
	scope *Scope
	whole place
}

// In narrows the scope to a cluster. What names no cluster belongs to the server's own.
func (s *Scope) In(cluster string) ClusterScope {
	cluster = cmp.Or(cluster, s.own)
	return ClusterScope{s, place{cluster: cluster, own: cluster == s.own}}
}

// All tells whether the right holds in every namespace, and for what has none.
func (c ClusterScope) All() bool { return c.scope.may(c.whole) }

// Allows tells whether the right holds in a namespace.
func (c ClusterScope) Allows(namespace string) bool {
	p := c.whole
	p.namespace = namespace
	return c.All() || c.scope.right.namespaced() && c.scope.may(p)
}

// Sees tells whether the right holds anywhere in a cluster.
func (s *Scope) Sees(cluster string) bool {
	sees, ok := s.seen[cluster]
	if !ok {
		in := s.In(cluster)
		sees = in.All() || slices.ContainsFunc(s.id.hints().namespaces, in.Allows) ||
			slices.ContainsFunc(s.lookUp()[cluster], in.Allows)
		s.seen[cluster] = sees
	}
	return sees
}

// lookUp returns the server's directory, unless the credential lists its own places.
func (s *Scope) lookUp() map[string][]string {
	if s.directory == nil && s.err == nil && !s.id.hints().complete {
		s.directory, s.err = s.guard.Directory()
	}
	return s.directory
}

// anywhere tries the cheap guesses first.
func (s *Scope) anywhere(announced string) bool {
	guesses := append([]string{announced, ""}, s.id.hints().clusters...)
	return slices.ContainsFunc(guesses, s.Sees) || slices.ContainsFunc(slices.Sorted(maps.Keys(s.lookUp())), s.Sees)
}

// HoldsByDefault tells whether a cluster is the server's own, and the right would hold there under any name.
func (s *Scope) HoldsByDefault(cluster string) bool {
	return s.In(cluster).whole.own && s.ask(place{own: true})
}

// NamedClusters returns the clusters that the credential itself names.
func (s *Scope) NamedClusters() []string { return s.id.hints().clusters }

// Claim makes a cluster the server's own, if that is still open and the caller's right is only in that one.
func (s *Scope) Claim(cluster string) {
	if !s.settled && s.ask(place{own: true}) && !s.All() && s.err == nil {
		s.own, s.err = s.guard.Own.Claim(cluster)
	}
}

// Require refuses a cluster or a namespace that the caller asked for by name and may not use.
func (s *Scope) Require(cluster, namespace string) error {
	allows := func(cluster string) bool { return s.In(cluster).Allows(namespace) }
	var allowed bool
	switch {
	case namespace == "":
		allowed = cluster == "" || s.Sees(cluster)
	case cluster != "":
		allowed = allows(cluster)
	default:
		allowed = allows("") || slices.ContainsFunc(s.NamedClusters(), allows) ||
			slices.ContainsFunc(slices.Sorted(maps.Keys(s.lookUp())), allows)
	}
	if allowed {
		return nil
	}
	return s.refusal(cluster, namespace)
}

// RequireAll refuses a cluster in which the caller lacks the right for some namespace.
func (s *Scope) RequireAll(cluster string) error {
	if s.In(cluster).All() {
		return nil
	}
	return s.refusal(cluster, "")
}

func (s *Scope) refusal(cluster, namespace string) error {
	if s.err != nil {
		return s.err
	}
	where, p := "", s.In(cluster).whole
	if namespace != "" {
		where += fmt.Sprintf(" in namespace %q", namespace)
	}
	if cluster != "" {
		where += fmt.Sprintf(" in cluster %q", cluster)
	}
	remedy := s.id.remedy(s.right, p)
	if s.right == Write && !p.own && s.ask(place{own: true}) {
		remedy += "; or, if that is the server's own cluster, start the server with that --cluster-name"
	}
	return status.Errorf(codes.PermissionDenied, "%q lacks the right %q%s: %s", s.Caller(), s.right, where, remedy)
}
