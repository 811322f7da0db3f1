package watch

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/agent/internal/lead"
	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func changedWhole(changes []*churnv1.Change, path string) bool {
	return slices.ContainsFunc(changes, func(c *churnv1.Change) bool {
		return c.GetDetail() == churnv1.Change_DETAIL_FULL && len(c.GetFields()) == 1 && c.GetFields()[0].GetPath() == path
	})
}

func TestEachEventIsOneChange(t *testing.T) {
	c, ns := plane(t)
	owner, err := c.Client.CoreV1().ServiceAccounts(ns).Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "owner"}}, metav1.CreateOptions{})
	must(t, err)
	names := []string{"a", "b", "c", "d"}
	for _, name := range append(names, "quiet") {
		createConfigMap(t, ns, name, metav1.OwnerReference{APIVersion: "v1", Kind: "ServiceAccount", Name: "owner", UID: owner.UID})
	}
	tr := &traffic{}
	p := start(t, Options{Config: tr.config(c.Config())})

	// The follows open, widen and break while the writes go on.
	want := map[string][]string{}
	for i := range 120 {
		name := names[i%min(1+i/10, len(names))]
		want[name] = append(want[name], editConfigMap(t, ns, name))
		if i == 100 {
			testutil.Eventually(t, "a whole change", func() bool { return changedWhole(p.changes(ns, "d"), "data.n") })
			tr.cut()
		}
	}
	testutil.Eventually(t, "the last change and the samples", func() bool {
		return len(p.changes(ns, "d")) >= len(want["d"]) && p.sampled("ConfigMap", "a") && p.sampled("ServiceAccount", "owner")
	})
	p.stop()

	for _, name := range append(names, "quiet") {
		if got := p.versions(ns, name); !slices.Equal(got, want[name]) {
			t.Errorf("%s: got the versions %v, want %v", name, got, want[name])
		}
	}
	if ref := p.changes(ns, "a")[0].GetObject(); ref.GetKind() != "ConfigMap" || ref.GetResource() != "configmaps" || ref.GetVersion() != "v1" {
		t.Errorf("a change is of %v", ref)
	}
	if gaps := signals(p, (*churnv1.Record).GetGap); len(gaps) > 0 || p.unwatched() == nil {
		t.Errorf("the gaps are %v, and the unwatched %v", gaps, p.unwatched())
	}
	for _, req := range tr.seen {
		q, bodies := req.URL.Query(), !strings.Contains(req.Header.Get("Accept"), "PartialObjectMetadata")
		switch discovery := req.URL.Path == "/api" || req.URL.Path == "/apis"; {
		case discovery, q.Get("limit") == "1" && !bodies, !q.Has("watch") && q.Has("fieldSelector"):
		case !q.Has("watch") || len(q.Get("resourceVersion")) < 2:
			t.Errorf("%v reads a whole collection", req.URL)
		case bodies && !strings.HasSuffix(req.URL.Path, ns+"/configmaps"):
			t.Errorf("%v follows what is not hot", req.URL)
		}
	}
}

func TestSecretsLeaveHashed(t *testing.T) {
	c, ns := plane(t)
	p := start(t, Options{Config: c.Config()})
	const planted = "correct horse battery staple"
	n := 0
	testutil.Eventually(t, "a Secret's change and sample", func() bool {
		n++
		must(t, c.Apply(t.Context(), ns, fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata:
  name: s
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"kind":"Secret","stringData":{"k":"%[1]s"}}'}
stringData: {k: %[1]s %d}`, planted, n)))
		return changedWhole(p.changes(ns, "s"), "data.k") && p.sampled("Secret", "s")
	})
	p.stop()
	for _, r := range p.records {
		if text := r.String(); strings.Contains(text, "horse") || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(planted[:12]))) {
			t.Errorf("the secret is in %s", text)
		}
	}
}

func TestCRDsComeAndGo(t *testing.T) {
	c, ns := plane(t)
	p := start(t, Options{Config: c.Config()})
	for _, round := range []struct {
		versions []string
		want     string
	}{{[]string{"v2!", "v1"}, "v1"}, {[]string{"v3"}, "v3"}} {
		must(t, c.Apply(t.Context(), ns, crd("late.example.com", round.versions...)))
		testutil.Eventually(t, "a Thing at "+round.want, func() bool {
			// The client's idea of the kind may be as stale as the watcher's.
			_ = c.Apply(t.Context(), ns, thing("late.example.com/"+round.want))
			return slices.ContainsFunc(p.changes(ns, "thing"), func(c *churnv1.Change) bool { return c.GetObject().GetVersion() == round.want })
		})
		testutil.Eventually(t, "the CRD gone", func() bool {
			const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/things.late.example.com"
			var code int
			c.Client.Discovery().RESTClient().Delete().AbsPath(path).Do(t.Context()).StatusCode(&code)
			return code == http.StatusNotFound
		})
	}
	testutil.Eventually(t, "coverage without the CRD", func() bool { u := p.unwatched(); return u != nil && len(u) == 0 })
	if slices.ContainsFunc(p.changes(ns, "thing"), func(c *churnv1.Change) bool { return c.GetObject().GetVersion() == "v2" }) {
		t.Error("the deprecated version was watched")
	}
}

func TestRightsInOneNamespace(t *testing.T) {
	c, ns := plane(t)
	config, err := c.ServiceAccount(t.Context(), ns, "user")
	must(t, err)
	must(t, c.Grant(t.Context(), ns, "user", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list", "watch"}}))
	createConfigMap(t, ns, "before")
	tr := &traffic{}
	p := start(t, Options{Config: tr.config(config), Namespaces: []string{ns}, ForbiddenAdvice: "helm upgrade"})
	testutil.Eventually(t, "a whole change", func() bool {
		editConfigMap(t, ns, "before")
		return changedWhole(p.changes(ns, "before"), "data.n")
	})
	p.stop()

	if tr.refused == 0 || tr.refused > openers {
		t.Errorf("%d requests were refused, want 1 to %d", tr.refused, openers)
	}
	all := signals(p, (*churnv1.Record).GetCoverage)
	last := all[len(all)-1]
	if u := p.unwatched(); !slices.Equal(last.GetNamespaces(), []string{ns}) || u["configmaps"] != "" || u["secrets"] != "forbidden" {
		t.Errorf("the coverage is %v", last)
	}
	if w := last.GetWatched(); len(w) != 1 || w[0].GetKind() != "ConfigMap" || w[0].GetObjectCount() != 1 {
		t.Errorf("watched: %v", w)
	}
	if !slices.ContainsFunc(last.GetUnwatched(), func(r *churnv1.Coverage_Resource) bool { return r.GetKind() == "Node" && r.GetClusterScoped() }) {
		t.Errorf("Nodes are not listed as cluster-scoped and unwatched")
	}
	if !p.gap("helm upgrade") {
		t.Error("no gap gives the advice")
	}
}

func TestRefusalsAreBoundedWhenRulesCannotBeListed(t *testing.T) {
	tr := &traffic{intercept: func(*http.Request) *http.Response {
		return &http.Response{StatusCode: http.StatusCreated, Body: io.NopCloser(strings.NewReader(`{"status":{"incomplete":true}}`))}
	}}
	api, err := newAPI(tr.config(&rest.Config{Host: "127.0.0.1:1"}))
	must(t, err)
	a, tried := &access{api: api}, 0
	for ; tried < 2000 && a.worthTrying(t.Context(), &resource{}, ""); tried++ {
		a.refused("")
	}
	if tried != 1+maxRefusals {
		t.Errorf("%d of 2000 forbidden resources were tried", tried)
	}
}

func TestCapSparesTheFirstGroups(t *testing.T) {
	c, ns := plane(t)
	must(t, c.Apply(t.Context(), ns, crd("a.example.com", "v1")+crd("z.example.com", "v1")+thing("a.example.com/v1")+thing("z.example.com/v1")))
	p := start(t, Options{Config: c.Config(), MaxWatches: 2 * openers, FirstGroups: []string{"z.example.com"}})
	must(t, c.Apply(t.Context(), ns, thing("z.example.com/v1")))
	p.stop()
	if u := p.unwatched(); u["things.z.example.com"] == reasonCapped || u["things.a.example.com"] != reasonCapped {
		t.Errorf("unwatched: %v", u)
	}
}

func TestTooManyRequestsPausesAll(t *testing.T) {
	c, _ := plane(t)
	var calm, hasty atomic.Int64
	tr := &traffic{intercept: func(req *http.Request) *http.Response {
		now := time.Now()
		if !req.URL.Query().Has("limit") || !calm.CompareAndSwap(0, now.Add(time.Second).UnixNano()) && now.UnixNano() > calm.Load() {
			return nil
		}
		hasty.Add(1)
		return &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}, Body: http.NoBody}
	}}
	p := start(t, Options{Config: tr.config(c.Config())})
	if p.stop(); slices.Contains(slices.Collect(maps.Values(p.unwatched())), reasonUnavailable) || p.unwatched()["configmaps"] != "" {
		t.Errorf("unwatched: %v", p.unwatched())
	}
	if n := hasty.Load(); n == 0 || n > openers {
		t.Errorf("%d requests were sent during the pause, want those under way", n)
	}
}

func TestBrokenAggregatedAPIAndRestart(t *testing.T) {
	c, ns := plane(t)
	must(t, c.Apply(t.Context(), ns, `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.broken.example.com}
spec:
  {group: broken.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
   insecureSkipTLSVerify: true, service: {namespace: default, name: absent}}`))
	t.Cleanup(func() {
		const path = "/apis/apiregistration.k8s.io/v1/apiservices/v1.broken.example.com"
		must(t, c.Client.Discovery().RESTClient().Delete().AbsPath(path).Do(context.Background()).Error())
	})
	createConfigMap(t, ns, "a")
	p := start(t, Options{Config: c.Config()})
	// The new API server's history starts here, after where the idle watches stand.
	editConfigMap(t, ns, "a")
	must(t, c.RestartAPIServer(t.Context()))
	testutil.Eventually(t, "a gap", func() bool { return p.gap("may be missing") })
	if slices.ContainsFunc(signals(p, (*churnv1.Record).GetGap), func(g *churnv1.Gap) bool { return g.GetResource() == "" }) {
		t.Error("a gap names no resource")
	}
	version := editConfigMap(t, ns, "a")
	testutil.Eventually(t, "a change after the restart", func() bool { return slices.Contains(p.versions(ns, "a"), version) })
	if got := p.versions(ns, "a"); len(slices.Compact(slices.Clone(got))) != len(got) || len(got) > 2 {
		t.Errorf("got the versions %v", got)
	}
	edited := time.Now()
	p.stop()
	if covered := p.covered("configmaps"); len(covered) == 0 || covered[len(covered)-1].until.Before(edited) {
		t.Errorf("the coverage did not resume: %v", covered)
	}
	if reason := p.unwatched()["*.broken.example.com"]; reason != reasonUnavailable {
		t.Errorf("the broken group is unwatched because %q", reason)
	}
}

func TestOneAgentWatchesAtATime(t *testing.T) {
	c, ns := plane(t)
	createConfigMap(t, ns, "a")
	var cutOff [2]atomic.Bool
	var working atomic.Int32
	p, ready, done := &tape{}, make(chan int, 100), make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	for i := range 2 {
		tr := &traffic{intercept: func(*http.Request) *http.Response {
			if cutOff[i].Load() {
				return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: http.NoBody}
			}
			return nil
		}}
		o := lead.Options{Config: tr.config(c.Config()), Namespace: ns, Name: "watch", Duration: 4 * time.Second}
		go func() {
			done <- lead.Run(ctx, o, func(ctx context.Context) {
				if working.Add(1) != 1 {
					t.Error("two agents lead")
				}
				defer working.Add(-1)
				if err := Run(ctx, Options{Config: c.Config(), MaxWatches: openers, Ready: func() { ready <- i }}, p.emit); err != nil {
					t.Error(err)
				}
			})
		}()
	}
	seen := func() bool {
		editConfigMap(t, ns, "a")
		return len(p.versions(ns, "a")) > 0
	}
	first := <-ready
	testutil.Eventually(t, "a change", seen)
	// The leader keeps its watches, and only its Lease runs out.
	cutOff[first].Store(true)
	testutil.Eventually(t, "a takeover", func() bool { return seen() && len(ready) > 0 && <-ready != first })
	before := len(p.versions(ns, "a"))
	testutil.Eventually(t, "a change after the takeover", func() bool { return seen() && len(p.versions(ns, "a")) > before })
	cancel()
	must(t, errors.Join(<-done, <-done))

	if got := p.versions(ns, "a"); len(slices.Compact(slices.Sorted(slices.Values(got)))) != len(got) {
		t.Errorf("a change was reported twice: %v", got)
	}
	lease, err := c.Client.CoordinationV1().Leases(ns).Get(t.Context(), "watch", metav1.GetOptions{})
	if must(t, err); *lease.Spec.HolderIdentity != "" {
		t.Errorf("%s did not hand the Lease back", *lease.Spec.HolderIdentity)
	}
}

func TestRunEndsWhenEmitFails(t *testing.T) {
	c, _ := plane(t)
	ctx, cancel := context.WithCancel(t.Context())
	full := errors.New("full")
	if err := Run(ctx, Options{Config: c.Config(), Ready: cancel}, func(*churnv1.Record) error { return full }); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}

func FuzzParseEvent(f *testing.F) {
	f.Add(`{"type":"ADDED","object":{"metadata":{"name":"a","resourceVersion":"7","ownerReferences":[{"name":"o"}]}}}`)
	f.Add(`{"type":"ERROR","object":{"kind":"Status","code":410}}`)
	f.Fuzz(func(t *testing.T, line string) {
		if e, _, err := parseEvent(line); err == nil && !strings.Contains(line, e.JSON) {
			t.Errorf("the object %q is not in the line", e.JSON)
		}
	})
}
