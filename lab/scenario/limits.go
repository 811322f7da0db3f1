package scenario

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/churnctl/churnctl/lab/operator/api"
)

// limits are the scenarios in which the code is fine and the CPU limit may not be.
var limits = []Scenario{
	{
		Name:  "cpu-throttled",
		About: "real work needs twice the CPU limit, which comes from a LimitRange",
		setUp: func(r *Run) {
			r.create(limitRanges, "team-defaults", `{"spec":{"limits":[{"type":"Container","default":{"cpu":"100m"}}]}}`)
			const count = 10
			for i := range count {
				r.artifact(fmt.Sprint("build-", i), 8<<10)
			}
			r.deploy(operator{controllers: "artifact"})
			r.every(60*time.Millisecond, func(n int) {
				r.patch("pipeline", artifacts, fmt.Sprint("build-", n%count), `{"spec":{"revision":%q}}`, commit(n))
			})
			r.awaitReconciles(2)
		},
	},
	{
		Name: "brief-bursts", LooksLike: "cpu-throttled",
		About: "every two seconds a reconcile touches the limit",
		setUp: func(r *Run) {
			r.artifact("shop-build", 64<<10)
			r.deploy(operator{controllers: "artifact", cpuLimit: "500m"})
			r.publish("shop-build", 2*time.Second)
			r.awaitReconciles(1)
		},
	},
	{
		Name:  "misapplied-limit",
		About: "an OLM Subscription's limit is on a Deployment that its selector excludes",
		setUp: func(r *Run) { r.subscribe(`"selector":{"matchLabels":{"app":"lab-console"}},`) },
	},
	{
		Name: "no-selector", LooksLike: "misapplied-limit",
		About: "the same Subscription with no selector, so the limit is meant for all",
		setUp: func(r *Run) { r.subscribe("") },
	},
}

var (
	olm            = schema.GroupVersion{Group: "operators.coreos.com", Version: "v1alpha1"}
	subscriptions  = kind{resource: olm.WithResource("subscriptions"), name: "Subscription"}
	csvs           = kind{resource: olm.WithResource("clusterserviceversions"), name: "ClusterServiceVersion"}
	olmDefinitions = api.Definition(olm.WithKind(subscriptions.name), "Namespaced") + api.Definition(olm.WithKind(csvs.name), "Namespaced")
)

// subscribe leaves the objects as OLM does, which ignores the selector. OLM itself does not run.
func (r *Run) subscribe(selector string) {
	const csv, limit = "lab-operator.v1.0.0", "750m"
	r.create(csvs, csv, `{"spec":{"install":{"strategy":"deployment","spec":{"deployments":[{"name":%[1]q,"spec":{
		"selector":{"matchLabels":{"app":%[1]q}},
		"template":{"metadata":{"labels":{"app":%[1]q}},"spec":{"containers":[{"name":"manager","resources":{"limits":{"cpu":"2"}}}]}}}}]}}}}`, Operator)
	r.create(subscriptions, "lab", `{"spec":{"name":"lab-operator","channel":"stable","source":"community","sourceNamespace":"olm",
		"config":{%s"resources":{"limits":{"cpu":%q}}}}}`, selector, limit)
	r.patch("catalog", subscriptions.status(), "lab", `{"status":{"installedCSV":%[1]q,"currentCSV":%[1]q,"state":"AtLatestKnown"}}`, csv)
	r.app("shop", 3)
	r.deploy(operator{controllers: "components", cpuLimit: limit, labels: map[string]string{
		"olm.owner": csv, "olm.owner.kind": csvs.name, "olm.owner.namespace": r.Namespace,
	}})
	r.patch("olm", deployments, Operator, `{"metadata":{"ownerReferences":[{"apiVersion":%q,"kind":%q,"name":%q,"uid":%q,"controller":false}]}}`,
		olm.String(), csvs.name, csv, r.field(csvs, csv, "metadata", "uid"))
	r.awaitReconciles(2)
}
