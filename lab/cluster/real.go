package cluster

import (
	"context"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/ptr"
)

// The addresses of a cluster with a real node. They exist only in its own network.
const (
	// RealHost is the address of the node and of the API server, and the first of RealPods.
	RealHost       = "10.244.0.1"
	RealPods       = "10.244.0.0/24"
	RealServices   = "10.96.0.0/16"
	realAPIService = "10.96.0.1"
)

// PodKubeconfig is what a Runtime's program must find at /kubeconfig in its image, on a real node.
const PodKubeconfig = `current-context: pod
contexts: [{name: pod, context: {cluster: pod, user: pod}}]
users: [{name: pod, user: {tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token}}]
clusters:
  - name: pod
    cluster:
      server: https://kubernetes.default.svc
      certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
`

func (c *Cluster) startRealControllers(context.Context) error {
	common := []string{"--kubeconfig=" + c.Kubeconfig(), "--secure-port=0", "--leader-elect=false"}
	if _, err := c.run("kube-scheduler", common...); err != nil {
		return err
	}
	_, err := c.run("kube-controller-manager", append(common, "--use-service-account-credentials",
		"--root-ca-file="+c.path("ca.crt"), "--service-account-private-key-file="+c.path("tls.key"),
		"--flex-volume-plugin-dir="+c.path("flex"), "--pvclaimbinder-sync-period=1s")...)
	return err
}

// StartDaemon runs a program until the cluster stops, and returns once ready succeeds.
// The program lies beside the API server, or on PATH.
func (c *Cluster) StartDaemon(ctx context.Context, ready func(context.Context) error, name string, args ...string) error {
	path, err := exec.LookPath(filepath.Join(c.bin, name))
	if err != nil {
		if path, err = exec.LookPath(name); err != nil {
			return err
		}
	}
	p, err := c.runProgram(path, args...)
	if err != nil {
		return err
	}
	return c.awaitProgram(ctx, name, p, ready)
}

// KubeletConfig returns the identity of a node's kubelet.
func (c *Cluster) KubeletConfig(node string) (*rest.Config, error) {
	pair, err := c.ca.issue(pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}})
	config := c.Config()
	config.CertData, config.KeyData = pair.Cert, pair.Key
	return config, err
}

// Join returns the cluster with a real node that another process has started. Stop leaves it running.
func Join(kubeconfig string) (_ *Cluster, err error) {
	c := &Cluster{options: Options{Real: true, Nodes: 1}}
	if c.admin, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return nil, err
	}
	c.admin.QPS = -1
	if c.dir, err = os.MkdirTemp("", "churn-lab-"); err != nil {
		return nil, err
	}
	c.onStop(func() { os.RemoveAll(c.dir) })
	return c, c.makeClients()
}

// deployReal creates a Deployment, and waits for the kubelet to run its image. Of
// the pods that it returns, only the names and the addresses are of use.
func (c *Cluster) deployReal(ctx context.Context, w Workload) (pods []*Pod, err error) {
	if w.Kind != "Deployment" {
		return nil, fmt.Errorf("on a real node the lab deploys no %s", w.Kind)
	}
	field := func(path string) *corev1.EnvVarSource {
		return &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}
	}
	container := &w.Template.Spec.Containers[0]
	container.Env = append(container.Env,
		corev1.EnvVar{Name: "POD_NAME", ValueFrom: field("metadata.name")},
		corev1.EnvVar{Name: "POD_NAMESPACE", ValueFrom: field("metadata.namespace")},
		// The program listens on $POD_IP, and a real port-forward comes in by loopback.
		corev1.EnvVar{Name: "POD_IP", Value: "0.0.0.0"},
		corev1.EnvVar{Name: "KUBECONFIG", Value: "/kubeconfig"})
	selector := &metav1.LabelSelector{MatchLabels: w.Template.Labels}
	if _, err := c.Client.AppsV1().Deployments(w.Namespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name, Labels: w.Labels, Annotations: w.Annotations},
		Spec:       appsv1.DeploymentSpec{Replicas: ptr.To(int32(w.Replicas)), Selector: selector, Template: w.Template},
	}, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	err = await(ctx, nil, func(ctx context.Context) error {
		list, err := c.Client.CoreV1().Pods(w.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
		if err != nil {
			return err
		}
		pods = nil
		for _, pod := range list.Items {
			if pod.Status.Phase != corev1.PodRunning {
				return fmt.Errorf("pod %s is %s: %v", pod.Name, pod.Status.Phase, pod.Status.ContainerStatuses)
			}
			if w.ReadyPort != 0 {
				if err := dialOnce(pod.Status.PodIP, w.ReadyPort); err != nil {
					return err
				}
			}
			pods = append(pods, &Pod{Namespace: pod.Namespace, Name: pod.Name, Node: pod.Spec.NodeName, IP: pod.Status.PodIP, log: &containerLog{}})
		}
		if len(pods) != w.Replicas {
			return fmt.Errorf("%s has %d of %d pods", w.Name, len(pods), w.Replicas)
		}
		return nil
	})
	return pods, err
}
