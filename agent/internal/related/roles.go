package related

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

var (
	roles               = gvr(rbacv1.GroupName, "v1", "roles")
	clusterRoles        = gvr(rbacv1.GroupName, "v1", "clusterroles")
	roleBindings        = gvr(rbacv1.GroupName, "v1", "rolebindings")
	clusterRoleBindings = gvr(rbacv1.GroupName, "v1", "clusterrolebindings")
)

// Roles emits the roles bound to the pods' service accounts, with their
// bindings. It returns the API groups that they name, the operators' own first.
func (r *Round) Roles(ctx context.Context, pods []*corev1.Pod) []string {
	ranks := map[string]int{}
	for _, pod := range pods {
		for _, rule := range slices.Concat(r.rules(ctx, clusterRoleBindings, "", pod), r.rules(ctx, roleBindings, pod.Namespace, pod)) {
			for _, group := range rule.APIGroups {
				ranks[group] = max(ranks[group], rank(group, rule))
			}
		}
	}
	delete(ranks, rbacv1.APIGroupAll)
	return slices.SortedFunc(maps.Keys(ranks), func(a, b string) int { return cmp.Or(ranks[b]-ranks[a], cmp.Compare(a, b)) })
}

// rank is highest for a custom group whose status the operator writes.
func rank(group string, rule rbacv1.PolicyRule) (n int) {
	if strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") {
		n += 4
	}
	if slices.ContainsFunc(rule.Resources, func(s string) bool { return strings.HasSuffix(s, "/status") }) {
		n += 2
	}
	if slices.ContainsFunc(rule.Verbs, func(v string) bool { return v != "get" && v != "list" && v != "watch" }) {
		n++
	}
	return n
}

func (r *Round) rules(ctx context.Context, bindings resource, namespace string, pod *corev1.Pod) (rules []rbacv1.PolicyRule) {
	for _, binding := range r.list(ctx, bindings, namespace, "") {
		if !binds(&binding, pod) {
			continue
		}
		r.send(bindings, &binding)
		res, roleNamespace := clusterRoles, ""
		if text(binding.Object, "roleRef", "kind") == "Role" {
			res, roleNamespace = roles, namespace
		}
		var role rbacv1.Role
		o := r.fetch(ctx, res, roleNamespace, text(binding.Object, "roleRef", "name"))
		if o != nil && runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &role) == nil {
			rules = append(rules, role.Rules...)
		}
	}
	return rules
}

func binds(binding *unstructured.Unstructured, pod *corev1.Pod) bool {
	return slices.ContainsFunc(items(binding, "subjects"), func(subject map[string]any) bool {
		if text(subject, "kind") == rbacv1.GroupKind {
			return text(subject, "name") == "system:serviceaccounts:"+pod.Namespace
		}
		return text(subject, "kind") == rbacv1.ServiceAccountKind &&
			text(subject, "name") == cmp.Or(pod.Spec.ServiceAccountName, "default") &&
			cmp.Or(text(subject, "namespace"), binding.GetNamespace()) == pod.Namespace
	})
}
