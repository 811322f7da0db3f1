package source

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/churnctl/churnctl/agent"
	"github.com/churnctl/churnctl/internal/report/phrase"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type podKey struct{ namespace, name string }

type podLabels struct {
	at  int64
	set labels.Set
}

// narrower applies -n and -l to the records that have a target. The others
// pass, because what wakes an operator may lie anywhere.
type narrower struct {
	namespace string
	selector  labels.Selector
	asked     string
	emit      Emit
	// podsOptional says that a namespace without pods is no mistake.
	podsOptional bool

	pods map[podKey]podLabels
	// held waits for the end, because a Pod object may come after its signals.
	held    map[podKey][]*churnv1.Record
	seen    map[podKey]bool
	matched bool
}

func (f *Flags) newNarrower(emit Emit) *narrower {
	selector, _ := labels.Parse(f.selector) // validate has refused a bad one
	return &narrower{
		namespace: f.Namespace(), selector: selector, emit: emit,
		asked: strings.Join(words(f.given(Scope), "all-namespaces"), " "),
		pods:  map[podKey]podLabels{}, held: map[podKey][]*churnv1.Record{}, seen: map[podKey]bool{},
	}
}

func (n *narrower) add(r *churnv1.Record) error {
	if n.asked == "" {
		return n.emit(r)
	}
	t := r.GetTarget()
	if isAPIServer := t.GetNamespace() == "" && t.GetPod() == agent.APIServer; t == nil || isAPIServer {
		n.notePod(r)
		return n.emit(r)
	}
	key := podKey{t.GetNamespace(), t.GetPod()}
	n.seen[key] = true
	pod, known := n.pods[key]
	switch {
	case n.namespace != "" && key.namespace != "" && key.namespace != n.namespace:
	case key.namespace == "" || !known && !n.selector.Empty() || n.held[key] != nil:
		n.held[key] = append(n.held[key], r)
	case n.selector.Matches(pod.set):
		n.matched = true
		return n.emit(r)
	}
	return nil
}

func (n *narrower) notePod(r *churnv1.Record) {
	ref := r.GetObject().GetRef()
	var pod metav1.PartialObjectMetadata
	if ref.GetKind() != "Pod" || ref.GetGroup() != "" || json.Unmarshal(r.GetObject().GetJson(), &pod) != nil {
		return
	}
	key := podKey{ref.GetNamespace(), ref.GetName()}
	if old, ok := n.pods[key]; !ok || r.GetTimeUnixNano() >= old.at {
		n.pods[key] = podLabels{r.GetTimeUnixNano(), pod.Labels}
	}
}

// locate finds a target's Pod object. Loose files may tell only the pod's name.
func (n *narrower) locate(key podKey) (podKey, bool) {
	if _, ok := n.pods[key]; ok || key.namespace != "" {
		return key, ok
	}
	var found podKey
	count := 0
	for pod := range n.pods {
		if pod.name == key.name {
			found, count = pod, count+1
		}
	}
	return found, count == 1
}

// finish emits what was held, and fails if no pod matched.
func (n *narrower) finish() error {
	if n.asked == "" {
		return nil
	}
	var unknown []podKey
	for _, key := range sorted(maps.Keys(n.held)) {
		pod, ok := n.locate(key)
		if !ok {
			unknown = append(unknown, key)
		} else if (n.namespace == "" || pod.namespace == n.namespace) && n.selector.Matches(n.pods[pod].set) {
			n.matched = true
			if err := emitAll(n.held[key], n.emit); err != nil {
				return err
			}
		}
	}
	const advice = "add the output of `kubectl get pod -o yaml`, or drop the flag"
	switch {
	case len(n.seen) == 0 && n.podsOptional:
	case len(n.seen) == 0:
		return fmt.Errorf("%s chooses among pods, and there is no pod's profile, metrics or log to choose from: drop it", n.asked)
	case !n.matched && len(unknown) > 0:
		return fmt.Errorf("%s cannot be checked against %s without a Pod object: %s", n.asked, listPods(unknown), advice)
	case !n.matched:
		return fmt.Errorf("no pod matches %s, among %s: change it or drop it", n.asked, listPods(sorted(maps.Keys(n.seen))))
	case len(unknown) > 0:
		return n.emit(gap(&churnv1.Gap{
			Stage: churnv1.Gap_STAGE_READ, Count: uint64(len(unknown)), Advice: advice,
			Reason: fmt.Sprintf("left out for want of a Pod object to check %s against: %s", n.asked, listPods(unknown)),
		}))
	}
	return nil
}

func sorted(keys func(func(podKey) bool)) []podKey {
	return slices.SortedFunc(keys, func(a, b podKey) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
}

func listPods(keys []podKey) string {
	var names []string
	for _, key := range keys {
		names = append(names, strings.TrimPrefix(key.namespace+"/"+cmp.Or(key.name, "an unnamed pod"), "/"))
	}
	return list(names)
}

// list joins the first few names.
func list(names []string) string { return phrase.Few(names, 5) }

func gap(g *churnv1.Gap) *churnv1.Record {
	return &churnv1.Record{Signal: &churnv1.Record_Gap{Gap: g}}
}

func emitAll(records []*churnv1.Record, emit Emit) error {
	for i, r := range records {
		records[i] = nil // so that a profile can be freed once it is decoded
		if err := emit(r); err != nil {
			return err
		}
	}
	return nil
}
