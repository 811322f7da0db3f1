package agent

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/lab/cluster"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server"
)

var lab *cluster.Cluster

func TestMain(m *testing.M) {
	if os.Getenv(operatorVariable) != "" {
		playOperator()
	}
	// The tests mostly wait, so they need not queue for a core.
	_ = flag.Set("test.parallel", "6")
	var err error
	if lab, err = cluster.Start(context.Background(), cluster.Options{Nodes: 2, Audit: true}); err != nil {
		log.Fatal(err)
	}
	defer lab.Stop()
	m.Run()
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(150 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// operator describes a Deployment whose flags name its ports.
func operator(namespace, name string, args ...string) cluster.Workload {
	args = append(args, fmt.Sprint("--pprof-bind-address=:", pprofPort), fmt.Sprint("--metrics-bind-address=:", metricsPort))
	return cluster.Workload{
		Namespace: namespace, Name: name,
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "manager", Image: "example.com/operator:1", Args: args}}}},
		Runtime:  cluster.Runtime{Program: os.Args[0], Env: []string{operatorVariable + "=1"}, ReadyPort: pprofPort},
	}
}

func deploy(t *testing.T, w cluster.Workload) []*cluster.Pod {
	t.Helper()
	pods := must(lab.Deploy(t.Context(), w))(t)
	t.Cleanup(func() {
		for _, pod := range pods {
			_ = pod.Delete(context.Background())
		}
	})
	return pods
}

func makeLeader(t *testing.T, pod *cluster.Pod) {
	t.Helper()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "lock"}}
	lease.Spec.HolderIdentity, lease.Spec.RenewTime = new(pod.Name+"_5b1e"), new(metav1.NowMicro())
	must(lab.Client.CoordinationV1().Leases(pod.Namespace).Create(t.Context(), lease, metav1.CreateOptions{}))(t)
}

func get(t *testing.T, address, path string) string {
	t.Helper()
	resp, err := http.Get("http://" + address + path)
	check(t, err)
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body))(t))
}

// store is a real server.
type store struct {
	address string
	conn    *grpc.ClientConn
}

func newStore(t *testing.T) store {
	t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	options := server.Options{DataDir: t.TempDir(), Listener: listener, Insecure: true, Logger: slog.New(slog.DiscardHandler)}
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- server.Run(ctx, options) }()
	s := store{address: listener.Addr().String()}
	s.conn = must(client.Dial(client.Options{Address: s.address, Insecure: true}))(t)
	t.Cleanup(func() {
		s.conn.Close()
		stop()
		check(t, <-done)
	})
	return s
}

type records []*churnv1.Record

func (s store) records(t *testing.T) (all records) {
	t.Helper()
	check(t, client.Query(t.Context(), s.conn, &churnv1.QueryRequest{}, func(r *churnv1.Record) error {
		all = append(all, r)
		return nil
	}))
	slices.SortStableFunc(all, func(a, b *churnv1.Record) int { return int(a.GetTimeUnixNano() - b.GetTimeUnixNano()) })
	return all
}

func (rs records) where(keep func(*churnv1.Record) bool) records {
	return slices.DeleteFunc(slices.Clone(rs), func(r *churnv1.Record) bool { return !keep(r) })
}

func (rs records) of(pod *cluster.Pod) records {
	return rs.where(func(r *churnv1.Record) bool { return r.GetTarget().GetPod() == pod.Name })
}

func (rs records) profiles(kind churnv1.Profile_Kind) records {
	return rs.where(func(r *churnv1.Record) bool { return r.GetProfile().GetKind() == kind })
}

func (rs records) traces() records {
	return rs.where(func(r *churnv1.Record) bool { return r.GetTrace() != nil })
}

func (rs records) series(name string) records {
	return rs.where(func(r *churnv1.Record) bool {
		return slices.ContainsFunc(r.GetMetrics().GetSeries(), func(s *churnv1.Metrics_Series) bool { return s.GetName() == name })
	})
}

func (rs records) gaps(word string) records {
	return rs.where(func(r *churnv1.Record) bool {
		return r.GetGap() != nil && strings.Contains(r.GetGap().GetReason(), word)
	})
}

// objects returns "Kind/name" for each whole object.
func (rs records) objects() (names []string) {
	for _, r := range rs {
		if ref := r.GetObject().GetRef(); ref != nil {
			names = append(names, ref.GetKind()+"/"+ref.GetName())
		}
	}
	return names
}

// status returns the latest status, or nil.
func (rs records) status() (status *churnv1.TargetStatus) {
	for _, r := range rs {
		if r.GetStatus() != nil {
			status = r.GetStatus()
		}
	}
	return status
}

func (rs records) scrape(signal churnv1.TargetStatus_Signal) *churnv1.TargetStatus_Scrape {
	for _, s := range rs.status().GetScrapes() {
		if s.GetSignal() == signal {
			return s
		}
	}
	return nil
}

// workloads returns those that have a target, each once.
func (rs records) workloads() (names []string) {
	for _, r := range rs {
		if r.GetTarget() != nil {
			names = append(names, r.GetTarget().GetWorkload())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q lacks %q", text, word)
		}
	}
}
