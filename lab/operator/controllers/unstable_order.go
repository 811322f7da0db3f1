package controllers

import (
	"context"
	"slices"
	"strings"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// componentsReconciler lists an App's components in its status. Its fault is
// that the list keeps the order of a map, so that every write is a change.
type componentsReconciler struct {
	client.Client
	faulty bool
}

func setupComponents(mgr ctrl.Manager, faulty bool) error {
	return ctrl.NewControllerManagedBy(mgr).Named("components").For(&api.App{}).
		Complete(&componentsReconciler{mgr.GetClient(), faulty})
}

func (r *componentsReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	return ctrl.Result{}, r.updateStatus(ctx, &app)
}

func (r *componentsReconciler) updateStatus(ctx context.Context, app *api.App) error {
	var components []api.Component
	for name, version := range app.Spec.Components {
		components = append(components, api.Component{Name: name, Version: version})
	}
	if !r.faulty {
		slices.SortFunc(components, func(a, b api.Component) int { return strings.Compare(a.Name, b.Name) })
	}
	if slices.Equal(components, app.Status.Components) {
		return nil
	}
	app.Status.Components = components
	return r.Status().Update(ctx, app) // guilty: unstable-order
}
