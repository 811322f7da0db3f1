package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/internal/kube"
)

// What the Helm chart promises.
const (
	ServerLabels   = "app.kubernetes.io/name=churnctl,app.kubernetes.io/component=server"
	UsualNamespace = "churnctl"
	caSuffix       = "-ca"
	caKey          = "ca.crt"
)

// ErrNoServer means that Discover found no Service of a churn-server.
var ErrNoServer = errors.New("no churn-server was found")

// ErrNotReady means that the chart is installed, and its server does not run.
var ErrNotReady = errors.New("the chart's server is not ready")

// Discover finds the chart's server in a namespace, or in the chart's usual one
// if that is empty, and returns options that reach it by port-forward as the
// kubeconfig's user.
//
// No other namespace is searched, because whoever owns one can label a Service.
// Even so the server is sent nothing that it could use elsewhere: see prove.
func Discover(ctx context.Context, config *rest.Config, namespace string) (Options, error) {
	cluster, err := kube.NewClient(config)
	if err != nil {
		return Options{}, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	if err := kube.Ping(ctx, cluster, config); err != nil {
		return Options{}, err
	}
	service, err := findService(ctx, cluster, cmp.Or(namespace, UsualNamespace))
	if err != nil {
		return Options{}, err
	}
	// The pod is looked up at each connection, since it may be replaced.
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		pod, port, err := readyPod(ctx, cluster, service)
		if err != nil {
			return nil, err
		}
		return kube.DialPod(ctx, config, service.Namespace, pod, port)
	}
	// Trying it now gives a better message than gRPC would, and leaves no proof behind in vain.
	conn, err := dial(ctx, "")
	if errors.Is(err, ErrNotReady) {
		return Options{}, err
	} else if err != nil {
		return Options{}, fmt.Errorf("reach churn-server in namespace %s: %w", service.Namespace, err)
	}
	conn.Close()
	roots, err := authority(ctx, cluster, service)
	if err != nil {
		return Options{}, err
	}
	proof, err := prove(ctx, cluster, config.Host)
	if err != nil {
		return Options{}, err
	}
	host := service.Name + "." + service.Namespace + ".svc"
	return Options{
		Address:    net.JoinHostPort(host, strconv.Itoa(int(service.Spec.Ports[0].Port))),
		Dialer:     dial,
		discovered: &tls.Config{MinVersion: tls.VersionTLS13, RootCAs: roots, Certificates: []tls.Certificate{proof}},
	}, nil
}

// askFor explains a refusal by the right that it takes.
func askFor(err error, right string) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("you may not %s, which it takes to reach the cluster's churn-server: ask to be one of the chart's readers, or pass --server and a token", right)
	}
	return fmt.Errorf("%s: %w", right, err)
}

func findService(ctx context.Context, cluster kube.Client, namespace string) (*corev1.Service, error) {
	services, err := cluster.CoreV1().Services(namespace).List(ctx, metav1.ListOptions{LabelSelector: ServerLabels})
	if apierrors.IsForbidden(err) && namespace == UsualNamespace {
		return nil, fmt.Errorf("%w: you may not list services in %s; ask to be one of the chart's readers, "+
			"name the chart's namespace with --server-namespace, or pass --server and a token", ErrNoServer, namespace)
	}
	if err != nil {
		return nil, askFor(err, "list services "+kube.Scope(namespace).String())
	}
	var found *corev1.Service
	var names []string
	for i, s := range services.Items {
		if len(s.Spec.Ports) > 0 && len(s.Spec.Selector) > 0 {
			found, names = &services.Items[i], append(names, s.Namespace+"/"+s.Name)
		}
	}
	switch len(names) {
	case 0:
		return nil, fmt.Errorf("%w %s: name the chart's namespace with --server-namespace, install the chart, or pass --server",
			ErrNoServer, kube.Scope(namespace).String())
	case 1:
		return found, nil
	}
	return nil, fmt.Errorf("several Services claim to be churn-server (%s): remove all but one, or pass --server", strings.Join(names, ", "))
}

func authority(ctx context.Context, cluster kube.Client, service *corev1.Service) (*x509.CertPool, error) {
	name := service.Name + caSuffix
	configMap, err := cluster.CoreV1().ConfigMaps(service.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, askFor(err, "get configmap "+name+" "+kube.Scope(service.Namespace).String())
	}
	roots := x509.NewCertPool()
	if err != nil || !roots.AppendCertsFromPEM([]byte(configMap.Data[caKey])) {
		return nil, fmt.Errorf("churn-server's authority is not in key %s of ConfigMap %s/%s: put it there, or pass --server and --server-ca-file", caKey, service.Namespace, name)
	}
	return roots, nil
}

func readyPod(ctx context.Context, cluster kube.Client, service *corev1.Service) (name string, port int, err error) {
	pods, err := cluster.CoreV1().Pods(service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.FormatLabels(service.Spec.Selector)})
	if err != nil {
		return "", 0, askFor(err, "list pods "+kube.Scope(service.Namespace).String())
	}
	for _, pod := range pods.Items {
		if port := targetPort(service.Spec.Ports[0], &pod); kube.IsReady(&pod) && port != 0 {
			return pod.Name, int(port), nil
		}
	}
	return "", 0, fmt.Errorf("%w: %s", ErrNotReady, whyNoPodIsReady(service, pods.Items))
}

// aboutVolumes matches the scheduler's words for a claim that is missing or unbound.
var aboutVolumes = regexp.MustCompile(`(?i)persistent ?volume`)

// whyNoPodIsReady reads only the pods, since the chart's readers may read neither events nor claims.
func whyNoPodIsReady(service *corev1.Service, pods []corev1.Pod) string {
	if len(pods) == 0 {
		return fmt.Sprintf("it has no pod; kubectl -n %s describe deploy,replicaset -l %s says whether it is scaled down or refused",
			service.Namespace, labels.FormatLabels(service.Spec.Selector))
	}
	newest := slices.MaxFunc(pods, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	why := kube.WhyNotReady(&newest)
	if aboutVolumes.MatchString(kube.Unschedulable(&newest)) {
		why += "; its claim needs a volume: set the chart's server.persistence.storageClass to a class that provisions one, " +
			"or server.persistence.enabled=false for a history that ends with the pod"
	}
	return why
}

func targetPort(port corev1.ServicePort, pod *corev1.Pod) int32 {
	if port.TargetPort.Type == intstr.Int {
		return cmp.Or(port.TargetPort.IntVal, port.Port)
	}
	for _, container := range pod.Spec.Containers {
		for _, p := range container.Ports {
			if p.Name == port.TargetPort.StrVal {
				return p.ContainerPort
			}
		}
	}
	return 0
}
