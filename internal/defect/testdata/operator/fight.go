package operator

import (
	"encoding/json"
	"maps"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

func desiredDeployment() *appsv1.Deployment {
	return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{
		Replicas: ptr.To[int32](1), // defect: applied-replicas
	}}
}

func (r *reconciler) replacesSpec() {
	desired, live := desiredDeployment(), &appsv1.Deployment{}
	r.Get(ctx, key, live)
	maps.Copy(live.Annotations, desired.Annotations)
	if !reflect.DeepEqual(live.Spec, desired.Spec) { // defect: defaults
		live.Spec = desired.Spec // defect: whole-spec
		r.Update(ctx, live)      // at: whole-spec merged-annotations defaults
	}
}

func (r *reconciler) keepsReplicas() {
	desired, live := desiredDeployment(), &appsv1.Deployment{}
	r.Get(ctx, key, live)
	desired.Spec.Replicas = live.Spec.Replicas
	if !equality.Semantic.DeepDerivative(desired.Spec, live.Spec) {
		live.Spec = desired.Spec
		r.Update(ctx, live) // at: kept-replicas derivative
	}
}

func (r *reconciler) appliesReplicas() {
	r.Patch(ctx, desiredDeployment(), client.Apply) // at: applied-replicas
}

func (r *reconciler) mutatesLabels(desired, live *appsv1.Deployment) {
	controllerutil.CreateOrUpdate(ctx, r.Client, live, func() error { // at: mutate-labels mutate-defaults
		live.Labels = desired.Labels // defect: mutate-labels
		live.Spec = desired.Spec     // defect: mutate-defaults
		return nil
	})
}

func carryOver(desired, live client.Object) {
	desired.SetResourceVersion(live.GetResourceVersion()) // defect: not-merged
	desired.SetAnnotations(live.GetAnnotations())
}

func (r *reconciler) replacesObject() {
	desired, live := desiredDeployment(), &appsv1.Deployment{}
	r.Get(ctx, key, live)
	carryOver(desired, live)
	r.Update(ctx, desired) // at: not-merged carried-over
}

func shardConfig(name, shard string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Data:       map[string]string{"shard": shard}, // defect: shared-name
	}
}

func (r *reconciler) shards(shards []string) {
	for _, shard := range shards {
		r.Update(ctx, shardConfig("app", shard))       // at: shared-name
		r.Update(ctx, shardConfig("app"+shard, shard)) // at: own-names
	}
}

func (r *reconciler) twoStates(pod *corev1.Pod) {
	pod.Status.Reason = "Checking" // defect: two-states
	r.Status().Update(ctx, pod)    // at: two-states one-state
	pod.Status.Reason = "Ready"
	r.Status().Update(ctx, pod) // also: two-states
}

func matches(live, desired *corev1.ServiceAccount) bool {
	if !reflect.DeepEqual(live.OwnerReferences, desired.OwnerReferences) {
		return false
	}
	return reflect.DeepEqual(live.Secrets, desired.Secrets) // defect: foreign-field
}

func (r *reconciler) recreates(desired *corev1.ServiceAccount) {
	var live corev1.ServiceAccount
	r.Get(ctx, key, &live)
	stale := false
	if !matches(&live, desired) {
		stale = true
	}
	if stale {
		r.Delete(ctx, &live)
		r.Create(ctx, desired) // at: foreign-field
	}
}

func (r *reconciler) recreatesByHash(settings map[string]string) {
	var live corev1.Pod
	r.Get(ctx, key, &live)
	hash := ""
	for _, value := range settings { // defect: unstable-hash
		hash += value
	}
	if reflect.DeepEqual(live.Spec, corev1.PodSpec{}) {
		r.passes = 0
	}
	if live.Annotations["hash"] != hash {
		r.Delete(ctx, &live) // at: unstable-hash
	}
	if live.Status.Phase == corev1.PodFailed {
		r.Delete(ctx, &live) // at: failed-pod
	}
}

func (r *reconciler) unguarded() {
	r.Update(ctx, desiredDeployment()) // at: unguarded; defect: unguarded
}

func (r *reconciler) creates() {
	var pods corev1.PodList
	r.List(ctx, &pods, client.MatchingLabels{"app": "web"}) // defect: wrong-selector
	if len(pods.Items) == 0 {
		r.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"name": "web"}}}) // at: wrong-selector
		r.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}}})  // at: right-selector
	}
	name := "web-" + rand.String(5)                                       // defect: random-name
	r.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}) // at: random-name
}

func (r *reconciler) comparesParts(desired corev1.PodSpec) {
	var live corev1.Pod
	r.Get(ctx, key, &live)
	containers := !reflect.DeepEqual(live.Spec.Containers, desired.Containers) // defect: one-of-many
	if containers || !reflect.DeepEqual(live.Spec.NodeSelector, desired.NodeSelector) || !reflect.DeepEqual(live.Spec.Tolerations, desired.Tolerations) {
		r.Update(ctx, &live) // at: one-of-many
	}
}

func (r *reconciler) comparesPlainParts(desired corev1.Container) {
	var live corev1.Pod
	r.Get(ctx, key, &live)
	if !reflect.DeepEqual(live.Spec.Containers[0].Command, desired.Command) {
		r.Update(ctx, &live) // at: no-defaults
	}
}

func (r *reconciler) comparesTypes(desired *corev1.Affinity) {
	var live corev1.Pod
	r.Get(ctx, key, &live)
	if !reflect.DeepEqual(live.Spec.Affinity, *desired) { // defect: two-types
		r.Update(ctx, &live) // at: two-types
	}
}

func (r *reconciler) comparesPointers() {
	var live appsv1.Deployment
	r.Get(ctx, key, &live)
	if live.Spec.Replicas != desiredDeployment().Spec.Replicas { // defect: pointers
		r.Update(ctx, &live) // at: pointers
	}
}

func (r *reconciler) comparesByPatch(desired []byte) {
	var live appsv1.Deployment
	r.Get(ctx, key, &live)
	current, _ := json.Marshal(&live)
	if patch, _ := strategicpatch.CreateTwoWayMergePatch(current, desired, live); string(patch) != "{}" {
		r.Update(ctx, &live) // at: by-patch
	}
}

func withSecrets(live, wanted []corev1.LocalObjectReference) []corev1.LocalObjectReference {
	if wanted == nil {
		return nil // defect: merge-with-gap
	}
	return append(live, wanted...)
}

func withLabels(live map[string]string) map[string]string {
	if len(live) == 0 {
		return nil
	}
	return live
}

func (r *reconciler) mergesAccount(wanted []corev1.LocalObjectReference) {
	var live corev1.ServiceAccount
	r.Get(ctx, key, &live)
	live.ImagePullSecrets = withSecrets(live.ImagePullSecrets, wanted)
	live.Labels = withLabels(live.Labels)
	r.Update(ctx, &live) // at: merge-with-gap merge-of-nothing
}

type action interface{ run(*reconciler) }

type (
	creation struct{ object client.Object }
	update   struct{ object client.Object }
)

func (c creation) run(r *reconciler) { r.Create(ctx, c.object) }

func (u update) run(r *reconciler) {
	r.Update(ctx, u.object) // at: only-on-create
}

func (r *reconciler) plans() {
	var live appsv1.Deployment
	var next action = creation{desiredDeployment()}
	if r.Get(ctx, key, &live) == nil {
		next = update{&live}
	}
	next.run(r) // first: only-on-create
}
