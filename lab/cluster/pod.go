package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// Runtime says what stands behind a pod's first container: a process,
// listeners that the caller runs, or nothing.
type Runtime struct {
	// Program is run with the container's args and env, $(NAME) expanded. It
	// also gets POD_NAME, POD_NAMESPACE, POD_IP, NODE_NAME, and a KUBECONFIG for
	// the pod's service account. It shares the machine's network, so it must
	// listen on $POD_IP. The container's CPU limit is enforced.
	Program string
	// Env holds NAME=value pairs for the program that the Pod object does not show.
	Env []string
	// ReadyPort, if set, must accept a connection before the pod counts as started.
	ReadyPort int
	// Forward sends a port-forward to an address other than the pod's IP, as
	// for a port that is bound to localhost inside the pod.
	Forward map[int]string
	// IP is the pod's address, for a caller that already listens there. The default is NewIP.
	IP string
}

// Pod is a pod that the stand-in kubelet serves.
type Pod struct {
	Namespace, Name, Node, IP string
	// Config holds a token that is bound to the pod.
	Config *rest.Config

	cluster          *Cluster
	uid              types.UID
	container, image string
	forward          map[int]string
	log              *containerLog
	process          *Process
	limiter          limiter
	killed           chan struct{}
	stop             func()
}

// Address returns where one of the pod's ports really is.
func (p *Pod) Address(port int) string {
	if address, ok := p.forward[port]; ok {
		return address
	}
	return net.JoinHostPort(p.IP, strconv.Itoa(port))
}

// Process returns the pod's process, or nil if it has none.
func (p *Pod) Process() *Process { return p.process }

// LogWriter adds to the first container's log.
func (p *Pod) LogWriter() io.Writer { return p.log }

// Log returns the first container's log so far.
func (p *Pod) Log() string {
	var b strings.Builder
	lines, _, _ := p.log.from(0)
	for _, line := range lines {
		b.WriteString(line.text + "\n")
	}
	return b.String()
}

// Kill kills the process, cuts its port-forwards, and reports the container as terminated.
func (p *Pod) Kill(ctx context.Context) error {
	p.stop()
	return p.cluster.setStatus(ctx, p.Namespace, p.Name, markKilled)
}

// Delete kills the process and removes the Pod object.
func (p *Pod) Delete(ctx context.Context) error {
	p.stop()
	p.cluster.forget(p)
	return ignoreMissing(p.cluster.Client.CoreV1().Pods(p.Namespace).Delete(ctx, p.Name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0)}))
}

func (p *Pod) dead() bool {
	select {
	case <-p.killed:
		return true
	default:
		return false
	}
}

func (p *Pod) containerID() string { return containerID(p.uid, p.container) }

func containerID(pod types.UID, container string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(string(pod)+container)))
}

// RunPod does the kubelet's work for a Pod object that exists and has a node.
func (c *Cluster) RunPod(ctx context.Context, object *corev1.Pod, runtime Runtime) (_ *Pod, err error) {
	p := &Pod{
		Namespace: object.Namespace, Name: object.Name, Node: object.Spec.NodeName, IP: runtime.IP,
		cluster: c, uid: object.UID, container: object.Spec.Containers[0].Name, image: object.Spec.Containers[0].Image,
		forward: runtime.Forward, log: &containerLog{}, killed: make(chan struct{}),
	}
	if p.IP == "" {
		p.IP = c.NewIP()
	}
	p.stop = sync.OnceFunc(func() {
		if p.process != nil {
			p.process.Kill()
		}
		if p.limiter != nil {
			p.limiter.release()
		}
		close(p.killed)
	})
	defer func() {
		if err != nil {
			p.stop()
			err = fmt.Errorf("run pod %s/%s: %w\n%s", p.Namespace, p.Name, err, p.Log())
		}
	}()
	account := object.Spec.ServiceAccountName
	if account == "" {
		account = "default"
		if err := c.createServiceAccount(ctx, p.Namespace, account); err != nil {
			return nil, err
		}
	}
	p.Config, err = c.tokenConfig(ctx, p.Namespace, account, &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: p.Name, UID: p.uid})
	if err != nil {
		return nil, err
	}
	if runtime.Program != "" {
		if err := p.start(ctx, &object.Spec.Containers[0], runtime); err != nil {
			return nil, err
		}
	}
	c.onStop(p.stop)
	c.mu.Lock()
	c.pods[p.Namespace+"/"+p.Name] = p
	c.mu.Unlock()
	return p, c.setStatus(ctx, p.Namespace, p.Name, func(pod *corev1.Pod) { c.markRunning(pod, p.IP) })
}

func (p *Pod) start(ctx context.Context, container *corev1.Container, runtime Runtime) error {
	kubeconfig, err := p.cluster.WriteKubeconfig(p.Config, p.Namespace)
	if err != nil {
		return err
	}
	env := []string{"POD_NAME=" + p.Name, "POD_NAMESPACE=" + p.Namespace, "POD_IP=" + p.IP, "NODE_NAME=" + p.Node, "KUBECONFIG=" + kubeconfig}
	downward := map[string]string{"metadata.name": p.Name, "metadata.namespace": p.Namespace, "metadata.uid": string(p.uid), "status.podIP": p.IP, "status.hostIP": p.cluster.nodeIPs[p.Node], "spec.nodeName": p.Node}
	for _, v := range container.Env {
		if v.ValueFrom != nil && v.ValueFrom.FieldRef != nil {
			v.Value = downward[v.ValueFrom.FieldRef.FieldPath]
		}
		env = append(env, v.Name+"="+expand(v.Value, env))
	}
	cmd := exec.Command(runtime.Program)
	for _, arg := range container.Args {
		cmd.Args = append(cmd.Args, expand(arg, env))
	}
	cmd.Env, cmd.Stdout, cmd.Stderr = append(env, runtime.Env...), p.log, p.log
	if p.process, err = StartProcess(cmd); err != nil {
		return err
	}
	if runtime.ReadyPort != 0 {
		if err := await(ctx, p.process.Done(), func(context.Context) error { return dialOnce(p.IP, runtime.ReadyPort) }); err != nil {
			return err
		}
	}
	// The limit comes after the start, which it would only make slow.
	if limit := container.Resources.Limits.Cpu(); !limit.IsZero() {
		p.limiter = p.cluster.limit(p.process, limit.MilliValue())
	}
	return nil
}

func expand(text string, env []string) string {
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		text = strings.ReplaceAll(text, "$("+name+")", value)
	}
	return text
}

func (c *Cluster) podsWhere(match func(*Pod) bool) (pods []*Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, pod := range c.pods {
		if match(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (c *Cluster) forget(p *Pod) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pods, p.Namespace+"/"+p.Name)
}
