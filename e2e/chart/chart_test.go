//go:build linux

package chart

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/e2e/internal/release"
	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/cluster"
	"github.com/churnctl/churnctl/lab/operator/api"
	"github.com/churnctl/churnctl/lab/scenario"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	chartDir   = "../../deploy/chart"
	namespace  = "churnctl"
	serverPort = 7443
	agentPort  = 7444
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func TestAlertRulesAreTheServers(t *testing.T) {
	if read(t, chartDir+"/files/rules.yaml") != read(t, "../../server/alerts/rules.yaml") {
		t.Error("run: cp server/alerts/rules.yaml deploy/chart/files/")
	}
}

// installation is the running chart, as a reader and Prometheus see it.
type installation struct {
	*release.Release
	server           *cluster.Pod
	agents, watchers []*cluster.Pod
	conn             *grpc.ClientConn
	metricsToken     string
	readerKubeconfig string
}

// prepare builds the programs, and starts a cluster that is ready for the chart.
func prepare(t *testing.T, options cluster.Options) *installation {
	testutil.Need(t, "helm", "kubectl", "promtool")
	ctx, bin := t.Context(), t.TempDir()
	for _, name := range []string{"churn-agent", "churn-server", "churnctl"} {
		_, err := scenario.Build(ctx, bin, name, "cmd/"+name)
		must(t, err)
	}
	c, err := cluster.Start(ctx, options)
	must(t, err)
	t.Cleanup(c.Stop)
	must(t, c.Apply(ctx, "", read(t, "testdata/setup.yaml")))
	testutil.Retry(t, func() error {
		served, err := c.Client.Discovery().ServerResourcesForGroupVersion("monitoring.coreos.com/v1")
		if err == nil && len(served.APIResources) < 2 {
			err = errors.New("a CRD is not served yet")
		}
		return err
	})
	return &installation{Release: &release.Release{Cluster: c, Bin: bin}}
}

func install(t *testing.T) (*installation, *scenario.Lab) {
	in := prepare(t, cluster.Options{Nodes: 3})
	ctx, c := t.Context(), in.Cluster
	operator, err := scenario.BuildOperator(ctx, in.Bin)
	must(t, err)
	lab, err := scenario.Install(ctx, c, operator)
	must(t, err)
	testutil.Retry(t, func() error {
		_, err := c.Client.Discovery().ServerResourcesForGroupVersion(api.GroupVersion.String())
		return err
	})

	in.helm(t, "install", chartDir, "-f", "testdata/values.yaml")
	in.server = in.Run(t, "server", c.Nodes()[0], nil)
	for _, node := range c.Nodes() {
		in.agents = append(in.agents, in.Run(t, "agent", node, in.server))
	}
	for _, node := range c.Nodes()[:2] {
		in.watchers = append(in.watchers, in.Run(t, "watcher", node, in.server))
	}

	reader, err := c.ServiceAccount(ctx, "default", "reader")
	must(t, err)
	in.readerKubeconfig, err = c.WriteKubeconfig(reader, "default")
	must(t, err)
	found, err := client.Discover(ctx, reader, "")
	must(t, err)
	in.conn, err = client.Dial(found)
	must(t, err)
	t.Cleanup(func() { _ = in.conn.Close() })
	prometheus, err := c.ServiceAccount(ctx, "default", "prometheus")
	must(t, err)
	must(t, c.GrantClusterWide(ctx, "default", "prometheus", rbacv1.PolicyRule{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}}))
	in.metricsToken = prometheus.BearerToken
	return in, lab
}

// helm runs one of its commands on the release.
func (in *installation) helm(t *testing.T, command string, args ...string) string {
	t.Helper()
	return run(t, in.Kubeconfig(), "", "helm", append([]string{command, "churnctl", "-n", namespace}, args...)...)
}

func (in *installation) kubectl(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	return run(t, in.Kubeconfig(), stdin, "kubectl", append([]string{"-n", namespace}, args...)...)
}

func (in *installation) churnctl(t *testing.T, kubeconfig string, args ...string) string {
	t.Helper()
	return run(t, kubeconfig, "", filepath.Join(in.Bin, "churnctl"), args...)
}

func run(t *testing.T, kubeconfig, stdin, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "KUBECONFIG=" + kubeconfig}
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	// The API server warns of a workload whose pods it would refuse.
	if err != nil || strings.Contains(string(out), "Warning:") {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return string(out)
}

// may asks about the chart's namespace. resource is RESOURCE[/SUBRESOURCE][ NAME].
func (in *installation) may(t *testing.T, account, verb, group, resource string) bool {
	t.Helper()
	resource, name, _ := strings.Cut(resource, " ")
	resource, subresource, _ := strings.Cut(resource, "/")
	review, err := in.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			User: "system:serviceaccount:churnctl:churnctl-" + account,
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource, Name: name,
			},
		},
	}, metav1.CreateOptions{})
	must(t, err)
	return review.Status.Allowed
}

// The steps build on one another, so the first failure ends the test.
func TestChart(t *testing.T) {
	in, lab := install(t)
	loop, err := lab.Start(t.Context(), "self-changing-value", scenario.Options{Replicas: 3})
	must(t, err)
	step := func(name string, f func(*testing.T)) {
		if !t.Run(name, f) {
			t.FailNow()
		}
	}
	step("least privilege", in.leastPrivilege)
	step("each token opens one door", in.tokens)
	step("each target is scraped once", func(t *testing.T) { in.scrapedOnce(t, loop.Pods[scenario.Operator]) })
	step("the loop becomes an incident and an alert", func(t *testing.T) {
		testutil.Retry(t, func() error { return in.incident(t, loop.Namespace, true) })
		testutil.Retry(t, func() error { return in.alerts(t, "OperatorChurn", 1) })
	})
	step("churnctl finds the server", func(t *testing.T) {
		for _, args := range [][]string{{"incidents", "-A"}, {"analyze", "-n", loop.Namespace, "--since", "12h"}} {
			out := in.churnctl(t, in.readerKubeconfig, append(args, "-o", "json")...)
			if !regexp.MustCompile(`"cause":\s*"self-changing-value"`).MatchString(out) {
				t.Errorf("churnctl %v:\n%s", args, out)
			}
		}
	})
	must(t, loop.SetPaused(true))
	step("each change is stored once, across a takeover", in.storedOnce)
	step("it ends with the fault", func(t *testing.T) {
		testutil.Retry(t, func() error { return in.incident(t, loop.Namespace, false) })
		must(t, in.alerts(t, "OperatorChurn", 0))
	})
	step("a group added later", in.laterGroup)
	step("the other values", in.otherValues)
}

func (in *installation) records(t *testing.T) (records []*churnv1.Record) {
	t.Helper()
	must(t, client.Query(t.Context(), in.conn, &churnv1.QueryRequest{}, func(r *churnv1.Record) error {
		records = append(records, r)
		return nil
	}))
	return records
}

func (in *installation) leastPrivilege(t *testing.T) {
	for _, denied := range [][4]string{
		{"agent", "list", "", "configmaps"},
		{"agent", "list", api.GroupVersion.Group, "apps"},
		{"agent", "get", "churnctl.io", "records"},
		{"agent", "create", "", "pods/portforward"},
		{"agent", "create", "", "serviceaccounts/token"},
		{"watcher", "list", "", "secrets"},
		{"watcher", "get", "churnctl.io", "records"},
		{"watcher", "get", "", "secrets"},
		{"watcher", "create", "", "secrets"},
		{"server", "list", "", "pods"},
		{"server", "get", "", "secrets"},
		{"server", "create", "", "secrets"},
		{"server", "get", "", "secrets churnctl-hash-key"},
		{"watcher", "get", "", "secrets churnctl-server-key"},
		{"agent", "get", "", "secrets churnctl-hash-key"},
		{"metrics", "get", "", "pods"},
	} {
		if in.may(t, denied[0], denied[1], denied[2], denied[3]) {
			t.Errorf("%v is allowed", denied)
		}
	}
	for _, component := range []string{"agent", "watcher", "server"} {
		if spec := in.Template(t, component).Spec; spec.SecurityContext.RunAsUser != nil || spec.Containers[0].SecurityContext.RunAsUser != nil {
			t.Errorf("the %s has a fixed UID", component)
		}
	}
}

func (in *installation) scrapedOnce(t *testing.T, targets []*cluster.Pod) {
	testutil.Retry(t, func() error {
		records := in.records(t)
		for _, pod := range targets {
			if !slices.ContainsFunc(records, func(r *churnv1.Record) bool {
				return r.GetProfile() != nil && r.GetTarget().GetPod() == pod.Name && r.GetCluster() == "lab"
			}) {
				return fmt.Errorf("no profile of %s", pod.Name)
			}
		}
		return nil
	})
	// Three targets were profiled, so one each leaves no room for a second scraper.
	for want, pods := range [][]*cluster.Pod{in.watchers, in.agents} {
		for _, pod := range pods {
			metrics, err := in.Get(t, "http://"+pod.Address(agentPort)+"/metrics", "")
			if must(t, err); !strings.Contains(metrics, fmt.Sprintf("\nchurn_agent_targets %d\n", want)) {
				t.Errorf("%s does not have %d targets", pod.Name, want)
			}
			in.monitorsAgent(t, pod, metrics)
			if strings.Contains(pod.Log(), "forbidden") {
				t.Errorf("%s lacks a right", pod.Name)
			}
		}
	}
	for _, r := range in.records(t) {
		if gap := r.GetGap(); gap != nil {
			t.Errorf("there is a gap: %v", gap)
		}
		for _, u := range r.GetCoverage().GetUnwatched() {
			if u.GetReason() == "forbidden" && u.GetResource() != "secrets" {
				t.Errorf("the watcher may not watch %v", u)
			}
		}
	}
}

func (in *installation) incident(t *testing.T, namespace string, open bool) error {
	list, err := churnv1.NewIncidentServiceClient(in.conn).ListIncidents(t.Context(), &churnv1.ListIncidentsRequest{})
	must(t, err)
	if all := list.GetIncidents(); len(all) != 1 || all[0].GetCause() != "self-changing-value" || all[0].GetNamespace() != namespace ||
		all[0].GetWorkload() != "Deployment/"+scenario.Operator || all[0].GetEndUnixNano() == 0 != open {
		return fmt.Errorf("the incidents are %v", all)
	}
	return nil
}

// watching waits for one of the watchers to work.
func (in *installation) watching(t *testing.T) (leader int) {
	testutil.Retry(t, func() error {
		leader = slices.IndexFunc(in.watchers, func(pod *cluster.Pod) bool {
			metrics, _ := in.Get(t, "http://"+pod.Address(agentPort)+"/metrics", "")
			return strings.Contains(metrics, "\nchurn_agent_watching 1\n")
		})
		if leader < 0 {
			return errors.New("nobody watches")
		}
		return nil
	})
	return leader
}

func (in *installation) storedOnce(t *testing.T) {
	stored := map[string]int{}
	write := func(prefix string) {
		var versions []string
		for range 20 {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: prefix}}
			object, err := in.Client.CoreV1().ConfigMaps("default").Create(t.Context(), object, metav1.CreateOptions{})
			must(t, err)
			versions = append(versions, object.ResourceVersion)
		}
		testutil.Retry(t, func() error {
			clear(stored)
			for _, r := range in.records(t) {
				if c := r.GetChange(); c != nil {
					stored[c.GetResourceVersion()]++
				}
			}
			if i := slices.IndexFunc(versions, func(v string) bool { return stored[v] == 0 }); i >= 0 {
				return fmt.Errorf("version %s of %s is not stored", versions[i], prefix)
			}
			return nil
		})
	}
	leader := in.watching(t)
	write("before-")
	must(t, in.watchers[leader].Kill(t.Context()))
	in.watching(t)
	write("after-")
	for version, n := range stored {
		if n > 1 {
			t.Errorf("version %s is stored %d times", version, n)
		}
	}
}

func (in *installation) otherValues(t *testing.T) {
	notes := in.helm(t, "upgrade", chartDir, "--reuse-values", "--set", strings.Join([]string{
		"watcher.onDaemonSet=true", "watcher.rbac.wildcard=true", "server.persistence.enabled=false",
		"agent.portForward=true", "agent.logs=false", "agent.traces=false", "agent.namespaces={a,b}", "agent.excludeNamespaces={c}",
		"agent.namespaceSelector=team", "agent.selector=app=a", "agent.excludeSelector=app=b",
	}, ","))
	if !strings.Contains(notes, "READ EVERY SECRET") {
		t.Errorf("the notes do not warn:\n%s", notes)
	}
	must(t, in.agents[0].Delete(t.Context()))
	for _, pod := range in.watchers {
		must(t, pod.Delete(t.Context()))
	}
	in.watchers = []*cluster.Pod{in.Run(t, "agent", in.agents[0].Node, in.server)}
	in.watching(t)
	if !in.may(t, "agent", "watch", "", "secrets") {
		t.Error("the wildcard is not the DaemonSet's")
	}
}
