package sample

import (
	"slices"
	"strings"
)

// common is what the analysis reads of every object.
var common = slices.Concat(
	[]string{"apiVersion", "kind", "spec.serviceAccountName", "status.phase", "status.reason"},
	under("metadata", "name", "namespace", "uid", "resourceVersion", "generation",
		"creationTimestamp", "deletionTimestamp"),
	under("metadata.ownerReferences", "apiVersion", "kind", "name", "uid", "controller"),
	under("metadata.managedFields", "manager", "operation", "subresource", "time"),
	under("status.conditions", "type", "status", "reason", "lastTransitionTime"),
)

var (
	podTemplate = append(under("spec.containers", "name", "resources"), "metadata.labels", "spec.resources")
	termination = []string{"reason", "exitCode", "signal", "startedAt", "finishedAt"}
	state       = slices.Concat([]string{"waiting.reason", "running.startedAt"}, under("terminated", termination...))

	container       = []string{"name", "image", "command", "resources"}
	containerStatus = slices.Concat(
		[]string{"name", "imageID", "resources", "restartCount"}, under("state", state...), under("lastState", state...),
	)

	pod = slices.Concat(
		[]string{"metadata.labels", "spec.resources", "status.message", "status.startTime"},
		annotations("kubectl.kubernetes.io/default-container", "kubernetes.io/limit-ranger"),
		annotations("vpaUpdates", "vpaInPlaceUpdated"),
		under("spec.containers", container...), under("status.containerStatuses", containerStatus...),
		// A sidecar is an init container.
		under("spec.initContainers", container...), under("status.initContainerStatuses", containerStatus...),
	)
	workload = slices.Concat(
		[]string{"metadata.labels"}, annotations("meta.helm.sh/release-name"), under("spec.template", podTemplate...),
	)
	webhooks = under("webhooks", "name", "rules", "clientConfig.service.namespace", "clientConfig.service.name")
)

// byKind is what it reads of the kinds that explain a pod: its limits, its Lease and its webhooks.
var byKind = map[string][]string{
	"Pod":         pod,
	"Deployment":  workload,
	"ReplicaSet":  workload,
	"StatefulSet": workload,
	"DaemonSet":   workload,
	"Job":         workload,
	"Lease":       {"spec.holderIdentity"},
	"Service":     {"spec.selector"},

	"MutatingWebhookConfiguration":   webhooks,
	"ValidatingWebhookConfiguration": webhooks,

	"Subscription": {"spec.config.selector", "spec.config.resources", "status.installedCSV"},
	"ClusterServiceVersion": under("spec.install.spec.deployments",
		append(under("spec.template", podTemplate...), "name")...),
}

// countWords end the names of the fields that say how many children an object asks for.
var countWords = strings.Fields("replicas count size completions parallelism shards instances members nodes workers")

// CountWord returns the word by which a field's name says that it counts children, or "".
func CountWord(field string) string {
	lower := strings.ToLower(field)
	if i := slices.IndexFunc(countWords, func(word string) bool { return strings.HasSuffix(lower, word) }); i >= 0 {
		return countWords[i]
	}
	return ""
}

// IsTotal reports whether a field's name says that it holds the total towards which a counter beside it moves.
func IsTotal(field string) bool { return strings.Contains(strings.ToLower(field), "total") }

func under(parent string, paths ...string) []string {
	var out []string
	for _, path := range paths {
		out = append(out, parent+"."+path)
	}
	return out
}

// annotations spells the dots in a key as spaces, which no key has, since dots part the fields of a path.
func annotations(keys ...string) []string {
	var out []string
	for _, key := range keys {
		out = append(out, "metadata.annotations."+strings.ReplaceAll(key, ".", " "))
	}
	return out
}
