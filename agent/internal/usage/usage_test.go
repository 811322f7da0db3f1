package usage

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/agent/internal/target"
)

func TestEachContainerGetsItsOwnUsageFromOneReading(t *testing.T) {
	var readings atomic.Int32
	mux := http.NewServeMux()
	mux.HandleFunc("/api/v1/nodes/n/proxy/metrics/cadvisor", func(w http.ResponseWriter, _ *http.Request) {
		readings.Add(1)
		_, _ = io.WriteString(w, `container_cpu_cfs_periods_total{container="a",id="/ended",namespace="ns",pod="p"} 900 1699999980000
container_cpu_cfs_periods_total{container="a",id="/restarted",namespace="ns",pod="p"} 1 1700000000000
container_cpu_cfs_periods_total{container="a",id="/restarted",namespace="ns",pod="p"} 1 1700000000000
container_cpu_cfs_periods_total{container="b",namespace="ns",pod="p"} 2 1700000000000
container_cpu_cfs_periods_total{container="",namespace="ns",pod="p"} 3 1700000000000
container_cpu_cfs_periods_total{container="a",namespace="other",pod="p"} 4 1700000000000
`)
	})
	mux.HandleFunc("/apis/metrics.k8s.io/v1beta1/namespaces/ns/pods/p", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"timestamp":"2026-01-02T03:04:05Z","window":"15s","containers":[
{"name":"a","usage":{"cpu":"250m","memory":"1Ki"}},{"name":"b","usage":{"cpu":"500000000n","memory":"2Ki"}}]}`)
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	reader := ThroughAPI(kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}), time.Hour)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p"},
		Spec:       corev1.PodSpec{NodeName: "n", Containers: []corev1.Container{{Name: "a"}, {Name: "b"}}},
	}
	for i, container := range target.Of(pod, target.Overrides{}) {
		n := float64(i + 1)
		asked, series, err := reader.Cgroup(t.Context(), container)
		if err != nil || len(series) != 1 || series[0].GetValue() != n || ReadAt(series, asked).Unix() != 1700000000 {
			t.Errorf("%s: cAdvisor gave %v, %v", container, series, err)
		}
		if s, err := reader.Latest(t.Context(), container); err != nil || int(s.Cores*1000+0.5) != 250*(i+1) || s.MemoryBytes != 1024*n || s.At.Year() != 2026 {
			t.Errorf("%s: metrics.k8s.io gave %v, %v", container, s, err)
		}
	}
	if readings.Load() != 1 {
		t.Errorf("the node was read %d times", readings.Load())
	}
}
