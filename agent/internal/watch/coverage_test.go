package watch

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/agent/internal/watch/policy"
	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestAShortCaptureOfAQuietClusterIsCoveredWhole(t *testing.T) {
	c, _ := plane(t)
	tr := &traffic{}
	p := start(t, Options{Config: tr.config(c.Config())})
	want := period{from: time.Now()}
	time.Sleep(time.Second)
	want.until = time.Now()
	p.stop()

	if unwatched := p.unwatched(); unwatched == nil || len(unwatched) > 0 {
		t.Errorf("unwatched: %v", unwatched)
	}
	// Events have no watch cache, and so no bookmarks.
	for _, resource := range []string{"configmaps", "events"} {
		if covered := p.covered(resource); len(covered) != 1 || !covered[0].contains(want) {
			t.Errorf("%s are covered in %v, want %v", resource, covered, want)
		}
	}
	for _, req := range tr.seen {
		if q := req.URL.Query(); q.Has("watch") && !q.Has("timeoutSeconds") {
			t.Errorf("%v has no timeout", req.URL)
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// stalling is a stream that a proxy keeps open after its source has died.
type stalling struct {
	io.ReadCloser
	ctx  context.Context
	dead *atomic.Bool
}

func (s stalling) Read(p []byte) (int, error) {
	n, err := s.ReadCloser.Read(p)
	if s.dead.Load() {
		<-s.ctx.Done()
		return 0, s.ctx.Err()
	}
	return n, err
}

func TestAStreamThatDiesUnnoticedIsCoveredUpToItsLastEvent(t *testing.T) {
	c, ns := plane(t)
	createConfigMap(t, ns, "a")
	var dead atomic.Bool
	config := rest.CopyConfig(c.Config())
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err == nil && !dead.Load() && strings.HasSuffix(req.URL.Path, "/configmaps") && req.URL.Query().Has("watch") {
				resp.Body = stalling{resp.Body, req.Context(), &dead}
			}
			return resp, err
		})
	})
	p := start(t, Options{Config: config})
	before := time.Now()
	editConfigMap(t, ns, "a")
	testutil.Eventually(t, "the change", func() bool { return len(p.changes(ns, "a")) == 1 })
	dead.Store(true)
	died := time.Now()
	editConfigMap(t, ns, "a")
	p.stop()

	if covered := p.covered("configmaps"); len(covered) != 1 || covered[0].until.Before(before) || covered[0].until.After(died) {
		t.Errorf("%v is covered, and the last event came between %v and %v", covered, before, died)
	}
	if unwatched := p.unwatched(); len(unwatched) != 1 || unwatched["configmaps"] != reasonSilent {
		t.Errorf("unwatched: %v", unwatched)
	}
}

func TestCleanEndsCoverAResourceWithoutBookmarks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The version is the time, and etcd keeps five minutes of them.
		front := &proxy{list: func() string { return fmt.Sprintf(`{"metadata":{"resourceVersion":"%d"}}`, time.Now().Unix()) }}
		front.watch = func(ctx context.Context, n int32) io.Reader {
			if from, _ := strconv.ParseInt(*front.from.Load(), 10, 64); time.Since(time.Unix(from, 0)) > 5*time.Minute {
				return strings.NewReader(`{"type":"ERROR","object":{"code":410}}` + "\n")
			}
			return front.untilTimeout(ctx, n)
		}
		p := front.start(t)
		begin := time.Now()
		time.Sleep(time.Hour)
		if covered := p.covered("configmaps"); len(covered) != 1 || time.Since(covered[0].until) > longestLag+time.Second {
			t.Errorf("at %v the coverage is %v", time.Now(), covered)
		}
		want := period{begin, time.Now()}
		p.stop()
		covered, gaps := p.covered("configmaps"), signals(p, (*churnv1.Record).GetGap)
		if len(covered) != 1 || !covered[0].contains(want) || !want.contains(covered[0]) || len(gaps) > 0 {
			t.Errorf("%v is covered, want %v; the gaps are %v", covered, want, gaps)
		}
	})
}

func TestABusyResourceDoesNotWaitForTheQuietOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &tape{}
		l := newLedger(func(r *churnv1.Record) { must(t, p.emit(r)) }, "")
		quiet, busy := &resource{}, &resource{}
		quiet.Resource, busy.Resource = "secrets", "pods"
		l.expect(&catalog{resources: []*resource{quiet, busy}})
		moving := newProgress(present{})
		l.opened(collection{resource: quiet}, newProgress(present{}))
		l.opened(collection{resource: busy}, moving)
		l.begin()
		go l.run(t.Context())
		for range 35 {
			time.Sleep(time.Second)
			moving.confirm(time.Now(), "")
			moving.count(policy.Event{At: time.Now()})
		}
		pods, secrets := p.covered("pods"), p.covered("secrets")
		if len(pods) != 1 || pods[0].until.Sub(pods[0].from) != 25*time.Second || len(secrets) > 0 {
			t.Errorf("pods are covered in %v, and secrets in %v", pods, secrets)
		}
	})
}

func TestAPageWithoutTheRemainingCountHasAnUnknownCount(t *testing.T) {
	for page, want := range map[string]int64{
		``:                1,
		`,"continue":"x"`: 0,
		`,"continue":"x","remainingItemCount":41`: 42,
	} {
		synctest.Test(t, func(t *testing.T) {
			front := &proxy{list: func() string { return `{"metadata":{"resourceVersion":"1"` + page + `},"items":[{}]}` }}
			front.watch = front.untilTimeout
			p := front.start(t)
			time.Sleep(time.Second)
			p.stop()
			all := signals(p, (*churnv1.Record).GetCoverage)
			if len(all) != 1 || len(all[0].GetWatched()) != 1 || all[0].GetWatched()[0].GetObjectCount() != want {
				t.Errorf("a page with %q gives %v, want a count of %d", page, all, want)
			}
		})
	}
}

func TestUnreadableEventsAreCountedWhereTheyHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const nameless = `{"type":"MODIFIED","object":{"metadata":{"namespace":"shop","resourceVersion":"2"}}}` + "\n"
		p := (&proxy{watch: func(ctx context.Context, _ int32) io.Reader {
			return io.MultiReader(strings.NewReader(nameless+nameless), bookmarks(ctx, 0, nil))
		}}).start(t)
		time.Sleep(5 * time.Second)
		p.stop()
		if gaps := signals(p, (*churnv1.Record).GetGap); !slices.ContainsFunc(gaps, func(g *churnv1.Gap) bool {
			return g.GetCount() == 2 && g.GetResource() == "configmaps" && g.GetNamespace() == "shop"
		}) {
			t.Errorf("the gaps are %v", gaps)
		}
	})
}
