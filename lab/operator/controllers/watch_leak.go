package controllers

import (
	"context"

	"k8s.io/apimachinery/pkg/watch"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// peersReconciler watches an App's peers, from the time of its last edit. Its fault is that it leaves the earlier watches open.
type peersReconciler struct {
	client.WithWatch
	faulty bool
	open   watch.Interface
}

func setupPeers(mgr ctrl.Manager, faulty bool) error {
	watcher, err := client.NewWithWatch(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme()})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).Named("peers").For(&api.App{}).Complete(&peersReconciler{WithWatch: watcher, faulty: faulty})
}

func (r *peersReconciler) Reconcile(ctx context.Context, req ctrl.Request) (_ ctrl.Result, err error) {
	if r.open != nil && !r.faulty {
		r.open.Stop()
	}
	if r.open, err = r.Watch(context.WithoutCancel(ctx), &api.List[api.App]{}, client.InNamespace(req.Namespace)); err == nil {
		go drain(r.open)
	}
	return ctrl.Result{}, err
}

func drain(peers watch.Interface) {
	for open := true; open; {
		_, open = <-peers.ResultChan()
	}
}
