package scenario

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// kind is a resource, or its status subresource.
type kind struct {
	resource    schema.GroupVersionResource
	name        string
	subresource []string
}

var (
	apps        = kind{resource: api.GroupVersion.WithResource("apps"), name: "App"}
	artifacts   = kind{resource: api.GroupVersion.WithResource("artifacts"), name: "Artifact"}
	databases   = kind{resource: api.GroupVersion.WithResource("databases"), name: "Database"}
	configMaps  = kind{resource: corev1.SchemeGroupVersion.WithResource("configmaps"), name: "ConfigMap"}
	limitRanges = kind{resource: corev1.SchemeGroupVersion.WithResource("limitranges"), name: "LimitRange"}
	deployments = kind{resource: appsv1.SchemeGroupVersion.WithResource("deployments"), name: "Deployment"}
)

func (k kind) status() kind {
	k.subresource = []string{"status"}
	return k
}

func (r *Run) client(k kind) dynamic.ResourceInterface {
	return r.lab.Dynamic.Resource(k.resource).Namespace(r.Namespace)
}

// create makes an object from JSON that lacks its kind and name.
func (r *Run) create(k kind, name, format string, args ...any) {
	var object unstructured.Unstructured
	if !r.check(json.Unmarshal(fmt.Appendf(nil, format, args...), &object.Object)) {
		return
	}
	object.SetGroupVersionKind(k.resource.GroupVersion().WithKind(k.name))
	object.SetName(name)
	_, err := r.client(k).Create(r.ctx, &object, metav1.CreateOptions{FieldManager: "kubectl-create"})
	r.check(err)
}

// patch sends a merge patch as the given field manager.
func (r *Run) patch(manager string, k kind, name, format string, args ...any) {
	_, err := r.client(k).Patch(r.ctx, name, types.MergePatchType, fmt.Appendf(nil, format, args...),
		metav1.PatchOptions{FieldManager: manager}, k.subresource...)
	r.check(err)
}

// field returns a field of an object as text, which is empty if either is absent.
func (r *Run) field(k kind, name string, path ...string) string {
	object, err := r.client(k).Get(r.ctx, name, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	value, found, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	if !found {
		return ""
	}
	return fmt.Sprint(value)
}

// app creates an App with so many components.
func (r *Run) app(name string, components int) {
	spec := api.AppSpec{Image: image(name, 0), Replicas: 3, PollSeconds: 20, Components: map[string]string{}}
	for i := range components {
		spec.Components[component(i)] = componentVersion(i)
	}
	r.create(apps, name, `{"spec":%s}`, asJSON(spec))
}

// apps creates n Apps and returns their names.
func (r *Run) apps(n, components int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint("shop-", i)
		r.app(names[i], components)
	}
	return names
}

func component(i int) string {
	parts := []string{"api", "cart", "search", "billing", "mail", "web", "stock", "auth"}
	return fmt.Sprintf("%s-%d", parts[i%len(parts)], i/len(parts))
}

func componentVersion(i int) string { return fmt.Sprintf("1.%d.0", i%7) }

// commit makes up the nth commit of a repository.
func commit(n int) string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, n)))[:12] }

func image(name string, n int) string { return "registry.example/" + name + ":" + commit(n) }

// release gives an App a new image, as a deployment pipeline would.
func (r *Run) release(app string, n int) {
	r.patch("pipeline", apps, app, `{"spec":{"image":%q}}`, image(app, n))
}

func asJSON[T any](value T) []byte {
	data, _ := json.Marshal(value) // The lab's own types always encode.
	return data
}

// every calls step with 1, 2, 3 and so on, in the background, until the scenario stops.
func (r *Run) every(period time.Duration, step func(n int)) {
	r.actors.Go(func() {
		for n := 1; r.ctx.Err() == nil; n++ {
			next := time.Now().Add(period)
			step(n)
			r.sleep(time.Until(next))
		}
	})
}

func (r *Run) sleep(d time.Duration) {
	select {
	case <-r.ctx.Done():
	case <-time.After(d):
	}
}

// await polls until done says so, or the scenario stops.
func (r *Run) await(what string, done func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); r.ctx.Err() == nil && !done(); r.sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.check(fmt.Errorf("gave up waiting for %s", what))
		}
	}
}
