package scenario

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// loops are the scenarios in which a write leads to the next.
var loops = []Scenario{
	{
		Name:  "unstable-order",
		About: "a status list built from a map, beside an innocent controller that burns more CPU",
		setUp: func(r *Run) { r.orderAndArtifacts("components") },
	},
	{
		Name: "fault-off", LooksLike: "unstable-order",
		About: "the same operator and load, with the list sorted",
		setUp: func(r *Run) { r.orderAndArtifacts("") },
	},
	{
		Name: "one-reorder", LooksLike: "unstable-order",
		About: "after an upgrade, the list of each App is sorted once",
		setUp: func(r *Run) {
			const perSecond = 4
			var unsorted []api.Component
			for i := range 8 {
				unsorted = append(unsorted, api.Component{Name: component(i), Version: componentVersion(i)})
			}
			for _, name := range r.apps(perSecond*int(r.options.Window.Seconds()+5), len(unsorted)) {
				r.patch("manager", apps.status(), name, `{"status":{"components":%s}}`, asJSON(unsorted))
			}
			r.deploy(operator{controllers: "components", args: []string{fmt.Sprint("--kube-api-qps=", perSecond)}})
			r.awaitReconciles(1)
		},
	},
	{
		Name:  "self-changing-value",
		About: "the time of the last check is written to status, which starts the next check",
		setUp: func(r *Run) {
			r.app("shop", 3)
			r.deploy(operator{controllers: "health", faulty: "health"})
			r.awaitReconciles(35)
		},
	},
	{
		Name: "heartbeat", LooksLike: "self-changing-value",
		About: "the same write every three seconds, waking nobody, and a leader Lease",
		setUp: func(r *Run) {
			r.apps(4, 3)
			r.deploy(operator{controllers: "health", args: []string{"--leader-elect"}})
			r.awaitReconciles(4)
		},
	},
	{
		Name:  "field-fight",
		About: "the operator and an autoscaler each put back their own replica count",
		setUp: func(r *Run) {
			r.app("shop", 3)
			r.deploy(operator{controllers: "deployment"})
			r.awaitDeployments("shop")
			r.every(150*time.Millisecond, func(int) {
				if r.field(deployments, "shop", "spec", "replicas") != "5" {
					r.patch("autoscaler", deployments, "shop", `{"spec":{"replicas":5}}`)
				}
			})
			r.awaitReconciles(5)
		},
	},
	{
		Name: "separate-fields", LooksLike: "field-fight",
		About: "the operator scales a Deployment whose image another writer sets, and repairs one drift",
		setUp: func(r *Run) {
			r.app("shop", 3)
			r.app("blog", 3)
			r.deploy(operator{controllers: "deployment"})
			r.awaitDeployments("shop", "blog")
			r.every(400*time.Millisecond, func(n int) {
				_, err := r.client(deployments).Patch(r.ctx, "shop", types.JSONPatchType,
					[]byte(`[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"`+image("shop", n)+`"}]`),
					metav1.PatchOptions{FieldManager: "image-updater"})
				r.check(err)
				r.patch("kubectl-scale", apps, "shop", `{"spec":{"replicas":%d}}`, 3+n)
				if n == 6 {
					r.patch("kubectl-scale", deployments, "blog", `{"spec":{"replicas":1}}`)
				}
			})
		},
	},
	{
		Name:  "recreate-loop",
		About: "a Job never equals its template, because of defaults, so it is replaced",
		setUp: func(r *Run) {
			r.app("shop", 3)
			r.deploy(operator{controllers: "migration", faulty: "migration", args: []string{"--kube-api-qps=10"}})
			r.awaitReconciles(18)
		},
	},
	{
		Name: "recreate-on-edit", LooksLike: "recreate-loop",
		About: "the Job is replaced once for each new image",
		setUp: func(r *Run) {
			r.app("shop", 3)
			r.deploy(operator{controllers: "migration"})
			r.every(600*time.Millisecond, func(n int) { r.release("shop", n) })
			r.awaitReconciles(2)
		},
	},
	{
		Name:  "runaway-create",
		About: "children are counted by the wrong label, so there are never enough",
		setUp: func(r *Run) {
			r.app("shop", 3)
			r.deploy(operator{controllers: "shards", faulty: "shards", args: []string{"--kube-api-qps=10"}})
			r.awaitReconciles(18)
		},
	},
	{
		Name: "scale-up", LooksLike: "runaway-create",
		About: "an App is scaled up again and again, and gets a child for each replica",
		setUp: func(r *Run) {
			r.app("shop", 3)
			r.deploy(operator{controllers: "shards"})
			r.every(time.Second, func(n int) { r.patch("kubectl-scale", apps, "shop", `{"spec":{"replicas":%d}}`, 3+4*n) })
			r.awaitReconciles(3)
		},
	},
}

func (r *Run) orderAndArtifacts(faulty string) {
	r.app("shop", 24)
	r.artifact("shop-build", 24<<10)
	r.deploy(operator{controllers: "components,artifact", faulty: faulty})
	r.publish("shop-build", 300*time.Millisecond)
	if faulty == "" {
		r.awaitReconciles(3)
	} else {
		r.awaitReconciles(35)
	}
}

func (r *Run) artifact(name string, kilobytes int) {
	r.create(artifacts, name, `{"spec":{"revision":%q,"kilobytes":%d}}`, commit(0), kilobytes)
}

// publish gives an Artifact a new revision each period, once the last has its checksum.
func (r *Run) publish(name string, period time.Duration) {
	r.every(period, func(n int) {
		for r.ctx.Err() == nil && r.field(artifacts, name, "status", "revision") != commit(n-1) {
			r.sleep(period / 2)
		}
		r.patch("pipeline", artifacts, name, `{"spec":{"revision":%q}}`, commit(n))
	})
}

func (r *Run) awaitDeployments(names ...string) {
	r.await("the Deployments", func() bool {
		return !slices.ContainsFunc(names, func(name string) bool { return r.field(deployments, name, "metadata", "uid") == "" })
	})
}
