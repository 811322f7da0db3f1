package controllers

import (
	"context"
	"fmt"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// probeReconciler asks an App's replicas whether they are ready, and reports
// it. Its fault is that it asks them one by one, so that a busy App has changed
// by the time of the write.
type probeReconciler struct {
	client.Client
	faulty bool
}

func setupProbe(mgr ctrl.Manager, faulty bool) error {
	return ctrl.NewControllerManagedBy(mgr).Named("probe").For(&api.App{}, specChanges).
		Complete(&probeReconciler{mgr.GetClient(), faulty})
}

func (r *probeReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	app.Status.ReadyReplicas = r.probe(app.Spec.Replicas)
	app.Status.ObservedGeneration = app.Generation
	if err := r.Status().Update(ctx, &app); err != nil { // guilty: conflict-storm
		return ctrl.Result{}, fmt.Errorf("update status: %w", err)
	}
	return ctrl.Result{}, nil
}

// probe stands in for calls over the network.
func (r *probeReconciler) probe(replicas int32) int32 {
	const roundTrip = 15 * time.Millisecond
	if r.faulty {
		time.Sleep(time.Duration(replicas) * roundTrip)
	} else {
		time.Sleep(roundTrip)
	}
	return replicas
}
