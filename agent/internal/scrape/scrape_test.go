package scrape

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	httppprof "net/http/pprof"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/churnctl/churnctl/agent/internal/pause"
	"github.com/churnctl/churnctl/agent/internal/reach"
	"github.com/churnctl/churnctl/agent/internal/target"
	"github.com/churnctl/churnctl/internal/extract/redact"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A real profile, to serve where this process's one CPU profiler would be in the way.
var someProfile = func() []byte {
	var b bytes.Buffer
	_ = pprof.Lookup("goroutine").WriteTo(&b, 0)
	return b.Bytes()
}()

func canned(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(someProfile) }

func endless(start []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_, err := w.Write(start)
		for filler := bytes.Repeat([]byte("a\n"), 32<<10); err == nil; {
			_, err = w.Write(filler)
		}
	}
}

// rig is a scraper with its pod and all that it emitted.
type rig struct {
	*Scraper
	mu      sync.Mutex
	pod     *corev1.Pod
	records []*churnv1.Record
}

func newRig(t *testing.T, pages map[string]http.HandlerFunc) *rig {
	mux := http.NewServeMux()
	for path, handler := range pages {
		mux.Handle(path, handler)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	port := server.Listener.Addr().(*net.TCPAddr).Port
	r := &rig{pod: &corev1.Pod{
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "c"}}},
		Status: corev1.PodStatus{PodIP: "127.0.0.1", ContainerStatuses: []corev1.ContainerStatus{{Name: "c", Ready: true}}},
	}}
	r.Scraper = New(target.Of(r.pod, target.Overrides{Pprof: port, Metrics: port})[0], Options{
		Routes: reach.Routes{Direct: true}, Redactor: redact.Random(),
		Emit: func(record *churnv1.Record) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.records = append(r.records, record)
		},
		Pod: func(context.Context, *target.Target) (*corev1.Pod, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.pod.DeepCopy(), nil
		},
	})
	t.Cleanup(r.Close)
	return r
}

func (r *rig) count(is func(*churnv1.Record) bool) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(r.records), func(record *churnv1.Record) bool { return !is(record) }))
}

func isCPU(r *churnv1.Record) bool     { return r.GetProfile().GetKind() == churnv1.Profile_KIND_CPU }
func isTrace(r *churnv1.Record) bool   { return r.GetTrace() != nil }
func isMetrics(r *churnv1.Record) bool { return r.GetMetrics() != nil }

func (r *rig) burst(t *testing.T, d time.Duration) Problem {
	r.Find(t.Context())
	return r.Burst(t.Context(), d)
}

func (r *rig) wantFailure(t *testing.T, sig signal, words string) {
	t.Helper()
	if s := r.status.scrapes[sig]; !strings.Contains(s.GetError(), words) || s.GetAdvice() == "" {
		t.Errorf("want %q and advice, got %v", words, s)
	}
}

func TestBadRepliesAreRefusedWithAReason(t *testing.T) {
	t.Parallel()
	for want, reply := range map[string]http.HandlerFunc{
		"not a profile":  func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>\xff\x1b[2J") },
		"cut or damaged": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(someProfile[:len(someProfile)/2]) },
		"larger than":    endless(someProfile),
		"was closed":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"503":            func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
	} {
		r := newRig(t, map[string]http.HandlerFunc{"/debug/pprof/goroutine": canned, "/debug/pprof/profile": reply})
		r.Find(t.Context())
		if r.cpu(t.Context(), time.Second, false) || r.count(isCPU) > 0 {
			t.Errorf("%s: the reply was taken", want)
		}
		r.wantFailure(t, cpuSignal, want)
	}
}

// writeTimeout refuses as the pprof of Go before 1.23 does on a server that has one.
func writeTimeout(limit float64, page http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if seconds, _ := strconv.ParseFloat(r.FormValue("seconds"), 64); seconds >= limit {
			w.Header().Set("X-Go-Pprof", "1")
			http.Error(w, "profile duration exceeds server's WriteTimeout", http.StatusBadRequest)
			return
		}
		page(w, r)
	}
}

func TestAWriteTimeoutShortensProfilesAndTraces(t *testing.T) {
	t.Parallel()
	var asked []string
	note := func(w http.ResponseWriter, r *http.Request) {
		asked = append(asked, r.FormValue("seconds"))
		canned(w, r)
	}
	limited := func(seconds float64) *rig {
		r := newRig(t, map[string]http.HandlerFunc{"/debug/pprof/goroutine": canned, "/debug/pprof/": writeTimeout(seconds, note)})
		r.Find(t.Context())
		return r
	}
	if r := limited(5); !r.cpu(t.Context(), 10*time.Second, true) || r.count(isCPU) != 3 {
		t.Errorf("%d profiles, status %v", r.count(isCPU), r.status.scrapes[cpuSignal])
	}
	run := limited(3).newRun(t.Context(), true)
	run.trace(t.Context(), piece{5 * time.Second, firstTrace})
	run.digests.Wait()
	if want := []string{"4", "4", "2", "2.00"}; !slices.Equal(asked, want) {
		t.Errorf("was served %v seconds, want %v", asked, want)
	}
	r := limited(1)
	r.cpu(t.Context(), 2*time.Second, true)
	r.wantFailure(t, cpuSignal, "WriteTimeout")
}

func TestEndlessMetricsAndTracesEnd(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]http.HandlerFunc{
		"/debug/pprof/": canned, "/debug/pprof/trace": endless([]byte("go 1.26 trace\x00\x00\x00")),
		"/metrics": endless([]byte("process_cpu_seconds_total 1\n")),
	})
	r.burst(t, time.Second)
	r.wantFailure(t, traceSignal, "passed 16 MiB")
	r.wantFailure(t, metricsSignal, "metrics on port")
	if r.count(isTrace)+r.count(isMetrics) > 0 {
		t.Error("an endless reply was kept")
	}
}

func TestAHungPprofHoldsUpNeitherMetricsNorOtherTargets(t *testing.T) {
	t.Parallel()
	var hangs atomic.Int32
	metrics := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "workqueue_adds_total 1") }
	hung := newRig(t, map[string]http.HandlerFunc{"/metrics": metrics, "/debug/pprof/goroutine": canned, "/debug/pprof/profile": func(_ http.ResponseWriter, r *http.Request) {
		hangs.Add(1)
		<-r.Context().Done()
	}})
	sound := newRig(t, map[string]http.HandlerFunc{"/metrics": metrics, "/debug/pprof/": canned})
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	for _, r := range []*rig{hung, sound} {
		wg.Go(func() {
			r.Run(ctx, Schedule{Metrics: 20 * time.Millisecond, Profile: 50 * time.Millisecond, ProfileLength: time.Second, Status: time.Hour})
		})
	}
	for hangs.Load() == 0 && pause.For(ctx, 10*time.Millisecond) {
	}
	scrapes, profiles := hung.count(isMetrics), sound.count(isCPU)
	for hung.count(isMetrics) < scrapes+3 || sound.count(isCPU) == profiles {
		if !pause.For(ctx, 10*time.Millisecond) {
			t.Fatal("collection stalled")
		}
	}
	if hangs.Load() != 1 {
		t.Error("collection went on only after the hung request had timed out")
	}
}

func TestNoTraceOfAPodAtRisk(t *testing.T) {
	t.Parallel()
	for want, endanger := range map[string]func(*corev1.Pod){
		"not ready": func(p *corev1.Pod) { p.Status.ContainerStatuses[0].Ready = false },
		"memory limit": func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("100M")}
		},
	} {
		r := newRig(t, map[string]http.HandlerFunc{
			"/debug/pprof/":      canned,
			"/debug/pprof/trace": func(http.ResponseWriter, *http.Request) { t.Error("traced a pod despite its " + want) },
			"/metrics":           func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "process_resident_memory_bytes 95e6") },
		})
		endanger(r.pod)
		r.burst(t, time.Second)
		r.wantFailure(t, traceSignal, want)
	}
}

func TestARestartEndsProfiling(t *testing.T) {
	t.Parallel()
	var r *rig
	r = newRig(t, map[string]http.HandlerFunc{"/debug/pprof/": canned, "/debug/pprof/profile": func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.pod.Status.ContainerStatuses[0].RestartCount++
		canned(w, req)
	}})
	r.Target.Pod = r.pod.DeepCopy()
	if died := r.burst(t, 2*time.Second); !strings.Contains(died.Advice, "--previous") || r.count(isCPU) != 1 {
		t.Errorf("%d profiles, and %+v", r.count(isCPU), died)
	}
}

func TestAnInterruptedBurstStillClosesItsMetrics(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]http.HandlerFunc{"/metrics": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "workqueue_adds_total 1") }})
	r.Find(t.Context())
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	if r.Burst(ctx, time.Hour); r.count(isMetrics) == 0 {
		t.Error("no metrics were taken after the interrupt")
	}
}

func TestATargetWithoutMetricsIsMeasuredByItsTrace(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]http.HandlerFunc{
		"/debug/pprof/": httppprof.Index, "/debug/pprof/profile": httppprof.Profile, "/debug/pprof/trace": httppprof.Trace,
	})
	r.Find(t.Context())
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	go func() {
		for n := 0; ctx.Err() == nil; n++ {
			_ = fmt.Sprint(n)
		}
	}()
	for a, _ := r.Activity(); a.Cores == 0; a, _ = r.Activity() {
		if r.routine(ctx, time.Second); ctx.Err() != nil {
			t.Fatalf("no activity after %d traces", r.count(isTrace))
		}
	}
}

func TestAPortThatServesOnlyCPUProfilesIsFound(t *testing.T) {
	t.Parallel()
	r := newRig(t, map[string]http.HandlerFunc{"/debug/pprof/profile": canned})
	r.burst(t, time.Second)
	if s := r.status.scrapes[cpuSignal]; r.count(isCPU) != 1 || s.GetError() != "" {
		t.Errorf("%d profiles, status %v", r.count(isCPU), s)
	}
}

func TestAdviceNamesTheRemedy(t *testing.T) {
	r := newRig(t, nil)
	for want, f := range map[string]reach.Failure{
		"NetworkPolicy":           {Kind: reach.Blocked, Guess: true},
		"--scrape-cert-file":      {Kind: reach.Denied, Guess: true},
		"--scrape-ca-file":        {Kind: reach.Untrusted},
		"churnctl.io/pprof-port":  {Kind: reach.Absent},
		"`kubectl port-forward` ": {Kind: reach.NoTunnel},
	} {
		f.Err = errors.New("token=hunter2secret \xff")
		p := r.explainSearch(t.Context(), "pprof", r.Target.Pprof, &f)
		if !strings.Contains(p.Advice, want) || strings.Contains(p.Reason, "hunter2secret") || !utf8.ValidString(p.Reason) {
			t.Errorf("want %s, got %+q", want, p)
		}
	}
}

func TestWhatIsBusy(t *testing.T) {
	put := map[string]string{"method": "PUT"}
	for _, c := range []struct {
		series    string
		labels    map[string]string
		perSecond float64
		want      bool
	}{
		{"process_cpu_seconds_total", nil, 0.02, false},
		{"process_cpu_seconds_total", nil, 0.045, true},
		{"process_cpu_seconds_total", nil, -5, false},
		{"workqueue_adds_total", nil, 0.2, false},
		{"workqueue_adds_total", nil, 3, true},
		{"rest_client_requests_total", put, 0.5, false},
		{"rest_client_requests_total", put, 5, true},
		{"rest_client_requests_total", map[string]string{"method": "GET"}, 5, false},
	} {
		limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("50m")}
		s := &Scraper{Target: &target.Target{Container: &corev1.Container{Resources: corev1.ResourceRequirements{Limits: limits}}}}
		for _, second := range []int64{10, 20} {
			series := &churnv1.Metrics_Series{Name: c.series, Labels: c.labels, Value: 1000 + c.perSecond*float64(second)}
			s.meter.scraped(time.Unix(second, 0), &churnv1.Metrics{Series: []*churnv1.Metrics_Series{series}})
		}
		if _, busy := s.Activity(); busy != c.want {
			t.Errorf("%+v: busy is %v", c, busy)
		}
	}
}

type fixedSampler struct{}

func (fixedSampler) String() string { return "the kernel" }

func (fixedSampler) Profile(context.Context, *corev1.ContainerStatus, time.Duration, bool) ([]*churnv1.Record, error) {
	p := &churnv1.Profile{Kind: churnv1.Profile_KIND_CPU, Source: churnv1.Profile_SOURCE_PERF, Pprof: someProfile}
	return []*churnv1.Record{{TimeUnixNano: time.Now().UnixNano(), Signal: &churnv1.Record_Profile{Profile: p}}}, nil
}

func TestTheSamplerStandsInOnlyForAbsentPprof(t *testing.T) {
	t.Parallel()
	forbidden := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }
	for name, c := range map[string]struct {
		pages map[string]http.HandlerFunc
		want  string
	}{
		"served":              {map[string]http.HandlerFunc{"/debug/pprof/": canned}, "pprof on port"},
		"404":                 {map[string]http.HandlerFunc{"/debug/pprof/": http.NotFound}, "the kernel"},
		"403":                 {map[string]http.HandlerFunc{"/debug/pprof/": forbidden}, "the kernel"},
		"403 for the profile": {map[string]http.HandlerFunc{"/debug/pprof/": canned, "/debug/pprof/profile": forbidden}, "the kernel"},
		"a closed port":       {nil, "the kernel"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, c.pages)
			if c.pages == nil {
				r.Target.Pprof[0].Number = closedPort(t)
			}
			r.o.Sampler, r.o.NoTrace = fixedSampler{}, true
			r.burst(t, time.Second)
			if s := r.status.scrapes[cpuSignal]; r.count(isCPU) != 1 || !strings.HasPrefix(s.GetSource(), c.want) || s.GetError() != "" {
				t.Errorf("%d profiles, status %v", r.count(isCPU), s)
			}
			for _, s := range r.status.scrapes {
				if strings.Contains(s.GetError()+s.GetAdvice(), "pprof") {
					t.Errorf("it has a profile, and still speaks of pprof: %v", s)
				}
			}
		})
	}
}

// closedPort returns the near end of a connection: nothing listens there, and no other test can take it.
func closedPort(t *testing.T) int {
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().(*net.TCPAddr).Port
}

func FuzzReadProfile(f *testing.F) {
	f.Add(someProfile)
	f.Add(someProfile[:20])
	f.Fuzz(func(t *testing.T, reply []byte) {
		if data, err := readProfile(bytes.NewReader(reply)); err == nil && !bytes.Equal(data, reply) {
			t.Error("a profile did not pass through unchanged")
		}
	})
}
