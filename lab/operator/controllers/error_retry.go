package controllers

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// dashboardReconciler publishes an App's dashboard in a namespace where the
// operator has no rights, so every reconcile fails. Its fault is a backoff that its
// author capped, to have retries feel quick in tests.
type dashboardReconciler struct{ client.Client }

func setupDashboard(mgr ctrl.Manager, faulty bool) error {
	var options controller.Options
	if faulty {
		options.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](5*time.Millisecond, 50*time.Millisecond)
	}
	return ctrl.NewControllerManagedBy(mgr).Named("dashboard").For(&api.App{}).WithOptions(options).
		Complete(&dashboardReconciler{mgr.GetClient()})
}

func (r *dashboardReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	dashboard := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "monitoring", Name: app.Name + "-dashboard"},
		Data:       map[string]string{"title": app.Name},
	}
	if err := r.Create(ctx, dashboard); client.IgnoreAlreadyExists(err) != nil { // guilty: error-retry
		return ctrl.Result{}, fmt.Errorf("publish dashboard: %w", err)
	}
	return ctrl.Result{}, nil
}
