package controllers

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// settingsReconciler writes a ConfigMap for each of an App's components without
// looking whether it differs. That is harmless while reconciles are rare. Its fault
// is that it repeats the reconcile every two seconds, in case of drift.
type settingsReconciler struct {
	client.Client
	resync time.Duration
}

func setupSettings(mgr ctrl.Manager, faulty bool) error {
	r := &settingsReconciler{Client: mgr.GetClient(), resync: 10 * time.Minute}
	if faulty {
		r.resync = 2 * time.Second
	}
	return ctrl.NewControllerManagedBy(mgr).Named("settings").For(&api.App{}, specChanges).Complete(r)
}

func (r *settingsReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	for name, version := range app.Spec.Components {
		settings := &corev1.ConfigMap{ObjectMeta: childOf(&app, app.Name+"-"+name), Data: map[string]string{"version": version}}
		err := r.Update(ctx, settings) // guilty: noop-writes
		if apierrors.IsNotFound(err) {
			err = r.Create(ctx, settings)
		}
		if err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{RequeueAfter: r.resync}, nil
}
