package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/utils/ptr"

	"github.com/churnctl/churnctl/internal/kube"
)

// dataVolume is the chart's name for the volume of the database.
const dataVolume = "data"

// podFor returns the server's own pod with another command, so that it is
// admitted, scheduled and given the volume just as the server is.
func podFor(server *appsv1.Deployment, discardReplaced bool) (*corev1.Pod, error) {
	template := server.Spec.Template.DeepCopy()
	spec, container := &template.Spec, &template.Spec.Containers[0]
	isClaim := func(v corev1.Volume) bool { return v.Name == dataVolume && v.PersistentVolumeClaim != nil }
	mount := slices.IndexFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == dataVolume })
	if mount < 0 || !slices.ContainsFunc(spec.Volumes, isClaim) {
		return nil, errors.New("the server keeps no database on a volume claim, so there is nowhere to restore to: see server.persistence in the chart's values")
	}
	container.Args = []string{"restore", "--data=" + container.VolumeMounts[mount].MountPath, "-"}
	if discardReplaced {
		container.Args = append(container.Args, "--discard-replaced")
	}
	container.Stdin, container.StdinOnce = true, true
	container.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	container.StartupProbe, container.ReadinessProbe, container.LivenessProbe = nil, nil, nil
	spec.Containers, spec.RestartPolicy = spec.Containers[:1], corev1.RestartPolicyNever

	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: *spec}
	// The fixed name keeps two restores apart.
	pod.Name = server.Name + "-restore"
	// Neither the Service nor the ReplicaSet may take it for the server.
	pod.Labels["app.kubernetes.io/component"] = "restore"
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: server.Name, UID: server.UID}}
	return pod, nil
}

// rehearse meets a refusal while the server still runs.
func (r *restorer) rehearse(ctx context.Context, pod *corev1.Pod) error {
	_, err := r.cluster.CoreV1().Pods(r.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("another restore is under way; if it was killed, run kubectl -n %s delete pod %s", r.Namespace, pod.Name)
	} else if err != nil {
		return fmt.Errorf("a restore runs a pod on the server's volume: %w", err)
	}
	attach := &authorizationv1.ResourceAttributes{Namespace: r.Namespace, Verb: "create", Resource: "pods", Subresource: "attach", Name: pod.Name}
	review, err := r.cluster.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx,
		&authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attach}}, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		return fmt.Errorf("you may not create pods/attach in namespace %s, which it takes to send the backup", r.Namespace)
	}
	return err
}

func (r *restorer) runPod(ctx context.Context, pod *corev1.Pod, backup io.Reader) (err error) {
	pods := r.cluster.CoreV1().Pods(r.Namespace)
	// An interrupt must not leave it unknown whether the pod was made.
	if _, err := pods.Create(context.WithoutCancel(ctx), pod, metav1.CreateOptions{}); err != nil {
		return err
	}
	defer func() {
		// The process waits for its input, and has nothing to finish.
		err = errors.Join(err, pods.Delete(context.WithoutCancel(ctx), pod.Name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](1)}))
	}()
	var state corev1.ContainerState
	await := func(ctx context.Context, done func() bool) error {
		return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
			current, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
			if err != nil {
				return false, err
			}
			pod, state = current, stateOf(current, pod.Spec.Containers[0].Name)
			return ended(pod) || state.Terminated != nil || done(), nil
		})
	}

	starting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := await(starting, func() bool { return state.Running != nil }); err != nil {
		return fmt.Errorf("%w: %s", err, kube.WhyNotReady(pod))
	}
	var sendErr error
	if state.Running != nil {
		r.Progress("Sending the backup to the pod " + pod.Name + ", which checks it again.")
		sendErr = r.send(ctx, pod, backup)
	}
	// When sending fails, the pod mostly knows the reason, such as a full volume.
	verdict := ctx
	if sendErr != nil {
		verdict, cancel = context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
	}
	if err := await(verdict, func() bool { return false }); err != nil {
		return fmt.Errorf("the pod's outcome is unknown (%w): see which history the server has before you restore again", cmp.Or(sendErr, err))
	}
	if state.Terminated == nil || state.Terminated.ExitCode != 0 {
		return fmt.Errorf("the backup is not restored: %s", kube.WhyNotReady(pod))
	}
	return nil
}

// stateOf looks past any sidecar that was injected.
func stateOf(pod *corev1.Pod, container string) corev1.ContainerState {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

// send attaches by WebSocket and then by SPDY, as kubectl does.
func (r *restorer) send(ctx context.Context, pod *corev1.Pod, backup io.Reader) error {
	url := r.cluster.CoreV1().RESTClient().Post().Namespace(r.Namespace).Resource("pods").Name(pod.Name).SubResource("attach").
		Param("container", pod.Spec.Containers[0].Name).Param("stdin", "true").Param("stdout", "true").URL()
	websocket, err := remotecommand.NewWebSocketExecutor(r.Config, http.MethodGet, url.String())
	if err != nil {
		return err
	}
	spdy, err := remotecommand.NewSPDYExecutor(r.Config, http.MethodPost, url)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(websocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err != nil {
		return err
	}
	return executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: backup, Stdout: io.Discard})
}
