package defect

import (
	"go/types"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/defect/flow"
)

// itemOf returns the type of a list's items, and any other type as it is.
func itemOf(t types.Type) types.Type {
	if list, ok := t.Underlying().(*types.Slice); ok {
		return list.Elem()
	}
	return t
}

func isBuiltIn(t types.Type) bool { return strings.HasPrefix(flow.TypePackage(t), "k8s.io/api/") }

// hasDefaults knows the built-in types whose empty fields the API server fills in.
func hasDefaults(t types.Type) bool {
	t = itemOf(t)
	name := flow.TypeName(t)
	return isBuiltIn(t) && (strings.HasSuffix(name, "Spec") || slices.Contains([]string{"Container", "ServicePort", "Volume", "PersistentVolumeClaim"}, name))
}

// alwaysDefaulted knows the types in which the API server fills in more than an operator would spell out.
func alwaysDefaulted(t types.Type) bool {
	return flow.IsObject(t) || hasDefaults(t) && !slices.Contains([]string{"ServicePort", "Volume"}, flow.TypeName(itemOf(t)))
}

// mayBeDefaulted knows the types with a default here and there. A custom resource may have one in any field.
func mayBeDefaulted(t types.Type) bool {
	item := itemOf(t)
	if isBuiltIn(item) {
		name := flow.TypeName(item)
		return hasDefaults(t) || strings.HasSuffix(name, "Strategy") || strings.HasSuffix(name, "Webhook") || strings.HasSuffix(name, "Port") ||
			slices.Contains([]string{"Probe", "EnvVar", "Subject", "RoleRef", "PodSecurityContext"}, name)
	}
	if entries, ok := item.Underlying().(*types.Map); ok {
		item = entries.Elem()
	}
	_, plain := item.Underlying().(*types.Basic)
	return !plain
}
