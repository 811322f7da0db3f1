package controllers

import (
	"context"
	"hash/crc32"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/yaml"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// reloadReconciler checks an App against the namespace's ConfigMaps. It has no
// switch: it wakes on every event of either kind, which costs nothing until
// somebody else changes one all the time.
type reloadReconciler struct{ client.Client }

func setupReload(mgr ctrl.Manager, _ bool) error {
	r := &reloadReconciler{mgr.GetClient()}
	return ctrl.NewControllerManagedBy(mgr).Named("reload").For(&api.App{}).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.allApps)).Complete(r)
}

func (r *reloadReconciler) allApps(ctx context.Context, changed client.Object) (requests []ctrl.Request) {
	var apps api.List[api.App]
	if err := r.List(ctx, &apps, client.InNamespace(changed.GetNamespace())); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list Apps")
	}
	for i := range apps.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&apps.Items[i])})
	}
	return requests
}

func (r *reloadReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var configMaps corev1.ConfigMapList
	if err := r.List(ctx, &configMaps, client.InNamespace(app.Namespace)); err != nil {
		return ctrl.Result{}, err
	}
	rendered, err := yaml.Marshal(struct {
		App    *api.App
		Config []corev1.ConfigMap
	}{&app, configMaps.Items})
	if err != nil {
		return ctrl.Result{}, err
	}
	ctrl.LoggerFrom(ctx).V(1).Info("Configuration checked", "checksum", crc32.ChecksumIEEE(rendered))
	return ctrl.Result{}, nil
}
