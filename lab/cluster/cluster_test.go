package cluster

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/utils/ptr"
)

// TestMain also plays the programs that the tests run.
func TestMain(m *testing.M) {
	switch os.Getenv("ROLE") {
	case "spin":
		go func() {
			for n := 0; ; n++ {
				_ = strconv.Itoa(n)
			}
		}()
		fallthrough
	case "serve":
		fmt.Println("started on", os.Args[1])
		panic(http.ListenAndServe(os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Println("request for", r.URL.Path)
			fmt.Fprint(w, os.Getenv("POD_NAME"))
		})))
	case "parent":
		cmd := exec.Command("sleep", "600")
		cmd.Stdout = os.Stdout
		must(StartProcess(cmd))
		fmt.Println("started")
		time.Sleep(time.Hour)
	}
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func server(namespace, role string) Workload {
	return Workload{
		Namespace: namespace, Name: "web",
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Args: []string{"$(POD_IP):18080"}}}}},
		Runtime:  Runtime{Program: must(os.Executable()), Env: []string{"ROLE=" + role}, ReadyPort: 18080},
	}
}

func TestCluster(t *testing.T) {
	c, err := Start(t.Context(), Options{Nodes: 2, Audit: true})
	check(t, err)
	defer c.Stop()
	t.Run("port-forward and logs", func(t *testing.T) { testKubelet(t, c) })
	t.Run("rights", func(t *testing.T) { testRights(t, c) })
	t.Run("limit", func(t *testing.T) { testLimit(t, c, "by-any-means") })
	c.options.NoCgroups = true
	t.Run("limit by signals", func(t *testing.T) { testLimit(t, c, "by-signals") })
	t.Run("restart", func(t *testing.T) {
		check(t, c.RestartAPIServer(t.Context()))
		if nodes := must(c.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})); len(nodes.Items) != 2 {
			t.Errorf("%d nodes after the restart, want 2", len(nodes.Items))
		}
	})
}

func testKubelet(t *testing.T, c *Cluster) {
	ctx, w := t.Context(), server("kubelet", "serve")
	w.Kind = "DaemonSet"
	pod := must(c.Deploy(ctx, w))[1]
	pods := c.Client.CoreV1().Pods(pod.Namespace)
	log := must(pods.GetLogs(pod.Name, &corev1.PodLogOptions{Follow: true, Timestamps: true}).Stream(ctx))
	defer log.Close()

	url := c.Client.CoreV1().RESTClient().Get().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	ready := make(chan struct{})
	forward := must(portforward.NewOnAddresses(must(portforward.NewSPDYOverWebsocketDialer(url, c.Config())),
		[]string{"127.0.0.1"}, []string{":18080"}, ctx.Done(), ready, io.Discard, io.Discard))
	failed := make(chan error, 1)
	go func() { failed <- forward.ForwardPorts() }()
	select {
	case <-ready:
	case err := <-failed:
		t.Fatal(err)
	}
	response, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/hello", must(forward.GetPorts())[0].Local))
	check(t, err)
	defer response.Body.Close()
	if got := string(must(io.ReadAll(response.Body))); got != pod.Name {
		t.Errorf("reached %q, want %q", got, pod.Name)
	}

	check(t, pod.Kill(ctx))
	if got := must(io.ReadAll(log)); !regexp.MustCompile(`^\S+Z started on 127\S+\n\S+Z request for /hello\n$`).Match(got) {
		t.Errorf("followed log: %q", got)
	}
	if got := must(pods.GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: ptr.To[int64](1)}).DoRaw(ctx)); string(got) != "request for /hello\n" {
		t.Errorf("last line: %q", got)
	}
	if got := must(pods.GetLogs(pod.Name, &corev1.PodLogOptions{SinceTime: &metav1.Time{Time: time.Now().Add(time.Minute)}}).DoRaw(ctx)); len(got) > 0 {
		t.Errorf("lines from the future: %q", got)
	}
	if status := must(pods.Get(ctx, pod.Name, metav1.GetOptions{})).Status; status.ContainerStatuses[0].State.Terminated == nil {
		t.Errorf("status after the kill: %+v", status)
	}

	check(t, c.DeleteNamespace(ctx, pod.Namespace))
	if _, err := c.Client.CoreV1().Namespaces().Get(ctx, pod.Namespace, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("deleted namespace: %v", err)
	}
	if left := must(pods.List(ctx, metav1.ListOptions{})).Items; len(left) > 0 {
		t.Errorf("%d pods are left", len(left))
	}
}

func testRights(t *testing.T, c *Cluster) {
	ctx := t.Context()
	config := must(c.ServiceAccount(ctx, "rights", "reader"))
	client := kubernetes.NewForConfigOrDie(config)
	check(t, c.Grant(ctx, "rights", "reader", Everything))
	check(t, c.Apply(ctx, "rights", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}"))
	must(client.CoreV1().ConfigMaps("rights").Get(ctx, "a", metav1.GetOptions{}))
	if _, err := client.CoreV1().ConfigMaps("default").List(ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("another namespace: %v, want forbidden", err)
	}
	metrics := fmt.Sprintf("https://%s:%d/metrics/cadvisor", c.nodeIPs["node-1"], kubeletPort)
	for _, want := range []int{http.StatusForbidden, http.StatusOK} {
		response, err := must(rest.HTTPClientFor(config)).Get(metrics)
		check(t, err)
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("the kubelet's metrics: %s, want %d", response.Status, want)
		}
		check(t, c.GrantClusterWide(ctx, "rights", "reader", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes/metrics"}, Verbs: []string{"get"}}))
	}
	if !strings.Contains(string(must(os.ReadFile(c.AuditLog()))), `"username":"system:serviceaccount:rights:reader"`) {
		t.Error("the audit log does not name the account")
	}
}

func testLimit(t *testing.T, c *Cluster, namespace string) {
	ctx, w := t.Context(), server(namespace, "spin")
	w.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("20m")}
	pod := must(c.Deploy(ctx, w))[0]
	defer func() { check(t, pod.Delete(ctx)) }()
	start, before := time.Now(), must(cpuTime(pod.Process().PID()))
	throttled := regexp.MustCompile(`container_cpu_cfs_throttled_periods_total\{container="manager".*\} \d\d`)
	check(t, await(ctx, nil, func(ctx context.Context) error {
		text, err := c.Client.CoreV1().RESTClient().Get().AbsPath("/api/v1/nodes", pod.Node, "proxy/metrics/cadvisor").DoRaw(ctx)
		if err == nil && !throttled.Match(text) {
			err = fmt.Errorf("not yet throttled in ten periods:\n%s", text)
		}
		return err
	}))
	if cores := float64(must(cpuTime(pod.Process().PID()))-before) / float64(time.Since(start)); cores > 0.2 {
		t.Errorf("%.2f cores under a limit of 0.02", cores)
	}
}

func TestChildDiesWithItsParent(t *testing.T) {
	r, w, err := os.Pipe()
	check(t, err)
	defer r.Close()
	cmd := exec.Command(must(os.Executable()))
	cmd.Env, cmd.Stdout = append(os.Environ(), "ROLE=parent"), w
	parent := must(StartProcess(cmd))
	w.Close()
	check(t, r.SetReadDeadline(time.Now().Add(patience)))
	must(bufio.NewReader(r).ReadString('\n'))
	parent.Kill()
	// The pipe stays open for as long as the grandchild lives.
	_, err = io.ReadAll(r)
	check(t, err)
}
