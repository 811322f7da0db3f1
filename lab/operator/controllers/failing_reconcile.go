package controllers

import (
	"context"
	"fmt"
	"regexp"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// imageReconciler accepts an App once its image has a tag. Its fault is that it
// takes only version numbers for tags, while the pipeline tags by commit.
type imageReconciler struct {
	client.Client
	tag *regexp.Regexp
}

func setupImage(mgr ctrl.Manager, faulty bool) error {
	r := &imageReconciler{Client: mgr.GetClient(), tag: regexp.MustCompile(`:[\w.-]+$`)}
	if faulty {
		r.tag = regexp.MustCompile(`:v\d+\.\d+\.\d+$`)
	}
	return ctrl.NewControllerManagedBy(mgr).Named("image").For(&api.App{}, specChanges).Complete(r)
}

func (r *imageReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !r.tag.MatchString(app.Spec.Image) {
		return ctrl.Result{}, fmt.Errorf("image %q has no valid tag", app.Spec.Image)
	}
	patch := client.MergeFrom(app.DeepCopyObject().(client.Object))
	app.Status.ObservedGeneration = app.Generation
	return ctrl.Result{}, r.Status().Patch(ctx, &app, patch)
}
