package controllers

import (
	"context"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// scanTime is how long the image scanner takes to answer.
const scanTime = 300 * time.Millisecond

// scanReconciler waits for a scan of each new image, which costs it no CPU.
// Its fault is that it keeps controller-runtime's default of one worker.
type scanReconciler struct{ client.Client }

func setupScan(mgr ctrl.Manager, faulty bool) error {
	var options controller.Options
	if !faulty {
		options.MaxConcurrentReconciles = 32
	}
	return ctrl.NewControllerManagedBy(mgr).Named("scan").For(&api.App{}, specChanges).WithOptions(options).
		Complete(&scanReconciler{mgr.GetClient()})
}

func (r *scanReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	time.Sleep(scanTime) // guilty: backlog
	patch := client.MergeFrom(app.DeepCopyObject().(client.Object))
	app.Status.ObservedGeneration = app.Generation
	return ctrl.Result{}, r.Status().Patch(ctx, &app, patch)
}
