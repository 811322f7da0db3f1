//go:build linux

package release

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/lab/cluster"
)

const (
	namespace  = "churnctl"
	serverHost = "churnctl-server.churnctl.svc"
)

// Release is the chart, installed as churnctl in the namespace churnctl.
type Release struct {
	*cluster.Cluster
	// Bin holds what the image would.
	Bin string
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Template returns the pod template of "agent", "watcher" or "server".
func (r *Release) Template(t *testing.T, component string) corev1.PodTemplateSpec {
	t.Helper()
	if component == "agent" {
		set, err := r.Client.AppsV1().DaemonSets(namespace).Get(t.Context(), "churnctl-agent", metav1.GetOptions{})
		must(t, err)
		return set.Spec.Template
	}
	deployment, err := r.Client.AppsV1().Deployments(namespace).Get(t.Context(), "churnctl-"+component, metav1.GetOptions{})
	must(t, err)
	return deployment.Spec.Template
}

// Run creates a component's pod and runs it with the chart's arguments. Only
// paths and addresses change, since there are no containers and no DNS.
func (r *Release) Run(t *testing.T, component, node string, server *cluster.Pod) *cluster.Pod {
	t.Helper()
	template := r.Template(t, component)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Spec.NodeName = component+"-"+node, node
	pod, err := r.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{})
	must(t, err)

	container := &pod.Spec.Containers[0]
	local := []string{"--listen=:", "--listen=$(POD_IP):"}
	for _, mount := range container.VolumeMounts {
		if mount.MountPath != "/tmp" {
			local = append(local, "="+mount.MountPath, "="+r.mount(t, pod, mount.Name))
		}
	}
	if server != nil {
		local = append(local, "--server="+serverHost, "--server="+server.IP)
		container.Args = append(container.Args, "--server-name="+serverHost)
	}
	for i, arg := range container.Args {
		container.Args[i] = strings.NewReplacer(local...).Replace(arg)
	}
	if server == nil {
		container.Args = append(container.Args, "--kubeconfig=$(KUBECONFIG)")
	}
	var env []string
	for _, source := range container.EnvFrom {
		secret, err := r.Client.CoreV1().Secrets(namespace).Get(t.Context(), source.SecretRef.Name, metav1.GetOptions{})
		must(t, err)
		for key, value := range secret.Data {
			env = append(env, key+"="+string(value))
		}
	}
	running, err := r.RunPod(t.Context(), pod, cluster.Runtime{
		Env:     env,
		Program: filepath.Join(r.Bin, container.Command[0]), ReadyPort: int(container.Ports[0].ContainerPort),
	})
	must(t, err)
	t.Cleanup(func() {
		if running.Process().Kill(); t.Failed() {
			t.Logf("%s:\n%s", running.Name, running.Log())
		}
	})
	for _, probe := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		if probe != nil {
			url := fmt.Sprintf("%s://%s%s", strings.ToLower(string(probe.HTTPGet.Scheme)), running.Address(int(container.Ports[0].ContainerPort)), probe.HTTPGet.Path)
			testutil.Retry(t, func() error { _, err := r.Get(t, url, ""); return err })
		}
	}
	return running
}

// mount returns a folder with a volume's files.
func (r *Release) mount(t *testing.T, pod *corev1.Pod, name string) string {
	t.Helper()
	dir, core := t.TempDir(), r.Client.CoreV1()
	write := func(file string, data []byte) { must(t, os.WriteFile(filepath.Join(dir, file), data, 0o600)) }
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.Name != name:
		case volume.PersistentVolumeClaim != nil:
			_, err := core.PersistentVolumeClaims(namespace).Get(t.Context(), volume.PersistentVolumeClaim.ClaimName, metav1.GetOptions{})
			must(t, err)
		case volume.Secret != nil:
			secret, err := core.Secrets(namespace).Get(t.Context(), volume.Secret.SecretName, metav1.GetOptions{})
			must(t, err)
			for file, data := range secret.Data {
				write(file, data)
			}
		case volume.Projected != nil && name == "server":
			source := volume.Projected.Sources[0].ServiceAccountToken
			request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{source.Audience}}}
			token, err := core.ServiceAccounts(namespace).CreateToken(t.Context(), pod.Spec.ServiceAccountName, request, metav1.CreateOptions{})
			must(t, err)
			write(source.Path, []byte(token.Status.Token))
			projection := volume.Projected.Sources[1].ConfigMap
			configMap, err := core.ConfigMaps(namespace).Get(t.Context(), projection.Name, metav1.GetOptions{})
			must(t, err)
			for _, item := range projection.Items {
				write(item.Path, []byte(configMap.Data[item.Key]))
			}
		}
	}
	return dir
}

// Authority returns the certificate that vouches for the server, in PEM.
func (r *Release) Authority(t *testing.T) string {
	t.Helper()
	configMap, err := r.Client.CoreV1().ConfigMaps(namespace).Get(t.Context(), "churnctl-server-ca", metav1.GetOptions{})
	must(t, err)
	return configMap.Data["ca.crt"]
}

// Get fetches a page, and trusts only the chart's authority.
func (r *Release) Get(t *testing.T, url, token string) (string, error) {
	roots := x509.NewCertPool()
	if strings.HasPrefix(url, "https:") {
		roots.AppendCertsFromPEM([]byte(r.Authority(t)))
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: serverHost}, DisableKeepAlives: true}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", url, resp.Status, body)
	}
	return string(body), err
}
