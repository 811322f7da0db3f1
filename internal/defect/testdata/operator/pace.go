package operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func (r *reconciler) polls(pod *corev1.Pod) (reconcile.Result, error) {
	if err := r.Get(ctx, key, pod); err != nil { // at: no-unit fixed-retry
		return reconcile.Result{RequeueAfter: time.Second}, nil // defect: fixed-retry
	}
	if pod.Spec.NodeName == "" {
		return soon(), nil
	}
	return reconcile.Result{RequeueAfter: 10 * time.Minute}, nil
}

func soon() reconcile.Result {
	return reconcile.Result{RequeueAfter: 30} // defect: no-unit
}

func (r *reconciler) rests(pod *corev1.Pod) (reconcile.Result, error) {
	if err := r.Get(ctx, key, pod); err != nil { // at: long-period backs-off
		return reconcile.Result{}, fmt.Errorf("cannot fetch the pod of the app: %w", err)
	}
	if pod.Spec.NodeName == "" {
		return reconcile.Result{}, fmt.Errorf("pod %s has not been given a node", pod.Name) // defect: own-error
	}
	return reconcile.Result{RequeueAfter: time.Hour}, errors.New("pod")
}

type watcher struct{}

func (*watcher) Reconcile(context.Context, reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, nil // at: open-watch filtered-watch low-ceiling open-handler filtered-handler
}

func (w *watcher) setUp(b *builder.Builder) {
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Millisecond, time.Second) // defect: low-ceiling
	b.For(&corev1.Pod{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Node{}, &handler.EnqueueRequestForObject{}). // defect: open-watch
		WithOptions(controller.Options{RateLimiter: limiter}).
		Complete(w)
}

func (w *watcher) inform(list cache.ListerWatcher) {
	cache.NewSharedInformer(list, &corev1.Secret{}, 0).AddEventHandler(cache.ResourceEventHandlerFuncs{ // defect: open-handler
		UpdateFunc: func(old, now any) {
			if old.(*corev1.Secret).ResourceVersion != now.(*corev1.Secret).ResourceVersion {
				w.Reconcile(ctx, reconcile.Request{})
			}
		},
	})
	cache.NewSharedInformer(list, &corev1.Service{}, 0).AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: w.onService})
}

func (w *watcher) onService(old, now any) {
	if old.(*corev1.Service).Generation != now.(*corev1.Service).Generation {
		w.Reconcile(ctx, reconcile.Request{})
	}
}

func setUpAnother(b *builder.Builder, other reconcile.Reconciler) {
	b.For(&corev1.Pod{}).Complete(other)
}

func (r *reconciler) spins(work chan int) {
	for {
		select { // at: default; defect: default
		case n := <-work:
			r.passes = n
		default:
		}
	}
}

func (r *reconciler) naps(work chan int) {
	for {
		select { // at: default-with-sleep
		case n := <-work:
			r.passes = n
		default:
			time.Sleep(time.Second)
		}
	}
}

func (r *reconciler) takeAll(work chan int) {
	for range len(work) { // at: polled-queue polled-with-sleep no-period
		r.passes = <-work
	}
}

func (r *reconciler) pollsQueue(work chan int) {
	for {
		r.takeAll(work) // first: polled-queue; defect: polled-queue
	}
}

func (r *reconciler) pollsSlowly(work chan int) {
	for {
		r.takeAll(work) // first: polled-with-sleep
		time.Sleep(time.Second)
	}
}

func (r *reconciler) pollsUntil(work chan int) {
	poll := func() {
		r.takeAll(work) // first: no-period
	}
	wait.Until(poll, 0, ctx.Done()) // defect: no-period
}

func follow(source cache.Watcher) {
	events, _ := source.Watch(metav1.ListOptions{}) // at: reopened reopened-later
	for range events.ResultChan() {
	}
}

func followsAgain(source cache.Watcher) {
	for ctx.Err() == nil {
		follow(source) // first: reopened; defect: reopened
	}
}

func followsLater(source cache.Watcher) {
	for ctx.Err() == nil {
		follow(source) // first: reopened-later
		time.Sleep(time.Second)
	}
}

func (r *reconciler) staysAfterCancel(work chan int) {
	for {
		select { // at: done; defect: done
		case <-ctx.Done():
			break
		case n := <-work:
			r.passes = n
		}
	}
}

func (r *reconciler) dropsClosed() {
	work := make(chan int)
	close(work)
	for {
		select { // at: closed-and-dropped
		case <-ctx.Done():
			return
		case n, open := <-work:
			if !open {
				work = nil
				continue
			}
			r.passes = n
		}
	}
}

func (r *reconciler) readsClosed() {
	watch, _ := r.typed.Watch(ctx, listAll)
	for {
		event, open := <-watch.ResultChan() // at: closed-watch; defect: closed-watch
		if !open {
			continue
		}
		r.pending = []string{string(event.Type)}
	}
}

func (r *reconciler) sleeps(pod *corev1.Pod) {
	time.Sleep(time.Second) // at: sleep; defect: sleep
	r.Get(ctx, key, pod)    // at: no-sleep
	r.Update(ctx, pod)      // at: sleep-before-read
	r.Get(ctx, key, pod)
	time.Sleep(time.Second) // defect: sleep-after-read
	r.Update(ctx, pod)      // at: sleep-after-read
}

func (r *reconciler) awaits(pod *corev1.Pod) (reconcile.Result, error) {
	if len(pod.Finalizers) == 0 { // at: missing-object
		r.Update(ctx, pod)
		return reconcile.Result{RequeueAfter: time.Millisecond}, nil
	}
	if err := r.Get(ctx, key, pod); err != nil {
		return reconcile.Result{RequeueAfter: time.Second}, nil // defect: missing-object
	}
	return reconcile.Result{}, nil
}

func (r *reconciler) fails(pod *corev1.Pod) (reconcile.Result, error) {
	if err := r.Get(ctx, key, pod); err != nil { // at: ignored-result
		return reconcile.Result{RequeueAfter: time.Second}, err
	}
	return reconcile.Result{}, nil
}

func (r *reconciler) works(queue workqueue.TypedInterface[int]) {
	for {
		select { // at: default-with-queue
		case <-ctx.Done():
			return
		default:
		}
		r.passes, _ = queue.Get()
	}
}

func (r *reconciler) notifies(listeners []chan int) {
	for _, listener := range listeners {
		select { // at: default-for-each
		case listener <- r.passes:
		default:
		}
	}
}

type scaffolded struct{}

func (*scaffolded) Reconcile(context.Context, reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, nil // at: passed-reconciler
}

func newScaffolded() reconcile.Reconciler { return &scaffolded{} }

func addScaffolded(b *builder.Builder) { add(b, newScaffolded()) }

func add(b *builder.Builder, r reconcile.Reconciler) {
	b.For(&corev1.Pod{}).Complete(r) // defect: passed-reconciler
}
