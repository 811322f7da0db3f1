package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/internal/kube"
	"github.com/churnctl/churnctl/internal/version"
)

const startTimeout = 10 * time.Second

// prepare reads the files that the flags name, and checks the node's name.
func (d *daemon) prepare(ctx context.Context) error {
	config, err := loadConfig(d.kubeconfig)
	if err != nil {
		return err
	}
	config.UserAgent = "churn-agent/" + version.String()
	if d.clients, err = newClients(config); err != nil {
		return err
	}
	if d.redactor, err = d.fileRedactor(); err != nil {
		return err
	}
	if !d.has(scrapeRole) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	tokens, err := d.metricsTokens(ctx)
	if err != nil {
		return err
	}
	if d.credentials, err = reach.NewCredentials(d.certFile, d.keyFile, d.caFile, tokens); err != nil {
		return err
	}
	d.kubelet = tokens
	if d.kubeletAccount.Given() {
		if d.kubelet, err = d.accountTokens(ctx, d.kubeletAccount); err != nil {
			return err
		}
	}
	if _, err := d.typed.CoreV1().Nodes().Get(ctx, d.node, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster has no node %q: give --node a name from kubectl get nodes", d.node)
	}
	return nil
}

func loadConfig(path string) (*rest.Config, error) {
	if path == "" && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
		config, err := rest.InClusterConfig()
		if err != nil {
			return nil, fmt.Errorf("no cluster is configured: outside a pod, give --kubeconfig (%w)", err)
		}
		return config, nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	file, err := rules.Load()
	var config *rest.Config
	if err == nil {
		config, err = clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	}
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig %s: %w", cmp.Or(path, os.Getenv(clientcmd.RecommendedConfigPathEnvVar)), err)
	}
	return config, nil
}

func (d *daemon) metricsTokens(ctx context.Context) (reach.Tokens, error) {
	if d.tokenFile != "" {
		tokens := reach.TokenFile(d.tokenFile, d.config)
		_, err := tokens(ctx)
		return tokens, err
	}
	if !d.tokenAccount.Given() {
		return nil, nil
	}
	return d.accountTokens(ctx, d.tokenAccount)
}

func (d *daemon) accountTokens(ctx context.Context, account kube.ObjectFlag) (reach.Tokens, error) {
	tokens := reach.TokenRequest(d.typed, account.Namespace, account.Name, d.config)
	if _, err := tokens(ctx); errors.Is(err, reach.ErrOwnToken) {
		return nil, err
	} else if err != nil {
		d.logger.Warn("no metrics token yet", "error", err)
	}
	return tokens, nil
}
