// Package kinds knows Kubernetes' common kinds by the names that logs and kubectl give them.
package kinds

import "strings"

// shortNames holds each kind and its short name, if it has one.
var shortNames = map[string]string{
	"Pod": "po", "Node": "no", "Service": "svc", "ConfigMap": "cm", "Secret": "", "ServiceAccount": "sa", "Endpoints": "ep",
	"EndpointSlice": "", "Deployment": "deploy", "ReplicaSet": "rs", "StatefulSet": "sts", "DaemonSet": "ds", "Job": "",
	"CronJob": "cj", "Ingress": "ing", "Lease": "", "PersistentVolume": "pv", "PersistentVolumeClaim": "pvc",
	"HorizontalPodAutoscaler": "hpa", "PodDisruptionBudget": "pdb", "Role": "", "RoleBinding": "", "ClusterRole": "",
	"ClusterRoleBinding": "",
}

var byName = func() map[string]string {
	names := map[string]string{}
	for kind, short := range shortNames {
		singular := strings.ToLower(kind)
		names[singular], names[singular+"s"], names[singular+"es"], names[short] = kind, kind, kind, kind
	}
	delete(names, "")
	return names
}()

// Named returns the kind that a word such as "pods", "deploy" or "deployment.apps" stands for, or nothing.
func Named(word string) string {
	word = strings.ToLower(word)
	return byName[strings.TrimSuffix(strings.TrimSuffix(word, ".apps"), ".batch")]
}
