package controllers

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

const healthPeriod = 3 * time.Second

// healthReconciler records when it last checked an App. Its fault is that it
// also wakes on status changes, its own included.
type healthReconciler struct{ client.Client }

func setupHealth(mgr ctrl.Manager, faulty bool) error {
	b := ctrl.NewControllerManagedBy(mgr).Named("health")
	if faulty {
		b = b.For(&api.App{})
	} else {
		b = b.For(&api.App{}, specChanges)
	}
	return b.Complete(&healthReconciler{mgr.GetClient()})
}

func (r *healthReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	app.Status.ObservedGeneration = app.Generation
	app.Status.LastChecked = ptr.To(metav1.NowMicro())
	if err := r.Status().Update(ctx, &app); err != nil { // guilty: self-changing-value
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: healthPeriod}, nil
}
