package scenario

import (
	"bufio"
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/churnctl/churnctl/lab/cluster"
)

const (
	pprofPort   = 6060
	metricsPort = 8080
	webhookPort = 9443
)

// operator says how the lab operator is deployed.
type operator struct {
	name                string // Operator by default
	controllers, faulty string
	version             string
	args                []string
	env                 []corev1.EnvVar
	cpuLimit            string
	labels, annotations map[string]string
	noPprof, clientGo   bool
}

func (r *Run) deploy(o operator) {
	o.name = cmp.Or(o.name, Operator)
	container := corev1.Container{
		Image:   "registry.example/" + o.name + ":" + cmp.Or(o.version, "v1.0.0"),
		Command: []string{"/manager"},
		Env:     o.env,
	}
	runtime := cluster.Runtime{Program: r.lab.operator}
	if !o.noPprof && !r.options.NoPprof {
		container.Args, runtime.ReadyPort = []string{fmt.Sprint("--pprof-bind-address=:", pprofPort)}, pprofPort
	}
	if o.clientGo {
		container.Args = append(container.Args, "--client-go")
	} else {
		container.Args = append(container.Args, fmt.Sprint("--metrics-bind-address=:", metricsPort), "--controllers="+o.controllers)
		container.Ports, runtime.ReadyPort = []corev1.ContainerPort{{Name: "metrics", ContainerPort: metricsPort}}, metricsPort
	}
	if o.faulty != "" {
		container.Args = append(container.Args, "--faulty="+o.faulty)
	}
	if o.name == Webhook {
		container.Ports = append(container.Ports, corev1.ContainerPort{Name: "webhook", ContainerPort: webhookPort})
		runtime.ReadyPort, runtime.Env = webhookPort, []string{"WEBHOOK_CERT_DIR=" + r.webhookCertificate()}
	}
	replicas := 1
	if o.name == Operator && r.options.Replicas > 1 {
		replicas, container.Args = r.options.Replicas, append(container.Args, "--leader-elect")
	}
	if o.cpuLimit != "" {
		container.Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(o.cpuLimit)}
	}
	container.Args = append(append(container.Args, o.args...), r.options.Args...)

	r.check(r.lab.Grant(r.ctx, r.Namespace, o.name, cluster.Everything))
	pods, err := r.lab.Deploy(r.ctx, cluster.Workload{
		Namespace: r.Namespace, Name: o.name, Replicas: replicas, Labels: o.labels, Annotations: o.annotations,
		Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
		Runtime:  runtime,
	})
	r.check(err)
	r.Pods[o.name] = pods
}

// awaitReconciles waits until the Operator has made n reconciles.
func (r *Run) awaitReconciles(n float64) {
	r.awaitMetric(Operator, "controller_runtime_reconcile_total", n)
}

// awaitMetric waits until the series that start with prefix add up to n over a workload's pods.
func (r *Run) awaitMetric(workload, prefix string, n float64) {
	began := time.Now()
	r.await(fmt.Sprint(prefix, " to reach ", n), func() bool {
		var sum float64
		for _, pod := range r.Pods[workload] {
			sum += r.metric(pod, prefix)
		}
		return sum >= n || r.options.Patience > 0 && time.Since(began) > r.options.Patience
	})
}

func (r *Run) metric(pod *cluster.Pod, prefix string) (sum float64) {
	response, err := r.get(pod.Address(metricsPort), "/metrics")
	if err != nil {
		r.check(fmt.Errorf("%w\n%s", err, pod.Log()))
		return 0
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, prefix) {
			value, _ := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
			sum += value
		}
	}
	return sum
}

var direct = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

func (r *Run) get(address, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(r.ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	return direct.Do(request)
}
