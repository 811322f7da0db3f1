//go:build node

package node

import (
	"fmt"
	"os"
	"testing"
)

const chart = root + "/deploy/chart"

// install is a release of the chart, in a namespace of the same name.
type install struct{ name string }

// newInstall makes the namespace, which admits only restricted pods.
func newInstall(t *testing.T, name string) install {
	in := install{name}
	sh(t, "kubectl create namespace "+name)
	in.enforce(t, "restricted")
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := try("exec 2>&1; set +e; " + in.kubectl("get pods,pvc; ") + in.kubectl("events --types Warning | tail; ") +
				in.kubectl("logs --prefix --tail 20 -l app.kubernetes.io/name=churnctl"))
			t.Log(state)
		}
		sh(t, in.helm("uninstall --ignore-not-found"))
		sh(t, "kubectl delete namespace --wait=false "+name)
	})
	return in
}

func (in install) enforce(t *testing.T, level string) {
	sh(t, "kubectl label --overwrite namespace "+in.name+" pod-security.kubernetes.io/enforce="+level)
}

func (in install) kubectl(args string) string { return "kubectl -n " + in.name + " " + args }

func (in install) helm(command string) string {
	return fmt.Sprintf("helm -n %[1]s %[2]s %[1]s", in.name, command)
}

// deploy installs or upgrades.
func (in install) deploy(chart, flags string) string {
	return in.helm("upgrade --install") + " " + chart + " --values testdata/values.yaml " + flags
}

// on points a command of churnctl or churn-server at this install's server.
func (in install) on(command string) string { return command + " --server-namespace " + in.name }

// The kinds of volume. The kubelet gives a local one to the pod's group, and leaves a hostPath as it is.
const (
	writable   = "local"
	unwritable = "hostPath"
)

// offerVolume makes a volume with no class, as an administrator would, and returns its folder.
func offerVolume(t *testing.T, kind string) string {
	dir, err := os.MkdirTemp("/var/lib", "volume-")
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	must(t, lab.Apply(t.Context(), "", fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %s}
spec:
  %s: {path: %s}
  capacity: {storage: 20Gi}
  accessModes: [ReadWriteOnce]
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: Exists}]}]
`, dir[len("/var/lib/"):], kind, dir)))
	return dir
}

func TestAnInstallThatCannotWorkSaysWhy(t *testing.T) {
	in, step := newInstall(t, "churnctl"), steps(t)
	// Only the server is of interest, and the others would be slow to go.
	const alone = "--set watcher.replicas=1,agent.nodeSelector.absent=label,watcher.nodeSelector.absent=label"

	step("no StorageClass", func(t *testing.T) {
		must(t, refuses(in.deploy(chart, ""), "no default StorageClass", "server.persistence.enabled=false"))
		must(t, prints(in.kubectl("get all,pvc,secrets -o name"), "^$"))
	})
	step("other claims that nothing would serve", func(t *testing.T) {
		must(t, lab.Apply(t.Context(), "", `
{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "fast"}, "provisioner": "csi.example"}
{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "static"}, "provisioner": "kubernetes.io/no-provisioner"}`))
		defer sh(t, "kubectl delete storageclass fast static")
		for value, cause := range map[string]string{
			"storageClass=":       "no default StorageClass.*one of: fast",
			"storageClass=fsat":   "no StorageClass fsat.*one of: fast",
			"storageClass=static": "static provisions nothing",
			"existingClaim=mine":  "no claim mine",
		} {
			must(t, refuses(in.deploy(chart, "--set server.persistence."+value), cause))
		}
		sh(t, in.deploy(chart, "--set server.persistence.storageClass=fast --dry-run=server"))
	})
	step("no StorageClass, where Helm cannot see that", func(t *testing.T) {
		rendered := in.helm("template") + " " + chart + " --values testdata/values.yaml " + alone
		sh(t, rendered+" | kubectl apply -f -")
		eventually(t, func() error {
			return refuses("churnctl targets", "server is not ready", "unbound.*PersistentVolumeClaim", "server.persistence.storageClass")
		})
		must(t, prints("churnctl targets 2>&1 || true", `pass --live\s*$`))
		sh(t, rendered+" | kubectl delete -f -")
	})
	step("a volume that the server cannot write", func(t *testing.T) {
		dir := offerVolume(t, unwritable)
		sh(t, in.deploy(chart, alone))
		eventually(t, func() error {
			return refuses("churnctl targets", "server is not ready", "user 65532 cannot write", "chown -R 65532", "hostPath")
		})
		sh(t, "chown -R 65532 "+dir)
		eventually(t, func() error { return prints("churnctl incidents") })
	})
}
