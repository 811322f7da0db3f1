// Package restore brings a backup to the volume of the Helm chart's server. The
// image has no shell and no tar, so the backup goes to the standard input of a
// pod that runs `churn-server restore` there.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/kube"
)

// patience is how long a pod may take to stop, or to get its volume and start.
const patience = 10 * time.Minute

// Options say where the server is.
type Options struct {
	Config *rest.Config
	// Namespace is the chart's usual one if empty.
	Namespace string
	// DiscardReplaced is the command's flag of that name.
	DiscardReplaced bool
	// Progress hears of each step.
	Progress func(string)
}

type restorer struct {
	Options
	cluster kube.Client
	server  *appsv1.Deployment
}

// Run stops the server, replaces its database, and returns when it is ready
// again. After a failure or an interrupt it starts the server too.
func Run(ctx context.Context, o Options, backup io.Reader) (err error) {
	o.Namespace = cmp.Or(o.Namespace, client.UsualNamespace)
	r := &restorer{Options: o}
	if r.cluster, err = kube.NewClient(o.Config); err != nil {
		return err
	}
	if err := kube.Ping(ctx, r.cluster, o.Config); err != nil {
		return err
	}
	if r.server, err = r.findServer(ctx); err != nil {
		return err
	}
	pod, err := podFor(r.server, o.DiscardReplaced)
	if err != nil {
		return err
	}
	if err := r.rehearse(ctx, pod); err != nil {
		return err
	}

	r.Progress(fmt.Sprintf("Stopping the server %s/%s of %s. The agents spool meanwhile.", r.Namespace, r.server.Name, o.Config.Host))
	err = r.stopServer(ctx)
	if err == nil {
		err = r.runPod(ctx, pod, backup)
	}
	r.Progress("Starting the server.")
	if failure := r.scale(context.WithoutCancel(ctx), 1); failure != nil {
		return errors.Join(err, fmt.Errorf("%w; start it with kubectl -n %s scale deploy/%s --replicas 1", failure, r.Namespace, r.server.Name))
	}
	if err != nil {
		return err
	}
	return r.awaitServer(ctx)
}

func (r *restorer) findServer(ctx context.Context) (*appsv1.Deployment, error) {
	list, err := r.cluster.AppsV1().Deployments(r.Namespace).List(ctx, metav1.ListOptions{LabelSelector: client.ServerLabels})
	switch {
	case err != nil:
		return nil, fmt.Errorf("find the server: %w", err)
	case len(list.Items) == 0:
		return nil, fmt.Errorf("%w in namespace %s: install the chart first, name its namespace with --server-namespace, or pass --data", client.ErrNoServer, r.Namespace)
	case len(list.Items) > 1:
		return nil, fmt.Errorf("several Deployments in namespace %s claim to be churn-server: remove all but one", r.Namespace)
	}
	return &list.Items[0], nil
}

func (r *restorer) scale(ctx context.Context, replicas int) error {
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	_, err := r.cluster.AppsV1().Deployments(r.Namespace).Patch(ctx, r.server.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "scale")
	if err != nil {
		return fmt.Errorf("scale the server to %d: %w", replicas, err)
	}
	return nil
}

func (r *restorer) serverPods(ctx context.Context) ([]corev1.Pod, error) {
	list, err := r.cluster.CoreV1().Pods(r.Namespace).List(ctx, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(r.server.Spec.Selector)})
	if err != nil {
		return nil, err
	}
	// An evicted pod stays listed, and holds nothing.
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return ended(&pod) }), nil
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

func (r *restorer) stopServer(ctx context.Context) error {
	if err := r.scale(ctx, 0); err != nil {
		return err
	}
	err := wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(ctx context.Context) (bool, error) {
		pods, err := r.serverPods(ctx)
		return len(pods) == 0, err
	})
	if err != nil {
		return fmt.Errorf("wait for the server to stop (%w); if Argo CD or the like starts it again, pause that", err)
	}
	return nil
}

// awaitServer has no time limit, since a start reads the whole database.
func (r *restorer) awaitServer(ctx context.Context) error {
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		pods, err := r.serverPods(ctx)
		if err != nil || len(pods) == 0 {
			return false, err
		}
		if kube.HasRestarted(&pods[0]) {
			return false, errors.New(kube.WhyNotReady(&pods[0]))
		}
		return kube.IsReady(&pods[0]), nil
	})
	if err != nil {
		return fmt.Errorf("the database is restored, but the server is not ready: %w", err)
	}
	return nil
}
