package related

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

// Right is what the roles say about a pod's making some request.
type Right int

// The rights, from the least telling.
const (
	// Denied says that no role allows it.
	Denied Right = iota
	// Unknown says that some roles could not be read, and that none of the others allows it.
	Unknown
	// Wildcard says that a role allows it among everything else, and Granted that one names the resource.
	Wildcard
	Granted
)

// Request is a request for an object, by any of some verbs. Resource includes the subresource, as in a role.
type Request struct {
	Verbs                            []string
	Group, Resource, Namespace, Name string
}

// Right reads the roles that are bound to a pod's service account, wherever they apply to the request.
func (r *Round) Right(ctx context.Context, pod *corev1.Pod, request Request) Right {
	rules := r.rules(ctx, clusterRoleBindings, "", pod)
	if request.Namespace != "" {
		rules = append(rules, r.rules(ctx, roleBindings, request.Namespace, pod)...)
	}
	right := Denied
	if r.missedRoles {
		right = Unknown
	}
	for _, rule := range rules {
		right = max(right, request.under(rule))
	}
	return right
}

func (r Request) under(rule rbacv1.PolicyRule) Right {
	has := func(list []string, s string) bool { return slices.Contains(list, s) || slices.Contains(list, "*") }
	hasVerb := slices.ContainsFunc(r.Verbs, func(verb string) bool { return has(rule.Verbs, verb) })
	hasName := len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, r.Name)
	switch {
	case !hasVerb || !hasName || !has(rule.APIGroups, r.Group) || !has(rule.Resources, r.Resource):
		return Denied
	case slices.Contains(rule.Resources, r.Resource):
		return Granted
	}
	return Wildcard
}
