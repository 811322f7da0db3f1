package controllers

import (
	"context"
	"reflect"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// migrationReconciler runs a Job for an App's image, and replaces it when the
// image changes, since a Job's template is immutable. Its fault is that it
// takes the API server's defaults for a change.
type migrationReconciler struct {
	client.Client
	faulty bool
}

func setupMigration(mgr ctrl.Manager, faulty bool) error {
	return ctrl.NewControllerManagedBy(mgr).Named("migration").For(&api.App{}, specChanges).Owns(&batchv1.Job{}).
		Complete(&migrationReconciler{mgr.GetClient(), faulty})
}

func (r *migrationReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	desired := &batchv1.Job{ObjectMeta: childOf(&app, app.Name+"-migrate")}
	desired.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers:    []corev1.Container{{Name: "migrate", Image: app.Spec.Image}},
	}
	var existing batchv1.Job
	err := r.Get(ctx, client.ObjectKeyFromObject(desired), &existing)
	if apierrors.IsNotFound(err) {
		return ctrl.Result{}, r.Create(ctx, desired) // guilty: recreate-loop
	}
	if err != nil || r.upToDate(desired, &existing) {
		return ctrl.Result{}, err
	}
	ctrl.LoggerFrom(ctx).Info("Replacing outdated Job", "job", existing.Name)
	err = r.Delete(ctx, &existing, client.PropagationPolicy(metav1.DeletePropagationBackground)) // guilty: recreate-loop
	return ctrl.Result{}, client.IgnoreNotFound(err)
}

func (r *migrationReconciler) upToDate(desired, existing *batchv1.Job) bool {
	if r.faulty {
		return reflect.DeepEqual(desired.Spec.Template.Spec, existing.Spec.Template.Spec)
	}
	return equality.Semantic.DeepDerivative(desired.Spec.Template.Spec, existing.Spec.Template.Spec)
}
