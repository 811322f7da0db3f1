// Package plain is a controller in the style of client-go's sample: an
// informer, a workqueue and a typed client, with no metrics and no log.
package plain

import (
	"context"
	"net/http"
	_ "net/http/pprof" // Served on the default mux.
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const revisionAnnotation = "lab.churnctl.example/revision"

type controller struct {
	client kubernetes.Interface
	lister listers.ConfigMapLister
	queue  workqueue.TypedRateLimitingInterface[cache.ObjectName]
}

// Run numbers the revisions of a namespace's ConfigMaps until ctx ends. Its
// fault is that it counts its own write as a revision.
func Run(ctx context.Context, config *rest.Config, namespace, pprofAddr string) error {
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(namespace))
	configMaps := factory.Core().V1().ConfigMaps()
	c := &controller{
		client: client,
		lister: configMaps.Lister(),
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[cache.ObjectName]()),
	}
	defer c.queue.ShutDown()
	if _, err := configMaps.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    c.enqueue,
		UpdateFunc: func(_, object any) { c.enqueue(object) },
	}); err != nil {
		return err
	}
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	go c.runWorker(ctx)

	failed := make(chan error, 1)
	if pprofAddr != "" {
		go func() { failed <- http.ListenAndServe(pprofAddr, nil) }()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (c *controller) enqueue(object any) {
	c.queue.Add(cache.MetaObjectToName(object.(*corev1.ConfigMap)))
}

func (c *controller) runWorker(ctx context.Context) {
	for c.processNextItem(ctx) {
	}
}

func (c *controller) processNextItem(ctx context.Context) bool {
	key, shutdown := c.queue.Get()
	if shutdown {
		return false
	}
	defer c.queue.Done(key)
	if err := c.sync(ctx, key); err != nil {
		c.queue.AddRateLimited(key)
	} else {
		c.queue.Forget(key)
	}
	return true
}

func (c *controller) sync(ctx context.Context, key cache.ObjectName) error {
	cached, err := c.lister.ConfigMaps(key.Namespace).Get(key.Name)
	if err != nil {
		return nil // Deleted.
	}
	configMap := cached.DeepCopy()
	revision, _ := strconv.Atoi(configMap.Annotations[revisionAnnotation])
	metav1.SetMetaDataAnnotation(&configMap.ObjectMeta, revisionAnnotation, strconv.Itoa(revision+1))
	_, err = c.client.CoreV1().ConfigMaps(key.Namespace).Update(ctx, configMap, metav1.UpdateOptions{}) // guilty: client-go
	return err
}
