package fleet

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/agent/internal/related"
	"github.com/churnctl/churnctl/agent/internal/target"
)

const hintTimeout = 30 * time.Second

// readHints keeps what it knew while the API server is unwell: that is when targets matter most.
func (f *fleet) readHints(parent context.Context) {
	ctx, cancel := context.WithTimeout(parent, hintTimeout)
	defer cancel()
	warn := func(message string, err error) {
		if parent.Err() == nil {
			f.Logger.Warn(message, "error", err)
		}
	}
	hints, labelled := f.hints, f.labelled
	if selector := f.Filter.NamespaceSelector; selector != nil {
		list, err := f.Client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: selector.String(), ResourceVersion: "0"})
		if err != nil {
			warn("cannot list namespaces for --namespace-selector", err)
		} else {
			labelled = nil
			for _, namespace := range list.Items {
				labelled = append(labelled, namespace.Name)
			}
		}
	}
	namespaces := target.Namespaces(slices.DeleteFunc(f.pods.list(), func(pod *corev1.Pod) bool { return !f.Filter.Admits(pod, labelled) }))
	if len(namespaces) > 0 {
		leases, err := target.ReadLeases(ctx, f.Client, namespaces)
		if err != nil {
			warn("cannot list Leases, so leaders and some operators go unnoticed", err)
		}
		if err == nil || apierrors.IsForbidden(err) {
			hints.Leases = slices.DeleteFunc(leases, func(l coordinationv1.Lease) bool { return l.Name == f.OwnLease })
			if webhooks, complete := target.ReadWebhooks(ctx, f.Client, namespaces); complete || len(hints.Webhooks) == 0 {
				hints.Webhooks = webhooks
			}
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hints, f.labelled = hints, labelled
}

// sendContext repeats the targets' related objects, so that any window of history has them.
func (f *fleet) sendContext(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.joined:
		case <-time.After(f.Context):
		}
		pods, hints := f.targetPods()
		round := related.NewRound(f.Dynamic, f.Scrape.Redactor, f.Scrape.Emit)
		for _, pod := range pods {
			round.Pod(ctx, pod, hints.Held(pod))
		}
		round.Close()
	}
}
