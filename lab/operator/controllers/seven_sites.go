package controllers

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// stackReconciler writes an App's seven configuration files through one helper,
// all of them in every reconcile. Its fault is that one file says when it was made.
type stackReconciler struct {
	client.Client
	faulty bool
}

func setupStack(mgr ctrl.Manager, faulty bool) error {
	return ctrl.NewControllerManagedBy(mgr).Named("stack").For(&api.App{}).Owns(&corev1.ConfigMap{}).
		Complete(&stackReconciler{mgr.GetClient(), faulty})
}

func (r *stackReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.apply(ctx, &app, "server", map[string]string{"image": app.Spec.Image}); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.apply(ctx, &app, "proxy", map[string]string{"upstream": app.Name}); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.apply(ctx, &app, "cache", map[string]string{"size": "64Mi"}); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.apply(ctx, &app, "logging", map[string]string{"level": "info"}); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.apply(ctx, &app, "alerts", r.alerts(&app)); err != nil { // guilty: seven-sites
		return ctrl.Result{}, err
	}
	if err := r.apply(ctx, &app, "tracing", map[string]string{"ratio": "0.01"}); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.apply(ctx, &app, "backup", map[string]string{"schedule": "@daily"})
}

func (r *stackReconciler) alerts(app *api.App) map[string]string {
	data := map[string]string{"down": fmt.Sprintf("up{app=%q} == 0", app.Name)}
	if r.faulty {
		data["generatedAt"] = time.Now().UTC().Format(time.RFC3339Nano)
	}
	return data
}

func (r *stackReconciler) apply(ctx context.Context, app *api.App, name string, data map[string]string) error {
	configMap := &corev1.ConfigMap{ObjectMeta: childOf(app, app.Name+"-"+name), Data: data}
	err := r.Update(ctx, configMap) // guilty: seven-sites-helper
	if apierrors.IsNotFound(err) {
		return r.Create(ctx, configMap)
	}
	return err
}
