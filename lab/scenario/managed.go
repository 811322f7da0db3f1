package scenario

import (
	"strconv"
	"strings"

	"github.com/churnctl/churnctl/lab/cluster"
)

// managedCluster is a hot API server with no operator in sight: the client that heats it holds no
// Lease, serves no metrics and has no telling label. It rewrites a large ConfigMap in a loop.
func (r *Run) managedCluster() {
	r.create(configMaps, "catalog", `{"data":{"products":%q}}`, strings.Repeat("sku,price,stock\n", 100<<10/16))
	// These only stand for the cluster's other workloads, and nothing runs in them.
	for _, name := range []string{"storefront", "checkout"} {
		_, err := r.lab.Deploy(r.ctx, cluster.Workload{Namespace: r.Namespace, Name: name, Replicas: 2})
		r.check(err)
	}
	r.deploy(operator{clientGo: true})
	r.awaitRevisions("catalog")
}

// awaitRevisions waits until the plain controller's loop on a ConfigMap has used up its client's burst.
func (r *Run) awaitRevisions(name string) {
	r.await("the loop", func() bool {
		revision, _ := strconv.Atoi(r.field(configMaps, name, "metadata", "annotations", "lab.churnctl.example/revision"))
		return revision >= 35
	})
}
