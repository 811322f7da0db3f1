package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"
)

// fieldManager is the name under which the administrator's clients write.
const fieldManager = "lab"

// CreateNamespace creates a namespace unless it exists.
func (c *Cluster) CreateNamespace(ctx context.Context, name string) error {
	_, err := c.Client.CoreV1().Namespaces().Create(ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return ignoreExists(err)
}

// DeleteNamespace kills a namespace's pods and removes it with all that it
// holds, finalizers permitting. It needs no kube-controller-manager.
func (c *Cluster) DeleteNamespace(ctx context.Context, name string) error {
	for _, pod := range c.podsWhere(func(p *Pod) bool { return p.Namespace == name }) {
		pod.stop()
		c.forget(pod)
	}
	now := metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}
	for _, resource := range []string{"clusterrolebindings", "clusterroles"} {
		if err := c.Dynamic.Resource(rbacv1.SchemeGroupVersion.WithResource(resource)).
			DeleteCollection(ctx, now, metav1.ListOptions{LabelSelector: namespaceLabel + "=" + name}); err != nil {
			return err
		}
	}
	// Once it is terminating, nothing new can be created in it.
	namespaces := c.Client.CoreV1().Namespaces()
	if err := namespaces.Delete(ctx, name, now); err != nil {
		return ignoreMissing(err)
	}
	lists, err := c.Client.Discovery().ServerPreferredNamespacedResources()
	if len(lists) == 0 {
		return err
	}
	for _, list := range lists {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Verbs.String(), "deletecollection") {
				continue
			}
			err := c.Dynamic.Resource(version.WithResource(resource.Name)).Namespace(name).DeleteCollection(ctx, now, metav1.ListOptions{})
			if ignoreMissing(err) != nil {
				return fmt.Errorf("delete %s in %s: %w", resource.Name, name, err)
			}
		}
	}
	return await(ctx, nil, func(ctx context.Context) error {
		namespace, err := namespaces.Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			namespace.Spec.Finalizers = nil
			_, err = namespaces.Finalize(ctx, namespace, metav1.UpdateOptions{})
		}
		return ignoreMissing(err)
	})
}

// Apply applies YAML or JSON manifests, server-side and in order. Objects that
// name no namespace go to the given one. It waits for a custom resource's kind to be served.
func (c *Cluster) Apply(ctx context.Context, namespace, manifests string) error {
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096)
	for {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if len(object.Object) == 0 {
			continue
		}
		if err := c.apply(ctx, namespace, &object); err != nil {
			return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
}

func (c *Cluster) apply(ctx context.Context, namespace string, object *unstructured.Unstructured) error {
	if object.GetNamespace() != "" {
		namespace = object.GetNamespace()
	}
	client, err := c.clientFor(object.GroupVersionKind(), namespace)
	if err != nil {
		return err
	}
	if _, err := client.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true}); err != nil {
		return err
	}
	if object.GetKind() != "CustomResourceDefinition" {
		return nil
	}
	group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
	versions, _, _ := unstructured.NestedSlice(object.Object, "spec", "versions")
	for _, v := range versions {
		if version, _ := v.(map[string]any); version["served"] == true {
			return await(ctx, nil, func(context.Context) error {
				_, err := c.clientFor(schema.GroupVersionKind{Group: group, Version: fmt.Sprint(version["name"]), Kind: kind}, "")
				return err
			})
		}
	}
	return nil
}

func (c *Cluster) clientFor(kind schema.GroupVersionKind, namespace string) (dynamic.ResourceInterface, error) {
	list, err := c.Client.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if err != nil {
		return nil, err
	}
	for _, resource := range list.APIResources {
		if resource.Kind != kind.Kind || strings.Contains(resource.Name, "/") {
			continue
		}
		client := c.Dynamic.Resource(kind.GroupVersion().WithResource(resource.Name))
		if resource.Namespaced {
			return client.Namespace(namespace), nil
		}
		return client, nil
	}
	return nil, fmt.Errorf("%s is not served", kind)
}

func ignoreMissing(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
