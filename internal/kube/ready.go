package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// IsReady tells whether a Service would send the pod traffic.
func IsReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// HasRestarted tells whether any of the pod's containers has.
func HasRestarted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool { return s.RestartCount > 0 })
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Unschedulable returns the scheduler's reason for giving the pod no node, or "".
func Unschedulable(pod *corev1.Pod) string {
	if scheduled := condition(pod, corev1.PodScheduled); scheduled.Status == corev1.ConditionFalse {
		// The rest is about pods that could not be evicted to make room.
		reason, _, _ := strings.Cut(cmp.Or(scheduled.Message, scheduled.Reason), " preemption:")
		return strings.TrimSuffix(reason, ".")
	}
	return ""
}

// WhyNotReady says what the pod's status tells of that. It quotes the cluster's text.
func WhyNotReady(pod *corev1.Pod) string {
	subject := "the pod " + pod.Name
	if pod.DeletionTimestamp != nil {
		return subject + " is being deleted"
	}
	if reason := Unschedulable(pod); reason != "" {
		return fmt.Sprintf("%s gets no node: %q", subject, reason)
	}
	for _, c := range pod.Status.ContainerStatuses {
		exit, waiting := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated), c.State.Waiting
		switch {
		case c.Ready:
		case exit != nil && exit.ExitCode != 0:
			return fmt.Sprintf("%s ended with status %d: %q", subject, exit.ExitCode, lastWords(exit))
		case waiting != nil && waiting.Message != "":
			return fmt.Sprintf("%s cannot start: %q", subject, waiting.Reason+": "+waiting.Message)
		}
	}
	if pod.Status.Message != "" {
		return fmt.Sprintf("%s has failed: %q", subject, pod.Status.Message)
	}
	return fmt.Sprintf("%s is still starting; if that lasts, see kubectl -n %s describe pod %s", subject, pod.Namespace, pod.Name)
}

// lastWords picks the error from the end of a container's log, unless the kernel ended it.
func lastWords(exit *corev1.ContainerStateTerminated) string {
	log := strings.TrimSpace(exit.Message)
	if log == "" || exit.Reason == "OOMKilled" {
		return exit.Reason
	}
	return log[strings.LastIndexByte(log, '\n')+1:]
}
