package controllers

import (
	"context"
	"math/rand/v2"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

const totalSlots = 1 << 16

// reshardReconciler moves one slot in each reconcile, and the count that it writes
// wakes it for the next. Its fault is to write how long the reconcile took instead.
type reshardReconciler struct {
	client.Client
	faulty bool
}

func setupReshard(mgr ctrl.Manager, faulty bool) error {
	return ctrl.NewControllerManagedBy(mgr).Named("reshard").For(&api.App{}).Complete(&reshardReconciler{mgr.GetClient(), faulty})
}

func (r *reshardReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused || app.Status.MovedSlots == totalSlots {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	took := 60 + rand.IntN(12)
	if took == app.Status.TookMillis {
		took++ // Two reconciles of equal length would end the loop.
	}
	time.Sleep(time.Duration(took) * time.Millisecond)
	if r.faulty {
		app.Status.TookMillis = took
	} else {
		app.Status.MovedSlots, app.Status.TotalSlots = app.Status.MovedSlots+1, totalSlots
	}
	return ctrl.Result{}, r.Status().Update(ctx, &app) // guilty: pass-duration
}
