//go:build linux

package fleet

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/storagetest"
)

// fault answers a request in place of the bucket's server, or with its help.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

// proxy stands before the bucket's server. It notes requests, and has faults for the next ones.
type proxy struct {
	mu       sync.Mutex
	faults   []fault
	requests []string
}

// newProxy serves the stores that are opened after it.
func newProxy(t *testing.T) *proxy {
	target, err := url.Parse(servers.Endpoint)
	must(t, err)
	p, server := &proxy{}, httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, r.Method+" "+r.URL.String())
		var next fault
		if len(p.faults) > 0 {
			next, p.faults = p.faults[0], p.faults[1:]
		}
		p.mu.Unlock()
		if next == nil {
			server.ServeHTTP(w, r)
		} else {
			next(w, r, server)
		}
	}))
	t.Cleanup(front.Close)
	t.Setenv("AWS_ENDPOINT_URL", front.URL)
	return p
}

// during returns the requests that fn makes, of which the first meet faults.
func (p *proxy) during(fn func(), faults ...fault) []string {
	p.mu.Lock()
	p.requests, p.faults = nil, faults
	p.mu.Unlock()
	fn()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests
}

func refuse(status int, code string) fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
}

func stall(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// breakOff lets the server do the work, and loses the end of its reply.
func breakOff(w http.ResponseWriter, r *http.Request, server http.Handler) {
	reply := httptest.NewRecorder()
	server.ServeHTTP(reply, r)
	w.Header().Set("Content-Length", fmt.Sprint(reply.Body.Len()+1))
	w.WriteHeader(reply.Code)
	_, _ = w.Write(reply.Body.Bytes()[:reply.Body.Len()/2])
}

func TestPassingFaultsOfTheBucketAreRetried(t *testing.T) {
	o := emptyStore(t)
	p := newProxy(t)
	s := replica(t, o)
	var want []*churnv1.Record
	for name, f := range map[string]fault{
		"throttled": refuse(503, "SlowDown"), "internal error": refuse(500, "InternalError"), "idle upload": refuse(400, "RequestTimeout"),
		"no answer": stall, "cut reply": breakOff,
	} {
		if s.bucket.patience = time.Minute; name == "no answer" {
			s.bucket.patience = 2 * time.Second
		}
		r := logIn(name, epoch)
		want = append(want, r)
		if made := p.during(func() { must(t, s.Append(batchOf(name, 1, r))) }, f); len(made) < 2 {
			t.Errorf("%s: the write made the requests %q", name, made)
		}
		if made := p.during(func() { storagetest.Expect(t, s, &churnv1.QueryRequest{Cluster: name}, r) }, f); len(made) < 2 {
			t.Errorf("%s: the read made the requests %q", name, made)
		}
	}
	s.bucket.patience = time.Minute
	storagetest.Expect(t, s, nil, want...)
}

func TestALastingFaultOfTheBucketIsAnErrorAndLosesNothing(t *testing.T) {
	o := emptyStore(t)
	p := newProxy(t)
	s := replica(t, o)
	r := logIn("a", epoch)
	for _, c := range []struct {
		status   int
		code     string
		requests int
	}{{503, "SlowDown", attempts}, {403, "AccessDenied", 1}} {
		for _, call := range []func() error{
			func() error { return s.Append(batchOf(c.code, 1, r)) },
			func() error { return s.Query(t.Context(), nil, nil) },
		} {
			var err error
			made := p.during(func() { err = call() }, slices.Repeat([]fault{refuse(c.status, c.code)}, 20)...)
			// A query asks for several objects at once.
			tries, most := map[string]int{}, 0
			for _, request := range made {
				tries[request]++
				most = max(most, tries[request])
			}
			if !errors.Is(err, storage.ErrUnavailable) || !strings.Contains(err.Error(), c.code) || most != c.requests {
				t.Errorf("%s: got %v after the requests %q", c.code, err, made)
			}
			p.during(func() { must(t, s.Append(batchOf(c.code, 1, r))); keepUp(t, s) })
		}
	}
	storagetest.Expect(t, s, nil, r, r)
}

func TestOrphansPastAThousandKeysAreDeleted(t *testing.T) {
	o := emptyStore(t)
	p := newProxy(t)
	s := replica(t, o)
	r := logIn("a", epoch)
	must(t, s.Append(batchOf("agent", 1, r)))
	kept := objects(t, s)
	var group errgroup.Group
	group.SetLimit(8)
	for i := range pageKeys + 20 {
		group.Go(func() error { return s.bucket.put(t.Context(), fmt.Sprint(s.folder, i), nil) })
	}
	must(t, errors.Join(group.Wait(), s.bucket.put(t.Context(), "not ours", nil)))

	// S3 answers 200 to a deletion of which some keys fail.
	partly := func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, "<DeleteResult><Error><Key>k</Key><Code>AccessDenied</Code></Error></DeleteResult>")
	}
	p.during(func() {
		if err := s.sweepUnlisted(t.Context()); !strings.Contains(fmt.Sprint(err), "AccessDenied") {
			t.Errorf("got %v", err)
		}
	}, nil, partly)

	made := p.during(func() { must(t, s.sweepUnlisted(t.Context())) })
	if left := objects(t, s); !slices.Equal(left, kept) || len(made) != 4 {
		t.Errorf("%d objects are left after the requests %q", len(left), made)
	}
	_, err := s.bucket.get(t.Context(), "not ours", 0, 0)
	must(t, err)
	storagetest.Expect(t, s, nil, r)
}

func TestStreamsShareAnObject(t *testing.T) {
	o := emptyStore(t)
	o.pace.commit = time.Hour
	p := newProxy(t)
	s := replica(t, o)
	now := time.Now().UnixNano()
	must(t, s.Append(batchOf("first", 1, logIn("a", now))))
	made := p.during(func() {
		var waiting []*arrival
		for i := range 50 {
			b, err := encode(batchOf(fmt.Sprint(i), 1, logIn(fmt.Sprint(i), now)), time.Now())
			must(t, err)
			waiting = append(waiting, &arrival{batches: []*batch{b}, outcome: make(chan error, 1)})
			s.arrivals <- waiting[i]
		}
		// One that is behind waits for nobody.
		must(t, s.Append(batchOf("late", 1, logIn("a", now-hour))))
		for _, a := range waiting {
			must(t, <-a.outcome)
		}
	})
	if stored := len(storagetest.Query(t, s, nil)); len(made) != 1 || stored != 52 {
		t.Errorf("%d records are stored, after the requests %q", stored, made)
	}
}

func TestAQueryReadsOnlyItsClusterAndHours(t *testing.T) {
	o := emptyStore(t)
	p := newProxy(t)
	s := replica(t, o)
	for i := range int64(4) {
		var records []*churnv1.Record
		for h := range int64(5) {
			at := epoch + h*hour + (20+i)*minute
			records = append(records, logIn("a", at), logIn("b", at), logIn("c", at))
		}
		must(t, s.Append(batchOf("agent", int(i+1), records...)))
	}
	keepUp(t, s)
	if n, left := count(t, s, "segments"), objects(t, s); n != 15 || len(left) != 15 {
		t.Fatalf("3 clusters and 5 hours have %d segments in %d objects", n, len(left))
	}
	req := &churnv1.QueryRequest{Cluster: "b", SinceUnixNano: epoch + 2*hour, UntilUnixNano: epoch + 4*hour}
	var got int
	if made := p.during(func() { got = len(storagetest.Query(t, s, req)) }); got != 8 || len(made) != 2 {
		t.Errorf("two hours gave %d records, by the requests %q", got, made)
	}
	if made := p.during(func() { got = len(storagetest.Query(t, s, req)) }); got != 8 || len(made) > 0 {
		t.Errorf("the same query again gave %d records, by the requests %q", got, made)
	}
	req.Cluster = "c"
	req.Signals = []string{"change"}
	if made := p.during(func() { storagetest.Expect(t, s, req) }); len(made) > 0 {
		t.Errorf("a signal that no segment has cost the requests %q", made)
	}
}
