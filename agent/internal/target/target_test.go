package target

import (
	"fmt"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

func parsePod(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	var pod corev1.Pod
	if err := yaml.UnmarshalStrict([]byte(text), &pod); err != nil {
		t.Fatal(err)
	}
	return &pod
}

// describe writes "s" after a port for HTTPS, "l" for loopback and "?" for a guess.
func describe(targets []*Target) string {
	ports := func(ports []Port) (all []string) {
		mark := func(on bool, s string) string { return map[bool]string{true: s}[on] }
		for _, p := range ports {
			all = append(all, fmt.Sprint(p.Number, mark(p.TLS, "s"), mark(p.Loopback, "l"), mark(p.Guess, "?")))
		}
		return all
	}
	var lines []string
	for _, t := range targets {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s pprof%v metrics%v %s", t.Container.Name, ports(t.Pprof), ports(t.Metrics), t.BadAnnotation)))
	}
	return strings.Join(lines, "; ")
}

func TestPorts(t *testing.T) {
	for name, c := range map[string]struct {
		pod, want string
		given     Overrides
	}{
		"nothing named": {
			pod:  `spec: {containers: [{name: c}]}`,
			want: "c pprof[6060?] metrics[8080?]",
		},
		"flags in every spelling": {
			pod:  `spec: {containers: [{name: c, command: [sh, -c, "run --profile --profilePort 6061 --v 2"], args: [-metrics-addr=$(A)], env: [{name: A, value: "0.0.0.0:8000"}]}]}`,
			want: "c pprof[6061 8000? 6060?] metrics[8000 6061? 8080?]",
		},
		"flags that are off or name another host": {
			pod:  `spec: {containers: [{name: c, args: [--metrics-bind-address=0, "--profiler-address=collector.example.com:4040", --debug=1]}]}`,
			want: "c pprof[6060?] metrics[8080?]",
		},
		"declared ports, but not the webhook's": {
			pod:  `spec: {containers: [{name: c, ports: [{containerPort: 9443}, {containerPort: 8080}, {containerPort: 8081, name: metrics}, {containerPort: 53, protocol: UDP}]}]}`,
			want: "c pprof[8081? 8080? 6060?] metrics[8081 8080?]",
		},
		"a proxy in front of loopback metrics": {
			pod: `spec: {containers: [
  {name: proxy, args: ["--secure-listen-address=0.0.0.0:8443", "--upstream=http://127.0.0.1:8080/"], ports: [{containerPort: 8443, name: https}]},
  {name: manager, args: ["--metrics-bind-address=127.0.0.1:8080"]}]}`,
			want: "manager pprof[8080l? 8443s? 6060?] metrics[8080l 8443s]",
		},
		"each container keeps its own": {
			pod: `{metadata: {annotations: {prometheus.io/port: "9000", churnctl.io/scrape.log: "false"}}, spec: {containers: [
  {name: a, ports: [{containerPort: 6060, name: pprof}]}, {name: b, ports: [{containerPort: 9000}]}, {name: log}]}}`,
			want: "a pprof[6060] metrics[6060? 8080?]; b pprof[9000?] metrics[9000]",
		},
		"a given port goes to the container that has it": {
			pod:   `spec: {containers: [{name: a}, {name: b, ports: [{containerPort: 7000}]}]}`,
			given: Overrides{Pprof: 7000, Metrics: 7001},
			want:  "a pprof[7001? 6060?] metrics[7001]; b pprof[7000] metrics[7000?]",
		},
		"our annotations are final": {
			pod:  `{metadata: {annotations: {churnctl.io/pprof-port: side, churnctl.io/metrics-port.c: "7001"}}, spec: {containers: [{name: c, ports: [{containerPort: 7000, name: side}, {containerPort: 8, name: metrics}]}]}}`,
			want: "c pprof[7000] metrics[7001]",
		},
		"other collectors' annotations": {
			pod:  `{metadata: {annotations: {profiles.grafana.com/cpu.port: "7000", parca.dev/port: "7001"}}, spec: {containers: [{name: c}]}}`,
			want: "c pprof[7000 7001 6060?] metrics[7000? 7001? 8080?]",
		},
		"an annotation cannot hold an address": {
			pod:  `{metadata: {annotations: {churnctl.io/pprof-port: "127.0.0.9:80", prometheus.io/port: "80@127.0.0.9"}}, spec: {containers: [{name: c}]}}`,
			want: `c pprof[6060?] metrics[8080?] annotation churnctl.io/pprof-port is ignored: "127.0.0.9:80" is neither a port's number nor its name`,
		},
		"the node's other ports are not the pod's": {
			pod:  `{metadata: {annotations: {churnctl.io/pprof-port: "10250", prometheus.io/port: "10250"}}, spec: {hostNetwork: true, containers: [{name: c, env: [{name: METRICS_PORT, value: "9484"}]}]}}`,
			want: "c pprof[9484?] metrics[9484] annotation churnctl.io/pprof-port is ignored: a pod on the host's network must declare port 10250 in its spec",
		},
	} {
		if got := describe(Of(parsePod(t, c.pod), c.given)); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func FuzzPorts(f *testing.F) {
	f.Add("--pprof-bind-address=[::1]:6060 --upstream http://127.0.0.1:6060/", "pprof", "//elsewhere/x")
	f.Fuzz(func(t *testing.T, args, annotation, path string) {
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "a", Args: []string{args}}, {Name: "b"}}}}
		pod.Annotations = map[string]string{pprofAnnotation: annotation, "prometheus.io/port": annotation, "prometheus.io/path": path}
		for _, target := range Of(pod, Overrides{}) {
			for _, p := range append(target.Pprof, target.Metrics...) {
				if p.Number < 1 || p.Number > 65535 || !strings.HasPrefix(target.MetricsPath, "/") {
					t.Errorf("port %d, path %q", p.Number, target.MetricsPath)
				}
			}
		}
	})
}

func TestWhoLeadsAndWhoIsAnOperator(t *testing.T) {
	lease := func(namespace, name, holder string) coordinationv1.Lease {
		return coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder}}
	}
	hints := Hints{
		Leases: []coordinationv1.Lease{
			lease("a", "l", "db-10_5b1e"), lease("kube-system", "l", "certs-7f-x2k4p-external"),
			lease("net", "l", "node-1_5b1e"), lease("kube-system", "kube-scheduler", "node-1_77aa"),
		},
		Webhooks: []corev1.Service{{ObjectMeta: metav1.ObjectMeta{Namespace: "a"}, Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "hook"}}}},
	}
	const onHost = `spec: {hostNetwork: true, nodeName: node-1}`
	for pod, want := range map[string]string{
		`metadata: {namespace: a, name: db-10}`:                                           "leader",
		`metadata: {namespace: a, name: db-1, generateName: db-}`:                         "operator",
		`metadata: {namespace: a, name: db-1}`:                                            "",
		`metadata: {namespace: b, name: db-10, generateName: db-}`:                        "",
		`metadata: {namespace: b, name: certs-7f-x2k4p, labels: {pod-template-hash: 7f}}`: "leader",
		`{metadata: {namespace: net, name: op}, ` + onHost + `}`:                          "leader",
		`{metadata: {namespace: kube-system, name: kube-scheduler-1}, ` + onHost + `}`:    "leader",
		`{metadata: {namespace: kube-system, name: kube-proxy-1}, ` + onHost + `}`:        "",
		`metadata: {namespace: a, name: p, labels: {app: hook}}`:                          "operator",
		`metadata: {namespace: b, name: p, labels: {app: hook}}`:                          "",
		`metadata: {name: p, annotations: {olm.operatorGroup: all}}`:                      "operator",
		`metadata: {name: p, annotations: {churnctl.io/scrape: "true"}}`:                  "operator",
		`metadata: {name: p, annotations: {prometheus.io/scrape: "true"}}`:                "",
		`{metadata: {name: p}, spec: {containers: [{args: [--enable-leader-election]}]}}`: "operator",
	} {
		var got string
		if p := parsePod(t, pod); len(hints.Held(p)) > 0 && hints.IsOperator(p) {
			got = "leader"
		} else if hints.IsOperator(p) {
			got = "operator"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", pod, got, want)
		}
	}
}

func TestFilter(t *testing.T) {
	pod := parsePod(t, `metadata: {namespace: a, labels: {team: x}, annotations: {churnctl.io/scrape: "true"}}`)
	x, y := labels.Set{"team": "x"}.AsSelector(), labels.Set{"team": "y"}.AsSelector()
	for _, c := range []struct {
		filter   Filter
		labelled []string
		want     bool
	}{
		{Filter{}, nil, true},
		{Filter{Namespaces: []string{"b", "a"}, Selector: x, ExcludeSelector: y}, nil, true},
		{Filter{Namespaces: []string{"ab"}}, nil, false},
		{Filter{Namespaces: []string{"a"}, ExcludeNamespaces: []string{"a"}}, nil, false},
		{Filter{Selector: y}, nil, false},
		{Filter{Selector: x, ExcludeSelector: x}, nil, false},
		{Filter{NamespaceSelector: x}, nil, false},
		{Filter{NamespaceSelector: x}, []string{"a"}, true},
	} {
		if got := c.filter.Admits(pod, c.labelled); got != c.want {
			t.Errorf("%+v gave %v", c, got)
		}
	}
}

func TestASidecarIsATarget(t *testing.T) {
	pod := &corev1.Pod{
		Spec: corev1.PodSpec{
			Containers:     []corev1.Container{{Name: "app"}},
			InitContainers: []corev1.Container{{Name: "setup"}, {Name: "syncer", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}},
		},
		Status: corev1.PodStatus{InitContainerStatuses: []corev1.ContainerStatus{{Name: "setup"}, {Name: "syncer", Ready: true}}},
	}
	targets := Of(pod, Overrides{})
	if len(targets) != 2 || targets[1].Container.Name != "syncer" || !targets[1].StatusIn(pod).Ready {
		t.Errorf("got %v, want the app and the syncer", targets)
	}
}
