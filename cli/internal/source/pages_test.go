package source

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/client/protocol"
)

func TestPagesConnectAnewBeforeAProofExpires(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Peer", r.RemoteAddr) }))
	defer server.Close()
	f, _ := parseFlags(t, "--insecure --server "+server.Listener.Addr().String())
	pages := f.Pages()
	peerAfter := func(d time.Duration) string {
		f.env.Now = func() time.Time { return now.Add(d) }
		resp, err := pages.RoundTrip(httptest.NewRequest(http.MethodHead, "/", nil))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		return resp.Header.Get("Peer")
	}
	first := peerAfter(0)
	if soon, late := peerAfter(time.Minute), peerAfter(protocol.ProofLifetime/2); soon != first || late == first {
		t.Errorf("the connections are %s, %s and %s; want a new one only for the last", first, soon, late)
	}
}
