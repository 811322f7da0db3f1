package scrape

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/agent/internal/usage"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestEachCAdvisorReadingIsSentOnceWithItsOwnTime(t *testing.T) {
	const first = 1_700_000_000
	var seconds atomic.Int64
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/cadvisor") {
			http.NotFound(w, r)
			return
		}
		const line = `container_cpu_usage_seconds_total{container="c",namespace="ns",pod="p"} %d %d000` + "\n"
		fmt.Fprintf(w, line, seconds.Load()/2, first+seconds.Load())
	}))
	defer node.Close()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p"},
		Spec:       corev1.PodSpec{NodeName: "n", Containers: []corev1.Container{{Name: "c"}}},
	}
	var sent []int64
	s := New(target.Of(pod, target.Overrides{})[0], Options{
		Usage: usage.ThroughAPI(kubernetes.NewForConfigOrDie(&rest.Config{Host: node.URL}), 0),
		Emit: func(r *churnv1.Record) {
			for _, series := range r.GetMetrics().GetSeries() {
				sent = append(sent, series.GetTimeUnixNano()/int64(time.Second)-first)
			}
		},
	})
	defer s.Close()
	for _, at := range []int64{0, 0, 20, 20} {
		seconds.Store(at)
		s.scrapeUsage(t.Context())
	}
	if activity, _ := s.Activity(); !slices.Equal(sent, []int64{0, 20}) || activity.Cores != 0.5 {
		t.Errorf("readings at %v s were sent, and give %v cores", sent, activity.Cores)
	}
}
