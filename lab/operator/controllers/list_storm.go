package controllers

import (
	"context"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// census counts the ConfigMaps for a gauge. Its fault is that it asks the API server, and not its cache.
type census struct {
	reader client.Reader
	count  int
}

func setupCensus(mgr ctrl.Manager, faulty bool) error {
	if faulty {
		return mgr.Add(&census{reader: mgr.GetAPIReader()})
	}
	return mgr.Add(&census{reader: mgr.GetClient()})
}

func (c *census) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, c.take, 10*time.Millisecond)
	return nil
}

func (c *census) take(ctx context.Context) {
	var all corev1.ConfigMapList
	if err := c.reader.List(ctx, &all, client.InNamespace(os.Getenv("POD_NAMESPACE"))); err == nil {
		c.count = len(all.Items)
	}
}
