package controllers

import (
	"context"
	"fmt"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// fleetReconciler counts Apps in the status of a cluster-scoped Fleet. Its
// fault is a message that says how long the count took.
type fleetReconciler struct {
	client.Client
	faulty bool
}

func setupFleet(mgr ctrl.Manager, faulty bool) error {
	return ctrl.NewControllerManagedBy(mgr).For(&api.Fleet{}).Complete(&fleetReconciler{mgr.GetClient(), faulty})
}

func (r *fleetReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	start := time.Now()
	var fleet api.Fleet
	if err := r.Get(ctx, req.NamespacedName, &fleet); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var apps api.List[api.App]
	if err := r.List(ctx, &apps); err != nil {
		return ctrl.Result{}, err
	}
	fleet.Status.Apps, fleet.Status.Message = len(apps.Items), "Counted"
	if r.faulty {
		fleet.Status.Message = fmt.Sprintf("Counted in %s at %s", time.Since(start), start.UTC().Format(time.StampMilli))
	}
	return ctrl.Result{}, r.Status().Update(ctx, &fleet) // guilty: cluster-scoped-loop
}
