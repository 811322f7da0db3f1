package controllers

import (
	"context"
	"hash/crc32"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// pollReconciler checks each App's manifest once in spec.pollSeconds. Its fault
// is that it takes the seconds for milliseconds.
type pollReconciler struct {
	client.Client
	unit time.Duration
}

func setupPoll(mgr ctrl.Manager, faulty bool) error {
	r := &pollReconciler{Client: mgr.GetClient(), unit: time.Second}
	if faulty {
		r.unit = time.Millisecond
	}
	return ctrl.NewControllerManagedBy(mgr).Named("poll").For(&api.App{}).Complete(r)
}

func (r *pollReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var app api.App
	if err := r.Get(ctx, req.NamespacedName, &app); err != nil || app.Spec.Paused {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if _, err := yaml.Marshal(&app); err != nil {
		return ctrl.Result{}, err
	}
	// Each App has its own moment in the period, so that they do not all come at once.
	period := time.Duration(max(app.Spec.PollSeconds, 1)) * r.unit
	moment := time.Duration(crc32.ChecksumIEEE([]byte(app.UID))) * time.Microsecond
	return ctrl.Result{RequeueAfter: period - (time.Duration(time.Now().UnixNano())+moment)%period}, nil
}
