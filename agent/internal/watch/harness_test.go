package watch

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/lab/cluster"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	m.Run()
	if shared != nil {
		shared.Stop()
	}
}

// plane returns the package's control plane, and a namespace for the test.
func plane(t *testing.T) (c *cluster.Cluster, namespace string) {
	t.Helper()
	if shared == nil {
		var err error
		if shared, err = cluster.Start(context.Background(), cluster.Options{}); err != nil {
			log.Fatal(err)
		}
	}
	namespace = fmt.Sprint("test-", time.Now().UnixNano())
	must(t, shared.CreateNamespace(t.Context(), namespace))
	return shared, namespace
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tape keeps what a watcher emits.
type tape struct {
	mu      sync.Mutex
	records []*churnv1.Record
	stop    func()
}

func (p *tape) emit(r *churnv1.Record) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.records = append(p.records, r)
	return nil
}

// start runs a watcher, and returns when it is ready.
func start(t *testing.T, o Options) *tape {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ready, done := make(chan struct{}), make(chan error, 1)
	o.Ready = func() { close(ready) }
	p := &tape{stop: sync.OnceFunc(func() { cancel(); must(t, <-done) })}
	go func() { done <- Run(ctx, o, p.emit) }()
	select {
	case <-ready:
	case err := <-done:
		t.Fatal(err)
	}
	t.Cleanup(p.stop)
	return p
}

func signals[T any](p *tape, get func(*churnv1.Record) *T) (list []*T) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.records {
		if s := get(r); s != nil {
			list = append(list, s)
		}
	}
	return list
}

func (p *tape) changes(namespace, name string) []*churnv1.Change {
	return slices.DeleteFunc(signals(p, (*churnv1.Record).GetChange), func(c *churnv1.Change) bool {
		return c.GetObject().GetNamespace() != namespace || c.GetObject().GetName() != name
	})
}

func (p *tape) versions(namespace, name string) (versions []string) {
	for _, c := range p.changes(namespace, name) {
		versions = append(versions, c.GetResourceVersion())
	}
	return versions
}

func (p *tape) sampled(kind, name string) bool {
	return slices.ContainsFunc(signals(p, (*churnv1.Record).GetObject), func(o *churnv1.Object) bool {
		return o.GetRef().GetKind() == kind && o.GetRef().GetName() == name
	})
}

func (p *tape) gap(text string) bool {
	return slices.ContainsFunc(signals(p, (*churnv1.Record).GetGap), func(g *churnv1.Gap) bool { return strings.Contains(g.String(), text) })
}

// unwatched returns the reasons by resource.group in the latest coverage of everything, or nil before the first.
func (p *tape) unwatched() map[string]string {
	all := slices.DeleteFunc(signals(p, (*churnv1.Record).GetCoverage), func(c *churnv1.Coverage) bool { return !c.GetEverything() })
	if len(all) == 0 {
		return nil
	}
	reasons := map[string]string{}
	for _, r := range all[len(all)-1].GetUnwatched() {
		reasons[strings.TrimSuffix(r.GetResource()+"."+r.GetGroup(), ".")] = r.GetReason()
	}
	return reasons
}

// covered returns the periods in which some record covers a resource of the core group, merged and in order.
func (p *tape) covered(resource string) (merged []period) {
	p.mu.Lock()
	defer p.mu.Unlock()
	named := func(r *churnv1.Coverage_Resource) bool { return r.GetGroup() == "" && r.GetResource() == resource }
	var all []period
	for _, r := range p.records {
		c := r.GetCoverage()
		if slices.ContainsFunc(c.GetWatched(), named) || c.GetEverything() && !slices.ContainsFunc(c.GetUnwatched(), named) {
			all = append(all, period{time.Unix(0, r.GetTimeUnixNano()), time.Unix(0, c.GetEndUnixNano())})
		}
	}
	slices.SortFunc(all, func(a, b period) int { return a.from.Compare(b.from) })
	for _, next := range all {
		if last := len(merged) - 1; last >= 0 && !next.from.After(merged[last].until) {
			merged[last].until = later(merged[last].until, next.until)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// traffic is a transport that notes requests and may answer them itself.
type traffic struct {
	next      http.RoundTripper
	intercept func(*http.Request) *http.Response

	mu      sync.Mutex
	seen    []*http.Request
	refused int
	cancels []context.CancelFunc
}

func (tr *traffic) config(c *rest.Config) *rest.Config {
	c = rest.CopyConfig(c)
	c.Wrap(func(next http.RoundTripper) http.RoundTripper { tr.next = next; return tr })
	return c
}

func (tr *traffic) RoundTrip(req *http.Request) (*http.Response, error) {
	if tr.intercept != nil {
		if resp := tr.intercept(req); resp != nil {
			return resp, nil
		}
	}
	ctx, cancel := context.WithCancel(req.Context())
	resp, err := tr.next.RoundTrip(req.WithContext(ctx))
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.seen = append(tr.seen, req); strings.HasSuffix(req.URL.Path, "/configmaps") && req.URL.Query().Has("watch") {
		tr.cancels = append(tr.cancels, cancel)
	} else {
		context.AfterFunc(req.Context(), cancel)
	}
	if err == nil && resp.StatusCode == http.StatusForbidden {
		tr.refused++
	}
	return resp, err
}

// cut breaks the watches on ConfigMaps.
func (tr *traffic) cut() {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	for _, cancel := range tr.cancels {
		cancel()
	}
}

func createConfigMap(t *testing.T, namespace, name string, owners ...metav1.OwnerReference) (version string) {
	t.Helper()
	object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: owners}}
	object, err := shared.Client.CoreV1().ConfigMaps(namespace).Create(t.Context(), object, metav1.CreateOptions{})
	must(t, err)
	return object.ResourceVersion
}

func editConfigMap(t *testing.T, namespace, name string) (version string) {
	t.Helper()
	patch := fmt.Appendf(nil, `{"data":{"n":"%d"}}`, time.Now().UnixNano())
	object, err := shared.Client.CoreV1().ConfigMaps(namespace).Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})
	must(t, err)
	return object.ResourceVersion
}

// crd defines Things in a group. A version that ends in "!" is deprecated.
func crd(group string, versions ...string) string {
	var list []string
	for i, v := range versions {
		name, deprecated := strings.CutSuffix(v, "!")
		list = append(list, fmt.Sprintf(`{name: %s, served: true, storage: %t, deprecated: %t, schema: {openAPIV3Schema: {type: object}}}`, name, i == 0, deprecated))
	}
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.%s}
spec: {group: %[1]s, scope: Namespaced, names: {plural: things, kind: Thing}, versions: [%s]}
`, group, strings.Join(list, ", "))
}

func thing(apiVersion string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: Thing\nmetadata: {name: thing, labels: {at: \"%d\"}}\n", apiVersion, time.Now().UnixNano())
}
