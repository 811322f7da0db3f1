package fleet

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/kube"
)

// podCache follows one node's pods. An address is reused soon after its pod
// has gone, so polling would not do.
type podCache struct {
	stores    []cache.Store
	hasSynced []cache.InformerSynced
	changed   chan struct{}
}

// watchPods needs rights only in the namespaces, if any are given.
func watchPods(ctx context.Context, running *sync.WaitGroup, c kube.Client, node string, namespaces []string) *podCache {
	p := &podCache{changed: make(chan struct{}, 1)}
	notify := func(any) {
		select {
		case p.changed <- struct{}{}:
		default:
		}
	}
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewListWatchFromClient(c.CoreV1().RESTClient(), "pods", namespace, fields.OneTermEqualSelector("spec.nodeName", node)),
			ObjectType:    &corev1.Pod{},
			Handler:       cache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, pod any) { notify(pod) }},
			Transform: func(o any) (any, error) {
				if pod, ok := o.(*corev1.Pod); ok {
					pod.ManagedFields, pod.Spec.Volumes, pod.Spec.InitContainers = nil, nil, nil
				}
				return o, nil
			},
		})
		p.stores, p.hasSynced = append(p.stores, store), append(p.hasSynced, informer.HasSynced)
		running.Go(func() { informer.RunWithContext(ctx) })
	}
	return p
}

func (p *podCache) synced(ctx context.Context) bool {
	return cache.WaitForCacheSync(ctx.Done(), p.hasSynced...)
}

func (p *podCache) list() (pods []*corev1.Pod) {
	for _, store := range p.stores {
		for _, o := range store.List() {
			pods = append(pods, o.(*corev1.Pod))
		}
	}
	return pods
}

func (p *podCache) latest(_ context.Context, t *target.Target) (*corev1.Pod, error) {
	for _, store := range p.stores {
		if o, ok, _ := store.Get(t.Pod); ok {
			return o.(*corev1.Pod), nil
		}
	}
	return nil, apierrors.NewNotFound(corev1.Resource("pods"), t.Pod.Name)
}
