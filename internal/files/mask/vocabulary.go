package mask

import (
	"reflect"
	"strings"
	"sync"

	"k8s.io/client-go/kubernetes/scheme"
)

// The words here are the same in every cluster, and so say nothing of one.
var (
	constants = setOf("true false null True False Unknown")

	// enums are values of Kubernetes' own API.
	enums = setOf(`Pending Running Succeeded Failed Active Terminating Bound Ready Available Progressing Degraded
		Always Never IfNotPresent OnFailure TCP UDP SCTP HTTP HTTPS ClusterIP NodePort LoadBalancer ClusterFirst None
		RollingUpdate Recreate In NotIn Exists DoesNotExist Equal NoSchedule NoExecute Update Apply Normal Warning
		CREATE UPDATE DELETE CONNECT Namespaced Cluster Fail Ignore Opaque`)

	verbs = setOf("get list watch create update patch apply delete deletecollection proxy impersonate bind escalate")

	subresources = setOf(`status scale finalizers binding eviction log exec attach portforward proxy token approval
		resize ephemeralcontainers`)

	resourceNames = setOf("cpu memory storage ephemeral-storage pods")

	// runtimeSettings are the variables that explain a Go process's CPU.
	runtimeSettings = setOf("GOMAXPROCS GOGC GOMEMLIMIT")

	// standardNames are Kubernetes' own namespaces, objects, accounts and field managers.
	standardNames = setOf(`default kubernetes kube-system kube-public kube-node-lease kube-root-ca.crt
		kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubelet leader-election shared-informers
		local-process before-first-apply Go-http-client OpenAPI-Generator
		attachdetach-controller certificate-controller clusterrole-aggregation-controller cronjob-controller
		daemon-set-controller deployment-controller disruption-controller endpoint-controller endpointslice-controller
		endpointslicemirroring-controller generic-garbage-collector horizontal-pod-autoscaler job-controller
		namespace-controller node-controller persistent-volume-binder pod-garbage-collector replicaset-controller
		replication-controller resourcequota-controller root-ca-cert-publisher service-account-controller
		statefulset-controller ttl-after-finished-controller ttl-controller`)

	standardUsers = setOf(`system:admin system:anonymous system:apiserver system:kube-controller-manager
		system:kube-proxy system:kube-scheduler kubernetes-admin`)

	// genericWords are in the names of many programs, and of the tools that people write objects with.
	genericWords = setOf(`app bin controller controllers k3s k8s kube kubernetes main manager operator reconciler server
		system unknown webhook admission resource helm kubectl oc mozilla client side last applied apply create
		edit patch replace label annotate set scale rollout run expose`)

	// standardKeys are the labels and annotations of Kubernetes and its usual tools.
	standardKeys = setOf(`app name component control-plane k8s-app pod-template-hash controller-revision-hash vpaUpdates
		app.kubernetes.io/name app.kubernetes.io/instance app.kubernetes.io/component app.kubernetes.io/version
		app.kubernetes.io/part-of app.kubernetes.io/managed-by kubernetes.io/limit-ranger kubernetes.io/metadata.name
		kubectl.kubernetes.io/default-container kubectl.kubernetes.io/last-applied-configuration
		kubectl.kubernetes.io/restartedAt deployment.kubernetes.io/revision deployment.kubernetes.io/desired-replicas
		deployment.kubernetes.io/max-replicas control-plane.alpha.kubernetes.io/leader
		endpoints.kubernetes.io/last-change-trigger-time meta.helm.sh/release-name meta.helm.sh/release-namespace
		olm.owner olm.owner.kind olm.owner.namespace vpaInPlaceUpdated deprecated.daemonset.template.generation`)

	// extraFields are what the analysis reads of kinds that client-go does not have.
	extraFields = setOf("config install deployments installedCSV currentCSV")

	// watchReasons are why the agent did not watch a resource.
	watchReasons = set{
		"forbidden": true, "interrupted": true, "throttled": true, "unavailable": true, "not yet open": true,
		"over the cap on watches": true, "not in the watch file": true, "withheld by the server": true,
		"the watch fell silent": true,
	}
)

// api is the vocabulary of Kubernetes' own API.
type api struct {
	// types holds kinds, resources and groups, and fields the names of their fields.
	types, fields set
}

var builtin = sync.OnceValue(func() api {
	a := api{types: set{}, fields: set{}}
	seen := map[reflect.Type]bool{}
	for gvk, t := range scheme.Scheme.AllKnownTypes() {
		a.types.add(append(spellings(gvk.Kind), gvk.Group)...)
		a.addFields(t, seen)
	}
	return a
})

func (a api) addFields(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		a.addFields(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if tag, ok := field.Tag.Lookup("json"); ok {
				name, _, _ := strings.Cut(tag, ",")
				a.fields.add(name)
				a.addFields(field.Type, seen)
			}
		}
	default:
	}
}

// spellings returns a kind, and what its resource is usually called.
func spellings(kind string) []string {
	lower := strings.ToLower(kind)
	return []string{kind, lower, lower + "s", lower + "es", strings.TrimSuffix(lower, "y") + "ies"}
}

// isBuiltinGroup reports whether an API group is Kubernetes' own.
func isBuiltinGroup(group string) bool { return group == "" || builtin().types[group] }
