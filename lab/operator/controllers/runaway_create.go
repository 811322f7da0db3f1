package controllers

import (
	"context"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// shardsReconciler keeps a ConfigMap for each of an App's replicas, adding one
// a reconcile. Its fault is that it counts them by a label that it does not set.
type shardsReconciler struct {
	client.Client
	label string
}

func setupShards(mgr ctrl.Manager, faulty bool) error {
	r := &shardsReconciler{Client: mgr.GetClient(), label: "app"}
	if faulty {
		r.label = "app.kubernetes.io/name"
	}
	return ctrl.NewControllerManagedBy(mgr).Named("shards").For(&api.App{}).Owns(&corev1.ConfigMap{}).Complete(r)
}

func (r *shardsReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var shards corev1.ConfigMapList
	if err := r.List(ctx, &shards, client.InNamespace(app.Namespace), client.MatchingLabels{r.label: app.Name}); err != nil {
		return ctrl.Result{}, err
	}
	if len(shards.Items) >= int(app.Spec.Replicas) {
		return ctrl.Result{}, nil
	}
	shard := &corev1.ConfigMap{ObjectMeta: childOf(&app, ""), Data: map[string]string{"shard": strconv.Itoa(len(shards.Items))}}
	shard.GenerateName = app.Name + "-shard-"
	return ctrl.Result{}, r.Create(ctx, shard) // guilty: runaway-create
}
