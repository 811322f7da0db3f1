package scrape

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// health is what the pod's status says of the target.
type health struct {
	ready, running, gone bool
	restarts             int32
}

func (s *Scraper) healthIn(pod *corev1.Pod) health {
	over := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	h := health{ready: true, running: true, gone: pod.UID != s.Target.Pod.UID || pod.DeletionTimestamp != nil || over}
	if status := s.Target.StatusIn(pod); status != nil {
		h.ready, h.restarts = status.Ready, status.RestartCount
		h.running = status.State.Waiting == nil && status.State.Terminated == nil
	}
	return h
}

// health asks after the pod. While the API server does not answer, last stands.
func (s *Scraper) health(ctx context.Context, last health) health {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	pod, err := s.o.Pod(ctx, s.Target)
	switch {
	case err == nil:
		return s.healthIn(pod)
	case apierrors.IsNotFound(err):
		last.gone = true
	}
	return last
}

// death says what became of the process between two looks, if it ended.
func (s *Scraper) death(before, now health) Problem {
	pod := s.Target.Pod
	switch {
	case now.gone:
		return Problem{"the pod went away during the capture, so its signals end early", "Capture again once its replacement is running."}
	case now.restarts > before.restarts || before.running && !now.running:
		return Problem{
			"the container stopped during the capture, so it was profiled no further",
			fmt.Sprintf("See why with `kubectl logs --previous -n %s %s -c %s`; if it ran out of memory, capture with `--no-trace`.", pod.Namespace, pod.Name, s.Target.Container.Name),
		}
	}
	return Problem{}
}
