//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/deploy/image"
	"github.com/churnctl/churnctl/lab/cluster"
)

// busyboxImage holds each pod's namespaces, and serves as a toolbox.
const busyboxImage = "registry.example/busybox:lab"

const containerdConfig = `version = 2
# These would write to /opt, and load a kernel module.
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "` + busyboxImage + `"
  restrict_oom_score_adj = true
  # This would load a profile into the machine's kernel.
  disable_apparmor = true

  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"
    conf_dir = "` + stateDir + `"
`

const networkConfig = `{
  "cniVersion": "1.0.0",
  "name": "lab",
  "plugins": [{
    "type": "bridge", "bridge": "` + bridge + `", "isDefaultGateway": true,
    "ipam": {"type": "host-local", "subnet": "` + cluster.RealPods + `"}
  }]
}`

// kubeletConfig takes the limit of open files, which the kubelet may not be allowed to raise.
const kubeletConfig = `kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
tlsCertFile: kubelet.crt
tlsPrivateKeyFile: kubelet.key
authentication:
  x509:
    clientCAFile: ca.crt
clusterDomain: ` + clusterDomain + `
clusterDNS: [` + cluster.RealHost + `]
resolvConf: ""
volumePluginDir: ` + stateDir + `/plugins

# Take the machine as it is.
protectKernelDefaults: true
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: %d

# No image can be pulled again, and there is no other node to evict to.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
`

func state(name string) string { return filepath.Join(stateDir, name) }

// runCluster stops nothing, because all of it ends with the namespaces.
func runCluster(images, command []string) error {
	ctx := context.Background()
	c, err := cluster.Start(ctx, cluster.Options{Real: true})
	if err != nil {
		return err
	}
	if err := serveDNS(c.Client); err != nil {
		return err
	}
	if err := startContainerd(ctx, c, images); err != nil {
		return err
	}
	if err := startKubelet(ctx, c); err != nil {
		return err
	}
	if err := startProxy(ctx, c); err != nil {
		return err
	}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig(), "HOME="+tempDir, "XDG_CACHE_HOME="+tempDir, "NO_PROXY=*", "no_proxy=*")
	return passOn(cmd.Run())
}

func writeState(files map[string][]byte) (err error) {
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(state(name), content, 0o600))
	}
	return err
}

func run(ctx context.Context, name string, args ...string) error {
	if out, err := exec.CommandContext(ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %q: %w: %s", name, args, err, out)
	}
	return nil
}

func startContainerd(ctx context.Context, c *cluster.Cluster, images []string) error {
	if err := writeState(map[string][]byte{"containerd.toml": []byte(containerdConfig), "lab.conflist": []byte(networkConfig)}); err != nil {
		return err
	}
	answers := func(ctx context.Context) error { return run(ctx, "ctr", "version") }
	if err := c.StartDaemon(ctx, answers, "containerd", "--config="+state("containerd.toml")); err != nil {
		return err
	}
	if err := saveBusybox(state("busybox.tar")); err != nil {
		return err
	}
	for _, tarball := range append(images, state("busybox.tar")) {
		if err := run(ctx, "ctr", "--namespace=k8s.io", "images", "import", tarball); err != nil {
			return err
		}
	}
	return nil
}

func saveBusybox(tarball string) error {
	program, err := exec.LookPath("busybox")
	if err != nil {
		return err
	}
	busybox, err := image.New(runtime.GOARCH, v1.Config{Cmd: []string{"/busybox", "sleep", "inf"}}, program)
	if err != nil {
		return err
	}
	return image.Save(tarball, busyboxImage, busybox)
}

func startKubelet(ctx context.Context, c *cluster.Cluster) error {
	identity, err := c.KubeletConfig(nodeName)
	if err != nil {
		return err
	}
	kubeconfig, err := c.WriteKubeconfig(identity, "")
	if err != nil {
		return err
	}
	serving, err := c.ServingCertificate(cluster.RealHost)
	if err != nil {
		return err
	}
	var openFiles unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &openFiles); err != nil {
		return err
	}
	if err := writeState(map[string][]byte{
		"kubelet.yaml": fmt.Appendf(nil, kubeletConfig, openFiles.Max),
		"kubelet.crt":  serving.Cert, "kubelet.key": serving.Key, "ca.crt": c.CA(),
	}); err != nil {
		return err
	}
	takesPods := func(ctx context.Context) error {
		node, err := c.Client.CoreV1().Nodes().Get(ctx, nodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		// The control plane lifts this taint once the kubelet is ready.
		if slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }) {
			return fmt.Errorf("the node is not ready: %v", node.Status.Conditions)
		}
		_, err = c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	}
	return c.StartDaemon(ctx, takesPods, "kubelet", "--config="+state("kubelet.yaml"), "--kubeconfig="+kubeconfig, "--node-ip="+cluster.RealHost)
}

func startProxy(ctx context.Context, c *cluster.Cluster) error {
	hasRules := func(ctx context.Context) error {
		return run(ctx, "iptables", "--table=nat", "--list-rules", "KUBE-SERVICES")
	}
	return c.StartDaemon(ctx, hasRules, "kube-proxy", "--kubeconfig="+c.Kubeconfig(),
		// Replies then come back through the node, so the bridge needs no br_netfilter.
		"--masquerade-all",
		// Its defaults would change its score, and the size of the machine's table of connections.
		"--oom-score-adj=0", "--conntrack-max-per-core=0")
}
