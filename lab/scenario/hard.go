package scenario

import (
	"context"
	"fmt"
	"net/http"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// hardCases are loops whose cause is easy and whose place is not.
var hardCases = []Scenario{
	{
		Name:  "seven-sites",
		About: "seven call sites write through one helper, and only one changes anything",
		setUp: (*Run).sevenSites,
	},
	{
		Name:  "pass-duration",
		About: "each reconcile writes how long it took, so the same few values come back as they would in a fight",
		setUp: func(r *Run) { r.reshard("reshard") },
	},
	{
		Name: "progress", LooksLike: "pass-duration",
		About: "each reconcile wakes the next with a count, which moves towards the total beside it",
		setUp: func(r *Run) { r.reshard("") },
	},
	{
		Name:  "client-go",
		About: "a plain client-go controller, with no metrics and no log, counts its own writes",
		setUp: func(r *Run) {
			r.create(configMaps, "settings", `{"data":{"region":"north"}}`)
			r.deploy(operator{clientGo: true})
			r.awaitRevisions("settings")
		},
	},
	{
		Name:  "managed-cluster",
		About: "no pod looks like an operator, and a client rewrites a large ConfigMap in a loop",
		setUp: (*Run).managedCluster,
	},
	{
		Name:  "two-loops",
		About: "one process has both the unstable order and the recreate loop",
		setUp: func(r *Run) {
			r.app("shop", 24)
			r.deploy(operator{controllers: "components,migration", faulty: "components,migration", args: []string{"--kube-api-qps=12"}})
			r.awaitReconciles(40)
		},
	},
	{
		Name:  "webhook-victim",
		About: "a webhook server validates all seven writes of each reconcile of another operator's loop",
		setUp: func(r *Run) {
			r.deployWebhook()
			r.sevenSites()
			r.awaitAdmissions()
		},
	},
	{
		Name:  "woken-bystander",
		About: "one operator's loop wakes a second operator, which uses more CPU; both are called manager",
		setUp: func(r *Run) {
			r.app("shop", 120)
			r.deploy(operator{name: Bystander, controllers: "reload"})
			r.deploy(operator{controllers: "health", faulty: "health"})
			r.awaitReconciles(35)
		},
	},
	{
		Name:  "cluster-scoped-loop",
		About: "a status message that varies, on a cluster-scoped object",
		setUp: func(r *Run) {
			r.check(r.lab.Apply(r.ctx, "", fmt.Sprintf("apiVersion: %s\nkind: Fleet\nmetadata: {name: %s}", api.GroupVersion, r.Namespace)))
			r.onStop(func(ctx context.Context) error {
				return r.lab.Dynamic.Resource(api.GroupVersion.WithResource("fleets")).Delete(ctx, r.Namespace, metav1.DeleteOptions{})
			})
			r.check(r.lab.GrantClusterWide(r.ctx, r.Namespace, Operator,
				rbacv1.PolicyRule{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"fleets", "fleets/status"}, Verbs: []string{"*"}}))
			r.app("shop", 3)
			r.deploy(operator{controllers: "fleet", faulty: "fleet"})
			r.awaitReconciles(35)
		},
	},
	{
		Name:  "secret-loop",
		About: "a password in a Secret is hashed with a new salt in every reconcile",
		setUp: func(r *Run) {
			r.app("shop", 3)
			r.deploy(operator{controllers: "credentials", faulty: "credentials"})
			r.awaitReconciles(35)
		},
	},
	{
		Name:  "pprof-off",
		About: "the unstable order, in an operator that serves no pprof",
		setUp: func(r *Run) {
			r.app("shop", 24)
			r.deploy(operator{controllers: "components", faulty: "components", noPprof: true})
			r.awaitReconciles(35)
		},
	},
	{
		Name:  "profiler-held",
		About: "the unstable order, while a continuous profiler holds Go's one CPU profiler",
		setUp: func(r *Run) {
			r.orderAndArtifacts("components")
			r.holdProfiler()
		},
	},
}

func (r *Run) reshard(faulty string) {
	r.app("shop", 3)
	r.deploy(operator{controllers: "reshard", faulty: faulty})
	r.awaitReconciles(3)
}

func (r *Run) sevenSites() {
	r.app("shop", 3)
	r.deploy(operator{controllers: "stack", faulty: "stack", args: []string{"--kube-api-qps=40"}})
	r.awaitReconciles(10)
}

// holdProfiler asks for two endless profiles at once. One is refused, which shows that the other has begun.
func (r *Run) holdProfiler() {
	for _, pod := range r.Pods[Operator] {
		refused := make(chan struct{}, 2)
		for range cap(refused) {
			r.actors.Go(func() {
				response, err := r.get(pod.Address(pprofPort), "/debug/pprof/profile?seconds=86400")
				if !r.check(err) {
					return
				}
				defer response.Body.Close()
				if response.StatusCode != http.StatusOK {
					refused <- struct{}{}
				}
			})
		}
		r.await("the profiler to be held", func() bool { return len(refused) > 0 })
	}
}
