package scenario

import (
	"context"
	"time"
)

// waste are the scenarios in which reconciles or writes achieve nothing, though no write feeds on itself.
var waste = []Scenario{
	{
		Name:  "noop-writes",
		About: "every two seconds, all ConfigMaps are written again as they are",
		setUp: (*Run).rewriteSettings,
	},
	{
		Name: "idempotent-writes", LooksLike: "noop-writes",
		About: "each real edit of an App rewrites its four ConfigMaps, of which one changes",
		setUp: (*Run).editSettings,
	},
	{
		Name:  "conflict-storm",
		About: "a slow reconcile ends in a status update, and the App has nearly always changed by then",
		setUp: func(r *Run) {
			r.app("shop", 3)
			r.patch("kubectl-scale", apps, "shop", `{"spec":{"replicas":6}}`)
			r.deploy(operator{controllers: "probe", faulty: "probe"})
			r.every(50*time.Millisecond, func(n int) { r.release("shop", n) })
			r.awaitReconciles(3)
		},
	},
	{
		Name: "few-conflicts", LooksLike: "conflict-storm",
		About: "quick reconciles under the same kind of load, and now and then two edits in a row",
		setUp: func(r *Run) {
			names := r.apps(5, 3)
			r.deploy(operator{controllers: "probe"})
			r.every(150*time.Millisecond, func(n int) {
				r.release(names[n%len(names)], n)
				if n%9 == 0 {
					r.release(names[n%len(names)], -n)
				}
			})
			r.awaitReconciles(5)
		},
	},
	{
		Name:  "conflict-render",
		About: "in one long reconcile at the CPU limit, each status write renders a plan, gets a 409 and renders again",
		setUp: func(r *Run) { r.upgradeDatabase("v0.25.0", "database") },
	},
	{
		Name: "render-once", LooksLike: "conflict-render",
		About: "the previous version of that operator, which renders the plan once",
		setUp: func(r *Run) { r.upgradeDatabase("v0.24.0", "") },
	},
	{
		Name:  "tight-requeue",
		About: "a period of 20 seconds is taken for 20 milliseconds",
		setUp: func(r *Run) {
			r.apps(2, 24)
			r.deploy(operator{controllers: "poll", faulty: "poll"})
			r.awaitReconciles(10)
		},
	},
	{
		Name: "many-objects", LooksLike: "tight-requeue",
		About: "300 Apps, each polled once in 20 seconds",
		setUp: func(r *Run) {
			names := r.apps(300, 3)
			r.deploy(operator{controllers: "poll"})
			r.awaitReconciles(float64(len(names)))
		},
	},
	{
		Name:  "noisy-trigger",
		About: "another program stamps the time on a ConfigMap, which wakes the operator for every App",
		setUp: func(r *Run) {
			r.apps(4, 24)
			r.create(configMaps, "shared-config", `{"data":{"region":"north"}}`)
			r.deploy(operator{controllers: "reload"})
			r.every(100*time.Millisecond, func(int) {
				r.patch("config-syncer", configMaps, "shared-config",
					`{"metadata":{"annotations":{"syncer.example/synced-at":%q}}}`, time.Now().UTC().Format(time.RFC3339Nano))
			})
			r.awaitReconciles(12)
		},
	},
	{
		Name: "rollout", LooksLike: "noisy-trigger",
		About: "kube-controller-manager rolls out one image after another, and wakes the operator at each step",
		setUp: (*Run).rollOut,
	},
}

func (r *Run) rewriteSettings() {
	names := r.apps(4, 10)
	r.deploy(operator{controllers: "settings", faulty: "settings", args: []string{"--kube-api-qps=60"}})
	r.awaitReconciles(float64(len(names)))
}

func (r *Run) editSettings() {
	names := r.apps(3, 4)
	r.deploy(operator{controllers: "settings"})
	r.awaitReconciles(float64(len(names)))
	r.every(350*time.Millisecond, func(n int) {
		r.patch("pipeline", apps, names[n%len(names)], `{"spec":{"components":{%q:%q}}}`, component(n%4), commit(n))
	})
}

func (r *Run) upgradeDatabase(version, faulty string) {
	r.create(databases, "orders", `{"spec":{"version":"25.3","hosts":2800}}`)
	r.deploy(operator{
		controllers: "database", faulty: faulty, version: version, cpuLimit: "250m",
		labels:      map[string]string{"app.kubernetes.io/managed-by": "Helm"},
		annotations: map[string]string{"meta.helm.sh/release-name": "database-operator", "meta.helm.sh/release-namespace": r.Namespace},
	})
	r.await("the first host's upgrade", func() bool { return r.field(databases, "orders", "status", "hostsUpgraded") != "" })
	r.every(0, func(n int) {
		start := time.Now()
		r.patch("backup-agent", databases.status(), "orders", `{"status":{"lastBackup":"part-%s"}}`, commit(n))
		// The gap stays several round trips long on a slow machine, so a prompt write still wins.
		r.sleep(130*time.Millisecond + 3*time.Since(start)/2)
		if n%16 == 0 {
			r.sleep(800 * time.Millisecond) // Between two backups a slow write can win.
		}
	})
}

func (r *Run) rollOut() {
	r.app("shop", 3)
	r.deploy(operator{controllers: "rollout"})
	manager, err := r.lab.StartControllerManager(r.ctx)
	if !r.check(err) {
		return
	}
	r.onStop(func(context.Context) error { manager.Kill(); return nil })
	r.actors.Go(func() { r.lab.SimulatePods(r.ctx, r.Namespace, 200*time.Millisecond) })
	rolledOut := func() bool {
		for _, count := range []string{"replicas", "updatedReplicas", "readyReplicas"} {
			if r.field(deployments, "shop", "status", count) != "3" {
				return false
			}
		}
		return true
	}
	r.await("the first rollout", rolledOut)
	r.every(0, func(n int) {
		r.release("shop", n)
		r.sleep(time.Second)
		r.await("a rollout", rolledOut)
	})
}
