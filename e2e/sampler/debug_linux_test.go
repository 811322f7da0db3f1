package sampler

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
)

// debugNode stands between kubectl and the API server, and runs the debug pod as a
// node would. Like a container runtime, it ends the output of an attach when its input ends.
type debugNode struct {
	t *testing.T
	stage
	// quick says that the container ends before kubectl can attach.
	quick bool
	log   bytes.Buffer
	args  []string
}

func (n *debugNode) run(ctx context.Context, stdout, stderr io.Writer) {
	cmd := exec.CommandContext(ctx, filepath.Join(binDir, "churn-agent"), append(n.args, "--host-root", n.hostRoot, "--duration", "2s")...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	_ = cmd.Run() // kubectl never learns the exit code.
}

func (n *debugNode) AttachContainer(ctx context.Context, _, _, _ string, stdin io.Reader, stdout, stderr io.WriteCloser, _ bool,
	_ <-chan remotecommand.TerminalSize,
) error {
	ctx, detach := context.WithCancel(ctx)
	defer detach()
	if stdin != nil {
		go func() { _, _ = io.Copy(io.Discard, stdin); detach() }()
	}
	n.run(ctx, stdout, stderr)
	return nil
}

// start plays the kubelet for the pod that kubectl has just made.
func (n *debugNode) start(*http.Response) error {
	ctx, pods := n.t.Context(), plane.Client.CoreV1().Pods(n.Namespace)
	list, err := pods.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pod := range list.Items {
		if !strings.HasPrefix(pod.Name, "node-debugger-") || len(pod.Status.ContainerStatuses) > 0 {
			continue
		}
		c := pod.Spec.Containers[0]
		n.args = c.Command[1:]
		state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
		if n.quick {
			n.run(ctx, &n.log, &n.log)
			state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}
		}
		pod.Status.Phase, pod.Status.ContainerStatuses = corev1.PodRunning, []corev1.ContainerStatus{{Name: c.Name, State: state}}
		_, err = pods.UpdateStatus(ctx, &pod, metav1.UpdateOptions{})
	}
	return err
}

// sample runs the manual's command with no standard input, and returns what it printed.
func (n *debugNode) sample(pod, dir string) (string, error) {
	t := n.t
	address, err := url.Parse(plane.Config().Host)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, err = rest.TransportFor(plane.Config())
	check(t, err)
	proxy.ModifyResponse = n.start
	mux := http.NewServeMux()
	mux.Handle("/", proxy)
	mux.HandleFunc("/api/v1/namespaces/{n}/pods/{p}/log", func(w http.ResponseWriter, _ *http.Request) { _, _ = n.log.WriteTo(w) })
	mux.HandleFunc("POST /api/v1/namespaces/{n}/pods/{p}/attach", func(w http.ResponseWriter, r *http.Request) {
		streams := &remotecommand.Options{Stdin: r.FormValue("stdin") == "true", Stdout: true, Stderr: true}
		remotecommand.ServeAttach(w, r, n, "", "", "", streams, patience, time.Minute, remotecommand.SupportedStreamingProtocols)
	})
	node := httptest.NewServer(mux)
	defer node.Close()

	manual, err := os.ReadFile("../../docs/sampler.md")
	check(t, err)
	script := strings.NewReplacer(
		"kubectl debug", "kubectl debug -s "+node.URL+" -n "+n.Namespace,
		"NODE", n.Node, "NAMESPACE", n.Namespace, "POD", pod, "CHURNCTL_IMAGE", "registry.example/churnctl",
	).Replace(regexp.MustCompile(`(?m)^kubectl debug .*\\\n.*`).FindString(string(manual)))
	cmd := exec.CommandContext(t.Context(), "bash", "-c", script)
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + dir, "PATH=" + binDir + ":" + os.Getenv("PATH"), "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false"}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestTheManualsDebugCommand(t *testing.T) {
	if _, err := exec.LookPath("kubectl"); err != nil {
		unable(t, err)
	}
	s, dir := start(t, "self-changing-value", "debug", false), t.TempDir()
	file := filepath.Join(dir, "sampled.churn")

	out, err := (&debugNode{t: t, stage: s, quick: true}).sample("mistyped", dir)
	if _, statErr := os.Stat(file); err == nil || statErr == nil || !strings.Contains(out, "this node has no pod debug/mistyped") {
		t.Errorf("with a mistyped pod, want a failure, the reason and no file; got %v, %v and\n%s", err, statErr, out)
	}

	if out, err := (&debugNode{t: t, stage: s}).sample(s.Name, dir); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	r, err := analyze(t, file)
	check(t, err)
	if len(r.Processes) != 1 || !strings.Contains(strings.Join(r.Processes[0].Signals, ", "), "from the node's sampler") {
		t.Errorf("the bundle holds %+v", r.Processes)
	}
}
