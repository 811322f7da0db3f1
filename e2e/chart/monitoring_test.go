//go:build linux

package chart

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/cluster"
)

// endpoint has only fields that a Prometheus with arbitraryFSAccessThroughSMs.deny takes, such as OpenShift's.
type endpoint struct {
	Port, Scheme  string
	HonorLabels   bool
	Relabelings   []any
	Authorization struct{ Credentials corev1.SecretKeySelector }
	TLSConfig     struct {
		ServerName string
		CA         struct{ ConfigMap corev1.ConfigMapKeySelector }
	}
}

// sharedPrometheus scrapes with nothing but what the ServiceMonitor refers to.
func (in *installation) sharedPrometheus(t *testing.T) {
	get := func(kind, name, path string) string {
		return in.kubectl(t, "", "get", kind, name, "-o", "jsonpath={"+path+"}")
	}
	in.helm(t, "install", chartDir, testValues)
	before := get("prometheusrule", "churnctl-server", ".metadata.labels")
	var e endpoint
	must(t, yaml.UnmarshalStrict([]byte(get("servicemonitor", "churnctl-server", ".spec.endpoints[0]")), &e))

	in.server = in.Run(t, "server", in.Nodes()[0], nil)
	defer func() { must(t, in.server.Delete(t.Context())) }()
	if get("prometheusrule", "churnctl-server", ".metadata.labels") == before {
		t.Error("nothing tells the Prometheus operator that the authority has arrived")
	}
	ca := e.TLSConfig.CA.ConfigMap
	if get("configmap", ca.Name, ".data."+strings.ReplaceAll(ca.Key, ".", `\.`)) != in.Authority(t) {
		t.Errorf("%v is not the server's authority", ca)
	}
	testutil.Retry(t, func() error {
		token := in.secret(t, e.Authorization.Credentials.Name)[e.Authorization.Credentials.Key]
		metrics, err := in.Get(t, e.Scheme+"://"+in.server.Address(serverPort)+"/metrics", string(token))
		if err == nil && !strings.Contains(metrics, "\nchurn_agents_watching ") {
			err = errors.New(metrics)
		}
		return err
	})

	in.helm(t, "upgrade", chartDir, "--reuse-values", "--set=monitoring.tokenSecret=own")
	name := get("servicemonitor", "churnctl-server", ".spec.endpoints[0].authorization.credentials.name")
	if name != "own" {
		t.Errorf("with a Secret of the user's, the token comes from %q", name)
	}
}

// monitorsAgent follows a ServiceMonitor to an agent's port, which must serve what the rules ask of agents.
func (in *installation) monitorsAgent(t *testing.T, pod *cluster.Pod, metrics string) {
	var monitor struct {
		Selector  metav1.LabelSelector
		Endpoints []endpoint
	}
	running, err := in.Client.CoreV1().Pods(namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
	must(t, err)
	name := "churnctl-" + running.Labels["app.kubernetes.io/component"]
	must(t, yaml.UnmarshalStrict([]byte(in.kubectl(t, "", "get", "servicemonitor", name, "-o", "jsonpath={.spec}")), &monitor))
	chosen := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&monitor.Selector)}
	services, err := in.Client.CoreV1().Services(namespace).List(t.Context(), chosen)
	if must(t, err); len(services.Items) != 1 {
		t.Fatalf("%s selects %d Services", name, len(services.Items))
	}
	service, served := services.Items[0].Spec, running.Spec.Containers[0].Ports[0]
	hasPod := labels.SelectorFromSet(service.Selector).Matches(labels.Set(running.Labels))
	hasPort := service.Ports[0].Name == monitor.Endpoints[0].Port && service.Ports[0].TargetPort.StrVal == served.Name
	if !hasPod || !hasPort {
		t.Errorf("%s does not lead to the metrics of %s", name, pod.Name)
	}
	for _, metric := range regexp.MustCompile(`churn_agent_\w+`).FindAllString(read(t, chartDir+"/files/rules.yaml"), -1) {
		if !strings.Contains(metrics, "\n"+metric) {
			t.Errorf("the rules use %s, which %s does not serve", metric, pod.Name)
		}
	}
}
