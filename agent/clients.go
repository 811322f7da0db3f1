package agent

import (
	"fmt"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/internal/kube"
)

// clients are the ways to one API server.
type clients struct {
	config  *rest.Config
	typed   kube.Client
	dynamic dynamic.Interface
}

func newClients(config *rest.Config) (clients, error) {
	c := clients{config: rest.CopyConfig(config)}
	// A timeout for every request would cut the watches and the logs.
	c.config.Timeout = 0
	c.config.WarningHandler, c.config.WarningHandlerWithContext = rest.NoWarnings{}, nil
	if c.config.QPS == 0 {
		c.config.QPS, c.config.Burst = 50, 100
	}
	var err error
	if c.typed, err = kube.NewClient(c.config); err == nil {
		c.dynamic, err = dynamic.NewForConfig(c.config)
	}
	if err != nil {
		return c, fmt.Errorf("the kubeconfig cannot be used (%w): check it with kubectl config view", err)
	}
	return c, nil
}
