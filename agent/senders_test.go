package agent

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/lab/cluster"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const someRequests = `PriorityLevelName, FlowSchemaName,   UserName,                      Verb,  Resource, ArriveTime,
workload-low,      service-accounts, system:serviceaccount:a:lister, list,  pods,     2026-01-02T03:04:05.1Z,
workload-low,      service-accounts, system:serviceaccount:a:calm,   get,   leases,   2026-01-02T03:04:05.2Z,
exempt,            <none>,
`

func FuzzRequestsIn(f *testing.F) {
	if got, want := requestsIn([]byte(someRequests)), []request{{sender{"system:serviceaccount:a:lister", "list", "pods"}, "2026-01-02T03:04:05.1Z"}}; !slices.Equal(got, want) {
		f.Errorf("got %v, want %v", got, want)
	}
	f.Add([]byte(someRequests))
	f.Fuzz(func(t *testing.T, page []byte) {
		for _, found := range requestsIn(page) {
			if found.user == "" {
				t.Errorf("a sender without a name in %q", page)
			}
		}
	})
}

func TestOnlyTheBusyUsersThatACaptureIsAboutAreNamed(t *testing.T) {
	sampled := senders{caught: map[sender]int{
		{"operator", "list", "pods"}: 9, {"operator", "get", "pods"}: 1, {"stranger", "list", "pods"}: 5, {"passer-by", "list", "pods"}: 1,
	}}
	got := map[string]float64{}
	sampled.report(func(user string) bool { return user == "operator" }, func(r *churnv1.Record) {
		for _, s := range r.GetMetrics().GetSeries() {
			got[s.GetLabels()["verb"]+" by "+s.GetLabels()["user"]] += s.GetValue()
		}
	})
	if want := map[string]float64{"LIST by operator": 9, "LIST by ": 6, "GET by ": 1}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAListerIsFollowedToItsPod(t *testing.T) {
	t.Parallel()
	const ns = "listed"
	deploy(t, cluster.Workload{Namespace: ns, Name: "calm"})
	pod := deploy(t, cluster.Workload{Namespace: ns, Name: "lister"})[0]
	check(t, lab.Grant(t.Context(), ns, "lister", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}}))
	config := rest.CopyConfig(pod.Config)
	config.QPS = -1
	client := must(kubernetes.NewForConfig(config))(t)
	listing, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	for range 4 {
		go func() {
			for listing.Err() == nil {
				_, _ = client.CoreV1().Pods(ns).List(listing, metav1.ListOptions{})
			}
		}()
	}

	l := must(newLive(t.Context(), CaptureOptions{Config: lab.Config(), Namespace: ns, Workloads: []string{"deploy/calm"}}))(t)
	sampled := &senders{client: l.typed.Discovery().RESTClient()}
	isLister := func(c Client) bool { return slices.Contains(c.Users, "system:serviceaccount:listed:lister") }
	for !slices.ContainsFunc(sampled.busy(), isLister) {
		if sampled.sample(listing, time.Now().Add(time.Second)); sampled.refused || listing.Err() != nil {
			t.Fatalf("the lister was not caught: %+v", sampled)
		}
	}
	stop()
	busy := sampled.busy()
	found := newPodSearch(l, &choice{}).podsOf(t.Context(), busy[slices.IndexFunc(busy, isLister)])
	if len(found) != 1 || found[0].pod.Name != pod.Name {
		t.Errorf("found %v, want %s alone", found, pod.Name)
	}
}
