package reach

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/churnctl/churnctl/agent/internal/target"
)

func serve(t *testing.T, config *tls.Config, handler http.HandlerFunc) *httptest.Server {
	s := httptest.NewUnstartedServer(handler)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if s.TLS = config; config != nil {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

func portOf(s *httptest.Server) target.Port {
	return target.Port{Number: s.Listener.Addr().(*net.TCPAddr).Port}
}

func find(t *testing.T, credentials *Credentials, path string, ports ...target.Port) (Endpoint, *Failure) {
	c := NewClient(&corev1.Pod{Status: corev1.PodStatus{PodIP: "127.0.0.1"}}, Routes{Direct: true, Credentials: credentials})
	defer c.Close()
	return c.Find(t.Context(), ports, true, func(ctx context.Context, e Endpoint) error {
		body, err := c.Get(ctx, e, path, "")
		if err != nil {
			return err
		}
		return body.Close()
	})
}

func ok(http.ResponseWriter, *http.Request) {}

func TestEitherSchemeIsFound(t *testing.T) {
	plain, secure := portOf(serve(t, nil, ok)), portOf(serve(t, &tls.Config{}, ok))
	plain.TLS = true
	if e, f := find(t, nil, "/", plain); f != nil || e.TLS {
		t.Errorf("HTTP: %v, %v", e, f)
	}
	if e, f := find(t, nil, "/", portOf(serve(t, nil, http.NotFound)), secure); f != nil || !e.TLS {
		t.Errorf("HTTPS: %v, %v", e, f)
	}
}

func TestRequestsStayWithThePod(t *testing.T) {
	var strayed atomic.Int32
	other := serve(t, nil, func(http.ResponseWriter, *http.Request) { strayed.Add(1) })
	t.Setenv("HTTP_PROXY", other.URL)
	pod := portOf(serve(t, nil, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, other.URL, http.StatusFound) }))
	address := other.Listener.Addr().String()
	for _, path := range []string{"/metrics", "//" + address + "/", "/@" + address, other.URL} {
		if _, f := find(t, nil, path, pod); f == nil || f.Kind != Absent {
			t.Errorf("%s: %v", path, f)
		}
	}
	if strayed.Load() > 0 {
		t.Error("a request left the pod")
	}
}

func TestTheProxyIsTriedUntilItHangs(t *testing.T) {
	var requests atomic.Int32
	api := serve(t, nil, func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1); {
		case strings.HasSuffix(r.URL.Path, "op:8080/proxy/metrics"):
		case strings.HasSuffix(r.URL.Path, "op:9090/proxy/metrics"):
			<-r.Context().Done()
		default:
			http.NotFound(w, r)
		}
	})
	c := NewClient(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: "op"}}, Routes{Forward: &rest.Config{Host: api.URL}})
	defer c.Close()
	passes := func(port int) bool {
		return c.passesByProxy(t.Context(), Endpoint{Port: port, Proxied: true}, func(ctx context.Context, e Endpoint) error {
			body, err := c.Get(ctx, e, "/metrics", "")
			if err != nil {
				return err
			}
			return body.Close()
		})
	}
	got := []bool{passes(7070), passes(8080), passes(9090), passes(8080)}
	if want := []bool{false, true, false, false}; !slices.Equal(got, want) || requests.Load() != 3 {
		t.Errorf("got %v in %d requests, want %v in 3", got, requests.Load(), want)
	}
}

func TestPodAddress(t *testing.T) {
	for ip, want := range map[string]bool{"127.0.0.1": true, "192.0.2.1": true, "2001:db8::1": true, "": false, "0.0.0.0": false, "fe80::1": false, "example.com": false} {
		if _, err := podAddress(ip); (err == nil) != want {
			t.Errorf("%q: %v", ip, err)
		}
	}
}

func TestTokenGoesOnlyWhereAskedAndEncrypted(t *testing.T) {
	credentials := &Credentials{tokens: func(context.Context) (string, error) { return "metrics-only", nil }}
	var shown atomic.Int32
	guard := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer metrics-only" {
			shown.Add(1)
		} else if r.URL.Path != "/open" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
	secure := portOf(serve(t, &tls.Config{}, guard))
	if _, f := find(t, credentials, "/", portOf(serve(t, nil, guard))); f == nil || f.Kind != Denied {
		t.Errorf("plain HTTP: %v", f)
	}
	if _, f := find(t, credentials, "/open", secure); f != nil || shown.Load() > 0 {
		t.Errorf("the token was shown %d times unasked or in the clear (%v)", shown.Load(), f)
	}
	if e, f := find(t, credentials, "/", secure); f != nil || !e.Token {
		t.Errorf("HTTPS: %v, %v", e, f)
	}
}

func TestCertificates(t *testing.T) {
	write := func(data []byte) string {
		path := filepath.Join(t.TempDir(), "pem")
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	crt, key, err := cert.GenerateSelfSignedCertKey("agent", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	s := serve(t, &tls.Config{ClientAuth: tls.RequireAnyClientCert}, ok)
	authority := write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
	const success = Kind(-1)
	for name, c := range map[string]struct {
		cert, key, ca string
		want          Kind
	}{
		"none":            {want: Denied},
		"a client's":      {write(crt), write(key), "", success},
		"right authority": {write(crt), write(key), authority, success},
		"wrong authority": {write(crt), write(key), write(crt), Untrusted},
	} {
		credentials, err := NewCredentials(c.cert, c.key, c.ca, nil)
		if err != nil {
			t.Fatal(err)
		}
		got := success
		_, f := find(t, credentials, "/", portOf(s))
		if f != nil {
			got = f.Kind
		}
		if got != c.want {
			t.Errorf("%s: kind %d (%v), want %d", name, got, f, c.want)
		}
	}
}

func TestTheMostTellingFailureIsKept(t *testing.T) {
	absent := portOf(serve(t, nil, http.NotFound))
	denied := portOf(serve(t, nil, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	absent.Guess, denied.Guess = true, true
	if _, f := find(t, nil, "/", absent, denied, absent); f.Kind != Denied {
		t.Errorf("among guesses: %v", f)
	}
	absent.Guess = false
	if _, f := find(t, nil, "/", absent, denied); f.Kind != Absent {
		t.Errorf("with a named port: %v", f)
	}
}
