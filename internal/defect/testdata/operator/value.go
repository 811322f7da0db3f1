package operator

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

func condition() corev1.PodCondition {
	return corev1.PodCondition{
		Message:            "ready",
		LastTransitionTime: metav1.Now(),
		LastProbeTime:      metav1.Now(), // defect: clock
	}
}

func (r *reconciler) probes(pod *corev1.Pod) {
	start := time.Now()
	pod.Status.Conditions = append(pod.Status.Conditions[:0], condition())
	r.Status().Update(ctx, pod) // at: clock clock-elsewhere
	pod.Status.Conditions[0].Message = time.Since(start).String()
}

func (r *reconciler) overwritten(config *corev1.ConfigMap) {
	config.Data["at"] = time.Now().String()
	config.Data["at"] = "never"
	config.Data["since"] = r.started.String()
	r.Update(ctx, config) // at: clock-overwritten clock-at-start
}

func annotate(object client.Object, name, value string) {
	annotations := object.GetAnnotations()
	annotations[name] = value
	object.SetAnnotations(annotations)
}

func (r *reconciler) annotated(config *corev1.ConfigMap) {
	var secret corev1.Secret
	r.Get(ctx, key, &secret)
	r.Get(ctx, key, config)
	r.passes++ // defect: own-counter
	annotate(config, "example.com/at", time.Now().String())
	annotate(config, "example.com/id", uuid.NewString())            // defect: random
	annotate(config, "example.com/version", config.ResourceVersion) // defect: version
	annotate(config, "example.com/passes", strconv.Itoa(r.passes))
	r.Update(ctx, config) // at: random version own-counter
}

func (r *reconciler) recounted(pod *corev1.Pod) {
	r.Get(ctx, key, pod)
	pod.Status.ObservedGeneration = 0
	for range pod.Spec.Containers {
		pod.Status.ObservedGeneration++
	}
	r.Status().Update(ctx, pod) // at: recount
}

func (r *reconciler) counted() {
	config, _ := r.typed.Get(ctx, "app", metav1.GetOptions{})
	n, _ := strconv.Atoi(config.Data["n"])
	config.Data["n"] = strconv.Itoa(n + 1)              // defect: counter
	r.typed.Update(ctx, config, metav1.UpdateOptions{}) // at: counter
}

func (r *reconciler) untyped() {
	object := &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"labels": map[string]any{"at": time.Now().Unix()}}, // defect: unstructured-literal
	}}
	unstructured.SetNestedField(object.Object, time.Now().String(), "status", "checked") // defect: unstructured
	r.dynamic.Update(ctx, object, metav1.UpdateOptions{})                                // at: unstructured unstructured-literal
}

func (r *reconciler) applied() {
	config := apply.ConfigMap("app", "default").
		WithLabels(map[string]string{"at": time.Now().String()}).
		WithData(map[string]string{"at": time.Now().String()}) // defect: apply
	r.typed.Apply(ctx, config, metav1.ApplyOptions{}) // at: apply
}

func (r *reconciler) patched(config *corev1.ConfigMap) {
	patch, _ := json.Marshal(map[string]any{"data": map[string]any{
		"other": time.Now(),
		"at":    time.Now(), // defect: patch
	}})
	r.typed.Patch(ctx, "app", types.MergePatchType, patch, metav1.PatchOptions{}) // at: patch
	text := fmt.Sprintf(`{"data":{"at":%q}}`, time.Now())                         // defect: raw-patch
	r.Patch(ctx, config, client.RawPatch(types.MergePatchType, []byte(text)))     // at: raw-patch
}

func (r *reconciler) mutated(config *corev1.ConfigMap) {
	controllerutil.CreateOrUpdate(ctx, r.Client, config, func() error { // at: mutate
		config.Data = map[string]string{"at": time.Now().String()} // defect: mutate
		return nil
	})
}

func (r *reconciler) deferred(pod *corev1.Pod) {
	defer func() {
		r.Status().Update(ctx, pod) // at: deferred
	}()
	pod.Status.Message = time.Now().String() // defect: deferred
	return                                   // first: deferred
}

type part interface{ objects() []client.Object }

type (
	web      struct{}
	database struct{}
)

func (web) objects() []client.Object {
	return []client.Object{
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "app", Labels: map[string]string{"at": time.Now().String()}}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "web", Labels: map[string]string{"at": time.Now().String()}}},
	}
}

func (database) objects() []client.Object {
	labels := map[string]string{"at": time.Now().String()} // defect: kind-and-name
	return []client.Object{&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "app", Labels: labels}}}
}

func (r *reconciler) parts(parts []part) {
	for _, p := range parts {
		for _, object := range p.objects() {
			r.Update(ctx, object) // at: kind-and-name
		}
	}
}

var outbox = make(chan client.Object, 1)

func (r *reconciler) send(object client.Object) {
	outbox <- object
	r.Patch(ctx, <-outbox, client.Merge) // at: opaque-helper
}

func (r *reconciler) sends(pod *corev1.Pod) {
	pod.Status.Message = time.Now().String() // defect: opaque-helper
	r.send(pod)                              // first: opaque-helper
}

func (r *reconciler) conditions(pod *corev1.Pod) {
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, LastProbeTime: metav1.Now()},
		{Type: corev1.PodReady, LastProbeTime: metav1.Now()}, // defect: condition-type
	}
	r.Status().Update(ctx, pod) // at: condition-type
}

func mark(service *corev1.Service, kind string, status metav1.ConditionStatus) {
	meta.SetStatusCondition(&service.Status.Conditions, metav1.Condition{Type: kind, Status: status, LastTransitionTime: metav1.Now()})
}

func (r *reconciler) resets(service *corev1.Service) {
	r.Get(ctx, key, service)
	service.Status = corev1.ServiceStatus{} // defect: condition-reset
	mark(service, "Ready", metav1.ConditionTrue)
	r.Status().Update(ctx, service) // at: condition-reset
}

func (r *reconciler) toggles(service *corev1.Service) {
	r.Get(ctx, key, service)
	mark(service, "Ready", metav1.ConditionUnknown) // defect: condition-toggled
	mark(service, "Ready", metav1.ConditionTrue)
	r.Status().Update(ctx, service) // at: condition-toggled
}

func (r *reconciler) marks(service *corev1.Service) {
	r.Get(ctx, key, service)
	mark(service, "Synced", metav1.ConditionFalse)
	if service.Spec.ClusterIP == "" {
		mark(service, "Ready", metav1.ConditionFalse)
	} else {
		mark(service, "Ready", metav1.ConditionTrue)
	}
	r.Status().Update(ctx, service) // at: condition-kept
}

func (r *reconciler) retries(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" {
		pod.Status.Message = "Waiting since " + time.Now().String()
		return
	}
	pod.Status.Message = "Running since " + time.Now().String() // defect: retried
	retry.RetryOnConflict(retry.DefaultRetry, func() error {    // first: retried
		return r.Status().Update(ctx, pod) // at: retried
	})
}

func setCondition(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) {
	for i := range pod.Status.Conditions {
		if c := &pod.Status.Conditions[i]; c.Type == kind && c.Status != status {
			c.Status, c.LastTransitionTime = status, metav1.Now()
		}
	}
}

func (r *reconciler) togglesByHand(pod *corev1.Pod) {
	r.Get(ctx, key, pod)
	setCondition(pod, corev1.PodReady, corev1.ConditionFalse) // defect: own-setter-toggled
	setCondition(pod, corev1.PodReady, corev1.ConditionTrue)
	r.Status().Update(ctx, pod) // at: own-setter-toggled
}

func (r *reconciler) marksByHand(pod *corev1.Pod) {
	r.Get(ctx, key, pod)
	setCondition(pod, corev1.PodReady, corev1.ConditionTrue)
	r.Status().Update(ctx, pod) // at: own-setter
}

type podConditions []corev1.PodCondition

func (r *reconciler) appends(pod *corev1.Pod, conditions podConditions) {
	pod.Status.Conditions = append(conditions, condition())
	r.Status().Update(ctx, pod) // at: named-list
}
