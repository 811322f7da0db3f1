package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/churnctl/churnctl/agent/internal/scrape"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/kube"
)

const chooseTimeout = 2 * time.Minute

// choice is what a capture is about.
type choice struct {
	pods    []*corev1.Pod
	targets []*target.Target
	hints   target.Hints
	// leaseErr says why leaders may have gone unmarked.
	leaseErr error
	// skipped are the pods that were asked for and are not running.
	skipped []*corev1.Pod
	// running are all the pods of a survey, operators or not.
	running []*corev1.Pod
	// note says why there are no pods, or why some may be left out.
	note string
}

// choose turns the options into running pods. Finding none is an error, unless the capture follows clients.
func (l *live) choose(ctx context.Context) (*choice, error) {
	ctx, cancel := context.WithTimeout(ctx, chooseTimeout)
	defer cancel()
	c := &choice{}
	if l.local != nil {
		if c.targets = append(c.targets, l.local); !l.namesPods() {
			return c, nil
		}
	}
	asked, err := l.asked(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, pod := range asked {
		if target.Running(pod) {
			c.pods = append(c.pods, pod)
		} else {
			c.skipped = append(c.skipped, pod)
		}
	}
	c.hints.Leases, c.leaseErr = target.ReadLeases(ctx, l.typed, target.Namespaces(c.pods))
	if l.surveys() {
		c.hints.Webhooks, _ = target.ReadWebhooks(ctx, l.typed, target.Namespaces(c.pods))
		var unasked string
		c.skipped, c.running = nil, slices.Clone(c.pods)
		switch c.pods, unasked = l.operators(ctx, c.pods, c.hints); {
		case unasked != "" && (len(c.pods) > 0 || l.follows()):
			c.note = "some operators may be left out. " + unasked
		case len(c.running) == 0 && l.lacksNamespace(ctx):
			return nil, fmt.Errorf("there is no namespace %q: check the name with kubectl get namespaces", l.Namespace)
		case len(c.pods) == 0 && l.follows():
			c.note = fmt.Sprintf("no pod %s is known as an operator, so the capture starts from what changes", l.scope)
		case len(c.pods) == 0 && unasked != "":
			return nil, fmt.Errorf("cannot tell which pods %s are operators: name one, as in -n NAMESPACE deploy/NAME. %s", l.scope, unasked)
		case len(c.pods) == 0:
			return nil, fmt.Errorf("found no running operator %s: name one, as in -n NAMESPACE deploy/NAME, or select pods with -l", l.scope)
		}
	}
	if len(c.pods) == 0 && l.follows() {
		return c, nil
	}
	if len(c.pods) == 0 {
		pod := c.skipped[0]
		return nil, fmt.Errorf("none of the pods is running (%s is %s): see why with kubectl describe pod -n %s %s", pod.Name, phase(pod), pod.Namespace, pod.Name)
	}
	for _, pod := range c.pods {
		c.targets = append(c.targets, l.targetsOf(pod)...)
	}
	if len(c.targets) == 0 {
		return nil, errors.New("every container of the pods opts out by its churnctl.io/scrape annotation: remove it, or choose another workload")
	}
	return c, nil
}

// lacksNamespace reports whether the scope is known not to exist. Listing its pods would not tell.
func (l *live) lacksNamespace(ctx context.Context) bool {
	if l.scope == "" {
		return false
	}
	_, err := l.typed.CoreV1().Namespaces().Get(ctx, l.Namespace, metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

func phase(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return "Terminating"
	}
	return string(pod.Status.Phase)
}

func (l *live) targetsOf(pod *corev1.Pod) []*target.Target {
	return target.Of(pod, target.Overrides{Pprof: l.PprofPort, Metrics: l.MetricsPort})
}

// asked returns the pods that the workloads and the selector both allow, each once.
func (l *live) asked(ctx context.Context, c *choice) (pods []*corev1.Pod, err error) {
	if len(l.workloads) == 0 && len(l.Objects) > 0 && l.follows() {
		return nil, nil
	}
	if len(l.workloads) == 0 {
		everything := l.selector.Empty()
		pods, err = kube.ListPods(ctx, l.typed, l.scope, l.selector, func(pod *corev1.Pod) bool {
			return isEligible(pod) || !everything
		})
		if err == nil && len(pods) == 0 && !everything {
			err = fmt.Errorf("no pod %s matches -l %s: see their labels with kubectl get pods %s --show-labels", l.scope, l.selector, l.scope.Flag())
		}
		return pods, err
	}
	for _, w := range l.workloads {
		found, err := kube.Pods(ctx, l.typed, l.scope, w)
		if errors.Is(err, kube.ErrNoPods) && l.follows() {
			c.note = fmt.Sprintf("%s has no pods, so the capture is about the object itself", w)
		} else if err != nil {
			return nil, err
		}
		for _, pod := range found {
			known := slices.ContainsFunc(pods, func(p *corev1.Pod) bool { return p.UID == pod.UID })
			if !known && l.selector.Matches(labels.Set(pod.Labels)) {
				pods = append(pods, pod)
			}
		}
	}
	if len(pods) == 0 && !l.follows() {
		return nil, fmt.Errorf("no pod of %s matches -l %s: leave out one or the other", strings.Join(l.Workloads, " or "), l.selector)
	}
	return pods, nil
}

// operators keeps the pods that are operators by the hints, or by a look at their metrics.
// It also says in a sentence which workloads could not be looked at, if any.
func (l *live) operators(ctx context.Context, pods []*corev1.Pod, hints target.Hints) (found []*corev1.Pod, unasked string) {
	type workload struct {
		namespace string
		kube.Workload
	}
	of := func(pod *corev1.Pod) workload { return workload{pod.Namespace, kube.WorkloadOf(pod)} }
	known, asked := map[workload]bool{}, map[workload]bool{}
	for _, pod := range pods {
		known[of(pod)] = known[of(pod)] || hints.IsOperator(pod)
	}
	// One replica answers for all.
	var doubtful []*target.Target
	for _, pod := range pods {
		if w := of(pod); !known[w] && !asked[w] {
			asked[w] = true
			doubtful = append(doubtful, slices.DeleteFunc(l.targetsOf(pod), func(t *target.Target) bool { return !t.MayTell() })...)
		}
	}
	var mu sync.Mutex
	unreached := map[string]scrape.Problem{}
	each(l.scrapers(doubtful, discard), tunnelsAtOnce, func(s *scrape.Scraper) {
		defer s.Close()
		is, problem := s.IsController(ctx)
		mu.Lock()
		defer mu.Unlock()
		w := of(s.Target.Pod)
		known[w] = known[w] || is
		if problem.Reason != "" {
			unreached[w.String()+" in "+w.namespace] = problem
		}
	})
	if names := slices.Sorted(maps.Keys(unreached)); len(names) > 0 {
		const few = 5
		why := unreached[names[0]]
		if len(names) > few {
			names = append(names[:few], fmt.Sprintf("and %d more", len(names)-few))
		}
		unasked = fmt.Sprintf("The metrics of %s would tell, but %s. %s", strings.Join(names, ", "), why.Reason, why.Advice)
	}
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !known[of(pod)] }), unasked
}
