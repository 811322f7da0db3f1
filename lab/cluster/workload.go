package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"
)

// Workload describes pods and the objects that own them.
type Workload struct {
	// Kind is Deployment (the default), StatefulSet, DaemonSet or Pod.
	Kind            string
	Namespace, Name string
	// Labels and Annotations go on the workload object.
	Labels, Annotations map[string]string
	// Replicas is 1 by default. They are spread over the nodes, unless the
	// template names one. A DaemonSet has one on each node.
	Replicas int
	// Template may be empty. By default its label is app=Name, its service
	// account Name, and its container "manager".
	Template corev1.PodTemplateSpec
	Runtime
}

// Deploy creates a workload with its namespace, service account and pods, as
// the controllers would, and returns when the pods are running.
//
// A running kube-controller-manager would create pods of its own beside these,
// so start it afterwards: it then accepts those of a Deployment.
func (c *Cluster) Deploy(ctx context.Context, w Workload) ([]*Pod, error) {
	w.setDefaults(c.options.Nodes)
	if err := c.createServiceAccount(ctx, w.Namespace, w.Template.Spec.ServiceAccountName); err != nil {
		return nil, err
	}
	if c.options.Real {
		return c.deployReal(ctx, w)
	}
	owners, err := c.createOwners(ctx, &w)
	if err != nil {
		return nil, fmt.Errorf("create %s %s/%s: %w", w.Kind, w.Namespace, w.Name, err)
	}
	var pods []*Pod
	for i := range w.Replicas {
		object := &corev1.Pod{ObjectMeta: w.Template.ObjectMeta, Spec: w.Template.Spec}
		object.OwnerReferences = owners
		object.Spec.NodeName = cmp.Or(object.Spec.NodeName, c.Nodes()[i%c.options.Nodes])
		switch w.Kind {
		case "Pod":
			object.Name = w.Name
		case "StatefulSet":
			object.Name = fmt.Sprintf("%s-%d", w.Name, i)
		default:
			object.GenerateName = owners[0].Name + "-"
		}
		object, err := c.Client.CoreV1().Pods(w.Namespace).Create(ctx, object, metav1.CreateOptions{})
		if err != nil {
			return nil, err
		}
		pod, err := c.RunPod(ctx, object, w.Runtime)
		if err != nil {
			return nil, err
		}
		pods = append(pods, pod)
	}
	return pods, nil
}

func (w *Workload) setDefaults(nodes int) {
	w.Kind, w.Namespace, w.Replicas = cmp.Or(w.Kind, "Deployment"), cmp.Or(w.Namespace, "default"), max(w.Replicas, 1)
	if w.Kind == "DaemonSet" {
		w.Replicas = nodes
	}
	w.Template = *w.Template.DeepCopy()
	if len(w.Template.Labels) == 0 {
		w.Template.Labels = map[string]string{"app": w.Name}
	}
	spec := &w.Template.Spec
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, w.Name)
	if len(spec.Containers) == 0 {
		spec.Containers = make([]corev1.Container, 1)
	}
	for i := range spec.Containers {
		container := &spec.Containers[i]
		container.Name = cmp.Or(container.Name, "manager")
		container.Image = cmp.Or(container.Image, "registry.example/"+w.Name+":v1")
	}
}

// createOwners creates the workload's objects and returns the pods' owner references.
func (c *Cluster) createOwners(ctx context.Context, w *Workload) ([]metav1.OwnerReference, error) {
	var (
		apps     = c.Client.AppsV1()
		meta     = metav1.ObjectMeta{Name: w.Name, Labels: w.Labels, Annotations: w.Annotations}
		selector = &metav1.LabelSelector{MatchLabels: maps.Clone(w.Template.Labels)}
		replicas = ptr.To(int32(w.Replicas))
		create   metav1.CreateOptions
	)
	switch w.Kind {
	case "Pod":
		return nil, nil
	case "StatefulSet":
		set, err := apps.StatefulSets(w.Namespace).Create(ctx, &appsv1.StatefulSet{
			ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: replicas, Selector: selector, Template: w.Template},
		}, create)
		return controlledBy(set, w.Kind), err
	case "DaemonSet":
		set, err := apps.DaemonSets(w.Namespace).Create(ctx, &appsv1.DaemonSet{
			ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: w.Template},
		}, create)
		return controlledBy(set, w.Kind), err
	case "Deployment":
		deployment, err := apps.Deployments(w.Namespace).Create(ctx, &appsv1.Deployment{
			ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: replicas, Selector: selector, Template: w.Template},
		}, create)
		if err != nil {
			return nil, err
		}
		hash := rand.String(10)
		w.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
		set, err := apps.ReplicaSets(w.Namespace).Create(ctx, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: w.Name + "-" + hash, Labels: w.Template.Labels, OwnerReferences: controlledBy(deployment, w.Kind)},
			Spec:       appsv1.ReplicaSetSpec{Replicas: replicas, Selector: &metav1.LabelSelector{MatchLabels: w.Template.Labels}, Template: w.Template},
		}, create)
		return controlledBy(set, "ReplicaSet"), err
	}
	return nil, fmt.Errorf("unknown kind %q", w.Kind)
}

func controlledBy(owner metav1.Object, kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind(kind))}
}
