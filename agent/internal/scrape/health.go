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
	ready, running bool
	// gone says that no process will run again, and deleted that this is by the pod's deletion.
	gone, deleted bool
	restarts      int32
}

func (s *Scraper) healthIn(pod *corev1.Pod) health {
	over := pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	deleted := pod.UID != s.Target.Pod.UID || pod.DeletionTimestamp != nil
	h := health{ready: true, running: true, gone: deleted || over, deleted: deleted}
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
	if s.Target.IsLocal {
		last.gone = !s.Listens(ctx)
		return last
	}
	pod, err := s.o.Pod(ctx, s.Target)
	switch {
	case err == nil:
		return s.healthIn(pod)
	case apierrors.IsNotFound(err):
		last.gone, last.deleted = true, true
	}
	return last
}

// ReportIfDeleted emits a last status that says so, if the target's pod has been deleted.
func (s *Scraper) ReportIfDeleted(ctx context.Context) {
	if s.health(ctx, health{}).deleted {
		s.markGone()
		s.Report(0)
	}
}

// death says what became of the process between two looks, if it ended.
func (s *Scraper) death(before, now health) Problem {
	pod := s.Target.Pod
	switch {
	case now.gone && s.Target.IsLocal:
		return localDeath
	case now.gone:
		return Problem{"the pod went away during the capture, so its signals end early", "Capture again once its replacement is running."}
	case now.restarts > before.restarts || before.running && !now.running:
		return Problem{
			"the container stopped during the capture, so it was profiled no further",
			fmt.Sprintf("See why with `kubectl logs --previous -n %s %s -c %s`; if it ran out of memory, set %s.",
				pod.Namespace, pod.Name, s.Target.Container.Name, s.setting("--no-trace")),
		}
	}
	return Problem{}
}
