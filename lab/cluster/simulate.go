package cluster

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// SimulatePods stands in for the scheduler and the kubelet until ctx ends: the
// pods that controllers create in a namespace become Ready, with nothing behind
// them, and deleted ones go away. Each step takes up to one period.
func (c *Cluster) SimulatePods(ctx context.Context, namespace string, period time.Duration) {
	pods := c.Client.CoreV1().Pods(namespace)
	for ctx.Err() == nil {
		// Whatever fails is seen again in the next round.
		if list, err := pods.List(ctx, metav1.ListOptions{}); err == nil {
			for _, pod := range list.Items {
				switch {
				case pod.DeletionTimestamp != nil:
					_ = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)})
				case pod.Spec.NodeName == "":
					_ = pods.Bind(ctx, &corev1.Binding{
						ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Kind: "Node", Name: c.Nodes()[0]},
					}, metav1.CreateOptions{})
				case pod.Status.Phase == corev1.PodPending:
					_ = c.setStatus(ctx, namespace, pod.Name, func(pod *corev1.Pod) { c.markRunning(pod, c.NewIP()) })
				}
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(period):
		}
	}
}

// Expose creates a Service for one port of a pod, through which the API server
// can call a webhook. Nothing else can reach the Service's address.
func (c *Cluster) Expose(ctx context.Context, name string, selector map[string]string, pod *Pod, port int) error {
	service, err := c.Client.CoreV1().Services(pod.Namespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ServiceSpec{Selector: selector, Ports: []corev1.ServicePort{{Port: int32(port)}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	c.route(service.Spec.ClusterIP, port, pod.Address(port))
	return nil
}
