package controllers

import (
	"context"
	"fmt"
	"strings"
	"text/template"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// databaseReconciler upgrades a Database host by host, all in one long reconcile,
// and reports each step together with the plan. Without the fault it renders
// the plan once. With it, each attempt at a write renders it again, and takes so
// long that the backup agent's write comes first.
type databaseReconciler struct {
	client.Client
	reader client.Reader
	faulty bool
}

func setupDatabase(mgr ctrl.Manager, faulty bool) error {
	return ctrl.NewControllerManagedBy(mgr).For(&api.Database{}, specChanges).
		Complete(&databaseReconciler{mgr.GetClient(), mgr.GetAPIReader(), faulty})
}

func (r *databaseReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var db api.Database
	if err := r.Get(ctx, req.NamespacedName, &db); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	plan := newPlan(&db)
	describe := plan.render
	if !r.faulty {
		text := plan.render()
		describe = func() string { return text }
	}
	for done := db.Status.HostsUpgraded; done < len(plan.Steps); done++ {
		time.Sleep(200 * time.Millisecond) // The host restarts.
		if err := r.reportProgress(ctx, req.NamespacedName, done+1, describe); err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{}, nil
}

func (r *databaseReconciler) reportProgress(ctx context.Context, key client.ObjectKey, done int, describe func() string) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 1000, Duration: time.Millisecond}, func() error {
		var db api.Database
		if err := r.reader.Get(ctx, key, &db); err != nil {
			return err
		}
		db.Status.HostsUpgraded, db.Status.Plan = done, describe()
		return r.Status().Update(ctx, &db) // guilty: conflict-render
	})
}

type upgradePlan struct{ Steps []upgradeStep }

type upgradeStep struct {
	Host, Version string
	Actions       []string
}

func newPlan(db *api.Database) *upgradePlan {
	plan := &upgradePlan{}
	for i := range db.Spec.Hosts {
		plan.Steps = append(plan.Steps, upgradeStep{
			Host:    fmt.Sprintf("%s-%d-%d", db.Name, i/2, i%2),
			Version: db.Spec.Version,
			Actions: []string{"exclude", "drain", "stop", "upgrade", "start", "migrate", "sync", "include"},
		})
	}
	return plan
}

var planTemplate = template.Must(template.New("plan").Parse(
	`{{range $step := .Steps}}{{range .Actions}}{{printf "%s %s (%s)" . $step.Host $step.Version}}; {{end}}{{end}}`))

// render returns the start of the plan as text.
func (p *upgradePlan) render() string {
	var text strings.Builder
	if err := planTemplate.Execute(&text, p); err != nil {
		return err.Error()
	}
	return text.String()[:min(text.Len(), 200)]
}
