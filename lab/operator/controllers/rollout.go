package controllers

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// rolloutReconciler passes an App's image on to its Deployment and reports the
// rollout in the App's status. It has no fault, and wakes on every step.
type rolloutReconciler struct{ client.Client }

func setupRollout(mgr ctrl.Manager, _ bool) error {
	return ctrl.NewControllerManagedBy(mgr).Named("rollout").For(&api.App{}).Owns(&appsv1.Deployment{}).
		Complete(&rolloutReconciler{mgr.GetClient()})
}

func (r *rolloutReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var deployment appsv1.Deployment
	if err := r.Get(ctx, req.NamespacedName, &deployment); apierrors.IsNotFound(err) {
		return ctrl.Result{}, r.Create(ctx, deploymentFor(&app))
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if container := &deployment.Spec.Template.Spec.Containers[0]; container.Image != app.Spec.Image {
		container.Image = app.Spec.Image
		return ctrl.Result{}, r.Update(ctx, &deployment)
	}
	if app.Status.ReadyReplicas == deployment.Status.ReadyReplicas && app.Status.ObservedGeneration == app.Generation {
		return ctrl.Result{}, nil
	}
	app.Status.ReadyReplicas, app.Status.ObservedGeneration = deployment.Status.ReadyReplicas, app.Generation
	return ctrl.Result{}, r.Status().Update(ctx, &app)
}
