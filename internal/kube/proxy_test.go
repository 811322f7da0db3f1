package kube

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"k8s.io/client-go/rest"
)

func TestThePodProxyStaysWithThePod(t *testing.T) {
	var asked []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked = append(asked, r.URL.RequestURI())
		http.Redirect(w, r, "/api/v1/secrets", http.StatusFound)
	}))
	defer server.Close()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://localhost:8443/../../../secrets?seconds=1", nil)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := PodProxy{Config: &rest.Config{Host: server.URL + "/one"}, Namespace: "shop", Pod: "op-0"}.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	want := []string{"/one/api/v1/namespaces/shop/pods/https:op-0:8443/proxy/secrets?seconds=1"}
	if resp.StatusCode != http.StatusFound || !slices.Equal(asked, want) {
		t.Errorf("got %s after %q, want a redirect after %q", resp.Status, asked, want)
	}
}
