package target

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestAnUnwellAPIServerIsNotTakenForAMissingRight(t *testing.T) {
	for code, want := range map[int]struct {
		leaseRequests int64
		complete      bool
	}{http.StatusForbidden: {3, true}, http.StatusServiceUnavailable: {1, false}} {
		var requests atomic.Int64
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.WriteHeader(code)
		}))
		t.Cleanup(api.Close)
		c, namespaces := kubernetes.NewForConfigOrDie(&rest.Config{Host: api.URL}), []string{"a", "b"}
		if _, err := ReadLeases(t.Context(), c, namespaces); err == nil || requests.Load() != want.leaseRequests {
			t.Errorf("status %d: %d requests for Leases, and %v", code, requests.Load(), err)
		}
		if _, complete := ReadWebhooks(t.Context(), c, namespaces); complete != want.complete {
			t.Errorf("status %d: the webhooks' completeness is %v", code, complete)
		}
	}
}
