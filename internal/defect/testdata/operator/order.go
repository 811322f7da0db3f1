package operator

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
)

func envOf(settings map[string]string) (env []corev1.EnvVar) {
	for name, value := range settings { // defect: map-range
		env = withVariable(env, name, value)
	}
	return env
}

func withVariable(env []corev1.EnvVar, name, value string) []corev1.EnvVar {
	return append(env, corev1.EnvVar{Name: name, Value: value})
}

func (r *reconciler) mapRange(pod *corev1.Pod, settings map[string]string) {
	pod.Spec.Containers = []corev1.Container{{Args: slices.Collect(maps.Keys(settings)), Env: envOf(settings)}} // defect: map-keys
	r.Update(ctx, pod)                                                                                          // at: map-range map-keys
}

func (r *reconciler) sortedByCaller(pod *corev1.Pod, settings map[string]string) {
	env := envOf(settings)
	if len(env) > 1 {
		sort.Slice(env, func(i, j int) bool { return env[i].Name < env[j].Name })
	}
	pod.Spec.Containers[0].Env = env
	r.Update(ctx, pod) // at: sorted-by-caller
}

func sortEnv(pod *corev1.Pod) {
	slices.SortFunc(pod.Spec.Containers[0].Env, func(a, b corev1.EnvVar) int { return strings.Compare(a.Name, b.Name) })
}

func (r *reconciler) sortedInPlace(pod *corev1.Pod, settings map[string]string) {
	pod.Spec.Containers[0].Env = envOf(settings)
	sortEnv(pod)
	r.Update(ctx, pod) // at: sorted-in-place
}

func (r *reconciler) sortedTooLate(pod *corev1.Pod, settings map[string]string) {
	for name := range settings { // defect: sorted-too-late
		pod.Finalizers = append(pod.Finalizers, name)
	}
	r.Update(ctx, pod) // at: sorted-too-late
	sort.Strings(pod.Finalizers)
}

func (r *reconciler) sortedKeys(pod *corev1.Pod, settings map[string]string) {
	var names []string
	for name := range settings {
		names = append(names, name)
	}
	sort.Strings(names)
	for _, name := range names {
		pod.Finalizers = append(pod.Finalizers, name+settings[name])
	}
	pod.Finalizers = append(pod.Finalizers, slices.Sorted(maps.Keys(settings))...)
	r.Update(ctx, pod) // at: sorted-keys
}

func (r *reconciler) objectPerKey(settings map[string]string) {
	for name, value := range settings {
		pod := &corev1.Pod{}
		pod.Finalizers = append(pod.Finalizers, name, value)
		r.Update(ctx, pod) // at: object-per-key
	}
}

func (r *reconciler) filledByIndex(pod *corev1.Pod, settings map[string]string) {
	names, i := make([]string, len(settings)), 0
	for name := range settings { // defect: filled-by-index
		names[i] = name
		i++
	}
	pod.SetFinalizers(names)
	r.Update(ctx, pod) // at: filled-by-index
}

func (r *reconciler) unsortedSet(pod *corev1.Pod, names sets.Set[string]) {
	pod.Finalizers = names.UnsortedList() // defect: unsorted-set
	r.Update(ctx, pod)                    // at: unsorted-set
}

func (r *reconciler) fromLister(service *corev1.Service) {
	pods, _ := r.pods.List(labels.Everything()) // defect: lister
	for _, pod := range pods {
		service.Spec.ExternalIPs = append(service.Spec.ExternalIPs, pod.Status.PodIP)
	}
	r.Update(ctx, service) // at: lister
}

func (r *reconciler) fromCache(config *corev1.ConfigMap) {
	var pods corev1.PodList
	r.List(ctx, &pods) // defect: cache-text
	peers := ""
	for i := range pods.Items {
		peers += pods.Items[i].Name + ","
	}
	config.Data = map[string]string{"peers": peers, "count": fmt.Sprint(len(pods.Items))}
	r.Update(ctx, config) // at: cache-text cache-count
}

func (r *reconciler) hashed(config *corev1.ConfigMap, settings map[string]string) {
	hash := sha256.New()
	for name, value := range settings { // defect: hash two-orders
		hash.Write([]byte(name + value))
	}
	copied := map[string]string{}
	for name, value := range settings {
		copied[name] = value
	}
	text, _ := json.Marshal(copied)
	config.Annotations["hash"] = fmt.Sprintf("%x", hash.Sum(nil))
	config.Annotations["json"] = string(text)
	r.Update(ctx, config) // at: hash two-orders marshalled-map
}

func (r *reconciler) rendered(config *corev1.ConfigMap, settings map[string]string) {
	var text strings.Builder
	for name, value := range maps.All(settings) { // defect: builder
		fmt.Fprintf(&text, "%s=%s\n", name, value)
	}
	config.Data["app.conf"] = text.String()
	r.Update(ctx, config) // at: builder
}

// model holds its pod twice.
type model struct {
	objects []*corev1.Pod
	main    *corev1.Pod
}

func (m *model) add(pod *corev1.Pod) { m.objects, m.main = append(m.objects, pod), pod }

func addCommand(container *corev1.Container, settings map[string]string) {
	for name := range settings { // defect: alias
		container.Command = append(container.Command, name)
	}
}

func (r *reconciler) aliased(m *model, settings map[string]string) {
	m.add(&corev1.Pod{})
	addCommand(&m.main.Spec.Containers[0], settings)
	r.Update(ctx, m.objects[0]) // at: alias
}

func (r *reconciler) ownCommand(pod *corev1.Pod) {
	r.Update(ctx, pod) // at: alias-elsewhere
}

func (r *reconciler) copiesReply(service *corev1.Service, body []byte) error {
	var reply struct{ Peers []struct{ Range string } }
	if err := json.Unmarshal(body, &reply); err != nil {
		return err
	}
	var ranges []string
	for _, peer := range reply.Peers {
		ranges = append(ranges, peer.Range) // defect: decoded-reply
	}
	service.Spec.LoadBalancerSourceRanges = ranges
	return r.Update(ctx, service) // at: decoded-reply
}
