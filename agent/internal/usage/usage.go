// Package usage reads a container's CPU use from outside it: from the node's
// cAdvisor, and from the metrics.k8s.io API.
package usage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/extract/metrics"
	"github.com/churnctl/churnctl/internal/kube"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// CoresSeries is the gauge that stands for metrics.k8s.io's answer.
const CoresSeries = "pod_cpu_usage_cores"

const (
	timeout = 10 * time.Second
	maxPage = 64 << 20
)

// Reader shares one reading of a node among its targets. It is safe for concurrent use.
type Reader struct {
	client kube.Client
	open   func(context.Context, *corev1.Pod) (io.ReadCloser, error)
	maxAge time.Duration
	nodes  sync.Map // by name, *node
}

type node struct {
	mu     sync.Mutex
	at     time.Time
	series []*churnv1.Metrics_Series
	err    error
}

// ThroughAPI reads cAdvisor through the API server, which takes get on nodes/proxy.
func ThroughAPI(c kube.Client, maxAge time.Duration) *Reader {
	return &Reader{client: c, maxAge: maxAge, open: func(ctx context.Context, pod *corev1.Pod) (io.ReadCloser, error) {
		return c.CoreV1().RESTClient().Get().Resource("nodes").Name(pod.Spec.NodeName).SubResource("proxy").Suffix("metrics/cadvisor").MaxRetries(0).Stream(ctx)
	}}
}

// FromKubelet reads cAdvisor at the kubelet with a token that needs only get on nodes/metrics.
func FromKubelet(c kube.Client, tokens reach.Tokens, maxAge time.Duration) *Reader {
	type kubelet struct {
		client *reach.Client
		port   int
	}
	var known sync.Map // by the node's name
	return &Reader{client: c, maxAge: maxAge, open: func(ctx context.Context, pod *corev1.Pod) (io.ReadCloser, error) {
		if _, ok := known.Load(pod.Spec.NodeName); !ok {
			n, err := c.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{ResourceVersion: "0"})
			if err != nil {
				return nil, err
			}
			known.Store(n.Name, kubelet{reach.NewNodeClient(pod, tokens), int(n.Status.DaemonEndpoints.KubeletEndpoint.Port)})
		}
		value, _ := known.Load(pod.Spec.NodeName)
		k := value.(kubelet)
		return k.client.Get(ctx, reach.Endpoint{Port: k.port, TLS: true, Token: true}, "/metrics/cadvisor", "")
	}}
}

// Cgroup returns cAdvisor's CPU counters for a target, and when they were asked for. cAdvisor
// reads a container every 10 to 20 s, so the counters are older than that, and carry their own time.
func (r *Reader) Cgroup(ctx context.Context, t *target.Target) (time.Time, []*churnv1.Metrics_Series, error) {
	value, _ := r.nodes.LoadOrStore(t.Pod.Spec.NodeName, &node{})
	n := value.(*node)
	n.mu.Lock()
	defer n.mu.Unlock()
	if at := time.Now(); at.Sub(n.at) >= r.maxAge {
		series, err := r.read(ctx, t.Pod)
		if ctx.Err() != nil {
			return at, nil, ctx.Err()
		}
		n.at, n.series, n.err = at, series, err
	}
	var own []*churnv1.Metrics_Series
	for _, s := range n.series {
		if l := s.GetLabels(); l["namespace"] == t.Pod.Namespace && l["pod"] == t.Pod.Name && l["container"] == t.Container.Name {
			own = append(own, s)
		}
	}
	return n.at, newestInstance(own), n.err
}

// newestInstance drops the series of a container's earlier runs, which cAdvisor
// goes on serving for a while after a restart. Each run has a cgroup of its own.
func newestInstance(series []*churnv1.Metrics_Series) []*churnv1.Metrics_Series {
	if len(series) == 0 {
		return nil
	}
	newest := slices.MaxFunc(series, byTime).GetLabels()["id"]
	return slices.DeleteFunc(series, func(s *churnv1.Metrics_Series) bool { return s.GetLabels()["id"] != newest })
}

func byTime(a, b *churnv1.Metrics_Series) int {
	return cmp.Compare(a.GetTimeUnixNano(), b.GetTimeUnixNano())
}

// ReadAt returns when cAdvisor read one or more counters, or when they were asked for if it does not tell.
func ReadAt(series []*churnv1.Metrics_Series, asked time.Time) time.Time {
	if at := slices.MaxFunc(series, byTime).GetTimeUnixNano(); at != 0 {
		return time.Unix(0, at)
	}
	return asked
}

func (r *Reader) read(ctx context.Context, pod *corev1.Pod) (kept []*churnv1.Metrics_Series, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	body, err := r.open(ctx, pod)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	page, err := metrics.Parse(io.LimitReader(body, maxPage))
	for _, s := range page.GetSeries() {
		if strings.HasPrefix(s.GetName(), "container_cpu_") {
			kept = append(kept, s)
		}
	}
	return kept, err
}

// Sample is metrics.k8s.io's latest word on a container.
type Sample struct {
	At          time.Time
	Cores       float64
	MemoryBytes float64
}

// Latest asks metrics.k8s.io about a target.
func (r *Reader) Latest(ctx context.Context, t *target.Target) (Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	data, err := r.client.Discovery().RESTClient().Get().
		AbsPath("/apis/metrics.k8s.io/v1beta1/namespaces", t.Pod.Namespace, "pods", t.Pod.Name).
		SetHeader("Accept", "application/json").MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return Sample{}, err
	}
	var pod struct {
		Timestamp  time.Time
		Containers []struct {
			Name  string
			Usage corev1.ResourceList
		}
	}
	if err := json.Unmarshal(data, &pod); err != nil {
		return Sample{}, fmt.Errorf("read metrics.k8s.io's reply: %w", err)
	}
	for _, c := range pod.Containers {
		if c.Name == t.Container.Name {
			return Sample{pod.Timestamp, c.Usage.Cpu().AsApproximateFloat64(), c.Usage.Memory().AsApproximateFloat64()}, nil
		}
	}
	return Sample{}, fmt.Errorf("metrics.k8s.io does not know container %s yet", t.Container.Name)
}
