package tracedigest

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"runtime/trace"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const serverDelay = 20 * time.Millisecond

//go:noinline
func callSite(t testing.TB, request *rest.Request) {
	if _, err := request.DoRaw(context.Background()); err != nil {
		t.Error(err)
	}
}

// record traces this process while it makes five requests with client-go and wakes a queue's worker.
func record(t testing.TB, http2 bool) []byte {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(serverDelay) }))
	server.EnableHTTP2 = http2
	server.StartTLS()
	defer server.Close()
	client, err := rest.HTTPClientFor(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	if err != nil {
		t.Fatal(err)
	}
	url, _, _ := rest.DefaultServerURL(server.URL, "", schemaless.GroupVersion, true)
	queue := workqueue.NewTyped[int]()
	defer queue.ShutDown()
	go queue.Get()

	var b bytes.Buffer
	if err := trace.Start(&b); err != nil {
		t.Fatal(err)
	}
	for range 5 {
		callSite(t, rest.NewRequestWithClient(url, "", schemaless, client).Verb(http.MethodPut).Body([]byte("{}")))
	}
	queue.Add(1)
	trace.Stop()
	return b.Bytes()
}

var schemaless rest.ClientContentConfig

func functions(d *churnv1.Trace, stack uint32) string {
	var names []string
	for _, f := range d.GetStacks()[stack].GetFrames() {
		names = append(names, d.GetFrames()[f].GetFunction())
	}
	return strings.Join(names, " ")
}

func TestDigestSeesEachRequestOnce(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP/1": false, "HTTP/2": true} {
		t.Run(name, func(t *testing.T) {
			began := time.Now()
			d, err := Digest(bytes.NewReader(record(t, http2)))
			if err != nil {
				t.Fatal(err)
			}
			if start := time.Unix(0, d.GetStartUnixNano()); start.Before(began) || start.After(time.Now()) {
				t.Errorf("starts at %s, though it was taken after %s", start, began)
			}
			if len(d.GetCalls()) != 5 {
				t.Fatalf("%d calls, want 5", len(d.GetCalls()))
			}
			for _, c := range d.GetCalls() {
				if stack := functions(d, c.GetStack()); !strings.HasSuffix(stack, "callSite k8s.io/client-go/rest.(*Request).DoRaw") {
					t.Errorf("a call from %s", stack)
				}
			}
			if last := d.GetCalls()[4]; time.Duration(last.GetEndOffsetNano()-d.GetCalls()[0].GetStartOffsetNano()) < 4*serverDelay {
				t.Errorf("the calls end too soon: %v", d.GetCalls())
			}
			if len(d.GetWakeups()) != 1 || !strings.Contains(functions(d, d.GetWakeups()[0].GetStack()), "workqueue") {
				t.Errorf("wake-ups %v, want the queue's", d.GetWakeups())
			}
		})
	}
}

func TestACutTraceIsAnError(t *testing.T) {
	whole := record(t, true)
	for _, n := range []int{0, 10, len(whole) / 2} {
		if _, err := Digest(bytes.NewReader(whole[:n])); err == nil {
			t.Errorf("%d of %d bytes gave no error", n, len(whole))
		}
	}
}

func FuzzDigest(f *testing.F) {
	f.Add(record(f, true))
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := Digest(bytes.NewReader(data))
		if d == nil && err == nil {
			t.Error("neither a digest nor an error")
		}
		for _, c := range d.GetCalls() {
			if int(c.GetStack()) >= len(d.GetStacks()) {
				t.Errorf("a call names stack %d of %d", c.GetStack(), len(d.GetStacks()))
			}
		}
	})
}
