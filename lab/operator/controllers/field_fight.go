package controllers

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// deploymentReconciler keeps an App's Deployment at the App's replica count. It
// has no switch: the fight starts when an autoscaler wants another count.
type deploymentReconciler struct{ client.Client }

func setupDeployment(mgr ctrl.Manager, _ bool) error {
	return ctrl.NewControllerManagedBy(mgr).Named("deployment").For(&api.App{}).Owns(&appsv1.Deployment{}).
		Complete(&deploymentReconciler{mgr.GetClient()})
}

func (r *deploymentReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var deployment appsv1.Deployment
	err := r.Get(ctx, req.NamespacedName, &deployment)
	if apierrors.IsNotFound(err) {
		return ctrl.Result{}, r.Create(ctx, deploymentFor(&app))
	}
	if err != nil || *deployment.Spec.Replicas == app.Spec.Replicas {
		return ctrl.Result{}, err
	}
	ctrl.LoggerFrom(ctx).Info("Scaling Deployment", "from", *deployment.Spec.Replicas, "to", app.Spec.Replicas)
	deployment.Spec.Replicas = &app.Spec.Replicas
	return ctrl.Result{}, r.Update(ctx, &deployment) // guilty: field-fight
}

func deploymentFor(app *api.App) *appsv1.Deployment {
	meta := childOf(app, app.Name)
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: &app.Spec.Replicas,
		Selector: &metav1.LabelSelector{MatchLabels: meta.Labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: app.Spec.Image}}},
		},
	}}
}
