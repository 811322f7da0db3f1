//go:build node

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/lab/scenario"
)

func TestChart(t *testing.T) {
	in, step := newInstall(t, "churnctl-main"), steps(t)
	offerVolume(t, writable)
	sh(t, in.deploy(chart, "--wait"))
	looping := start(t, loop, scenario.Options{Namespace: "looping"})
	silent := start(t, loop, scenario.Options{Namespace: "no-pprof", NoPprof: true})
	history := func(o operator) string { return in.on("churnctl analyze --since 10m -n " + o.Namespace) }

	step("the agents discover the operators", func(t *testing.T) {
		eventually(t, func() error {
			return prints(in.on("churnctl targets -A"), looping.pod+`.* cpu,.*metrics`, silent.pod+`.* metrics`)
		})
	})
	step("a loop becomes an incident, with its line", func(t *testing.T) {
		in.awaitIncident(t, looping)
		diagnose(t, history(looping), finding{loop, looping, true})
	})
	step("the agents read throttling from the kubelet", func(t *testing.T) {
		o := start(t, "cpu-throttled", scenario.Options{Namespace: "limited"})
		eventually(t, func() error {
			return prints(history(o)+" -o json", `"cause": "cpu-throttled"`, throttledPeriods)
		})
	})
	step("a refused sampler leaves the agents running", in.refuseSampler)
	step("the sampler finds the line without pprof", func(t *testing.T) {
		sh(t, in.kubectl("rollout status --timeout 4m daemonset"))
		r := diagnose(t, history(silent), finding{loop, silent, true})
		must(t, matches(strings.Join(r.Processes[0].Signals, "\n"), "sampler"))
	})
	step("a second install records too, and leaves by itself", func(t *testing.T) {
		second := newInstall(t, "churnctl-second")
		sh(t, second.deploy(chart, "--set server.persistence.enabled=false,watcher.replicas=1 --wait"))
		second.awaitIncident(t, looping)
		must(t, refuses(second.on("churn-server restore "+releasedDatabase), "no database on a volume claim"))
		second.uninstall(t)
		must(t, prints(in.on("churnctl targets -A"), looping.pod))
	})
	step("backup and restore", func(t *testing.T) { in.backUpAndRestore(t, looping) })
	step("uninstall", func(t *testing.T) { in.uninstall(t, "persistentvolumeclaim/"+in.name+"-server") })
}

// refuseSampler ends with the sampler allowed, and on its way.
func (in install) refuseSampler(t *testing.T) {
	agents := in.kubectl("get pods -l app.kubernetes.io/component=agent -o custom-columns=:metadata.name,:metadata.deletionTimestamp")
	before := sh(t, agents)
	must(t, refuses(in.deploy(chart, "--set agent.sampler=true"), "Pod Security level restricted", "kubectl label namespace "+in.name))

	in.enforce(t, "privileged")
	sh(t, "kubectl apply -f testdata/no-host-pid.yaml")
	defer sh(t, "kubectl delete -f testdata/no-host-pid.yaml")
	eventually(t, func() error {
		return refuses(in.kubectl(`run probe --image none --dry-run=server --overrides '{"spec":{"hostPID":true}}'`), "no-host-pid")
	})
	sh(t, in.deploy(chart, "--set agent.sampler=true"))
	eventually(t, func() error {
		return prints(in.kubectl("get events --field-selector reason=FailedCreate"), "no-host-pid")
	})
	if after := sh(t, agents); after != before {
		t.Errorf("the agents were %q, and are %q", before, after)
	}
}

func (in install) backUpAndRestore(t *testing.T, looping operator) {
	in.enforce(t, "restricted")
	backup, cut := filepath.Join(t.TempDir(), "churn.db"), filepath.Join(t.TempDir(), "cut.db")
	fingerprint := in.awaitIncident(t, looping)
	sh(t, in.on("churnctl silence "+fingerprint+" --for 1h --reason before-the-backup"))
	sh(t, in.on("churn-server backup --out "+backup))
	sh(t, in.on("churnctl silence "+fingerprint+" --for 1h --reason after-the-backup"))

	servers := in.kubectl("get pods -l app.kubernetes.io/component=server -o name")
	before := sh(t, servers)
	sh(t, "head -c 20000 "+backup+" >"+cut)
	must(t, refuses(in.on("churn-server restore "+cut), "nothing is restored"))
	if after := sh(t, servers); after != before {
		t.Errorf("a bad backup disturbed the server: it was %q, and is %q", before, after)
	}

	// An interrupt, once the server is down, brings it back with its own database.
	must(t, refuses(in.on("churn-server restore "+backup)+" & "+in.kubectl("wait --for delete --timeout 4m "+before)+"; kill $!; wait $!", "Starting the server"))
	eventually(t, func() error { return prints(in.on("churnctl silence"), "after-the-backup") })
	sh(t, in.kubectl("wait --for delete pod/"+in.name+"-server-restore"))

	must(t, prints(in.on("churn-server restore "+backup), "restored"))
	must(t, prints(in.on("churnctl silence"), "before-the-backup"))
	diagnose(t, in.on("churnctl analyze --incident "+fingerprint), finding{cause: loop, in: looping})
	in.awaitRecording(t, looping)

	// The restore has left nothing in an upgrade's way.
	in.enforce(t, "privileged")
	sh(t, in.deploy(chart, "--set agent.sampler=true"))
}

// awaitIncident waits until the server has found the loop and its pod.
func (in install) awaitIncident(t *testing.T, looping operator) (fingerprint string) {
	filter := fmt.Sprintf(`.incidents[] | select(.open and .cause == %q and .pod == %q) | .fingerprint`, loop, looping.pod)
	eventually(t, func() (err error) {
		fingerprint, err = try(in.on("churnctl incidents -o json -n "+looping.Namespace) + " | jq -ej '" + filter + "'")
		return err
	})
	return fingerprint
}

// awaitRecording waits until both the watcher and the agent deliver what happens from now on.
func (in install) awaitRecording(t *testing.T, looping operator) {
	now := sh(t, "date -u +%FT%TZ")
	diagnose(t, in.on("churnctl analyze -n "+looping.Namespace+" --since "+now), finding{cause: loop, in: looping})
}

// uninstall checks that only these objects of the release stay.
func (in install) uninstall(t *testing.T, kept ...string) {
	sh(t, in.kubectl("get lease "+in.name+"-watcher"))
	sh(t, in.helm("uninstall"))
	// Kubernetes itself puts the last two in every namespace.
	const kinds = "all,leases,secrets,pvc,roles,rolebindings,controllerrevisions,endpointslices,configmaps,serviceaccounts"
	want := strings.Join(append(kept, "configmap/kube-root-ca.crt", "serviceaccount/default"), "\n")
	eventually(t, func() error {
		left := sh(t, in.kubectl("get -o name "+kinds)+"; kubectl get -o name clusterroles,clusterrolebindings -l app.kubernetes.io/instance="+in.name)
		if left != want {
			return fmt.Errorf("these are left:\n%s", left)
		}
		return nil
	})
}

const (
	releasedChart    = "../chart/testdata/churnctl-0.1.0.tgz"
	releasedDatabase = root + "/internal/testutil/compat/testdata/database-v1/churn.db"
)

// Both charts run today's image, since no image of the release is kept.
func TestUpgradeFromTheReleasedChartAndDatabase(t *testing.T) {
	in := newInstall(t, "churnctl-released")
	database, err := os.ReadFile(releasedDatabase)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(offerVolume(t, writable), "churn.db"), database, 0o600))
	// The database's records and its incident are old.
	sh(t, in.deploy(releasedChart, "--wait --set-string server.retention=0 --set 'server.extraArgs={--analysis-period=5s,--incident-retention=0}'"))
	looping := start(t, loop, scenario.Options{Namespace: "upgraded"})
	fingerprint := in.awaitIncident(t, looping)
	sh(t, in.on("churnctl silence "+fingerprint+" --for 1h --reason before-the-upgrade"))
	authority := in.kubectl("get configmap " + in.name + `-server-ca -o 'jsonpath={.data.ca\.crt}'`)
	before := sh(t, authority)

	sh(t, in.helm("upgrade")+" "+chart+" --reset-then-reuse-values --wait")
	in.awaitRecording(t, looping)
	if sh(t, authority) != before {
		t.Error("the upgrade replaced the authority")
	}
	must(t, prints(in.on("churnctl incidents -n upgraded -o json"), fingerprint, "before-the-upgrade"))
	must(t, prints(in.on("churnctl incidents -A -o json"), `"fingerprint": "f0shop"`, `"reason": "known"`))
	must(t, prints(in.on("churnctl analyze --incident f0shop -o json"), `"cluster": "east"`, `"pod": "cart-0"`))
	in.uninstall(t, "persistentvolumeclaim/"+in.name+"-server")
}
