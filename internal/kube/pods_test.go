package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

func TestAListOutlivesItsContinueToken(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const page = `{"apiVersion":"v1","kind":"PodList","metadata":{"continue":%q},"items":[{"metadata":{"name":%q}}]}`
		w.Header().Set("Content-Type", "application/json")
		switch r.FormValue("continue") {
		case "":
			fmt.Fprintf(w, page, "old", "a")
		case "old":
			w.WriteHeader(http.StatusGone)
			fmt.Fprint(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":410,"reason":"Expired","metadata":{"continue":"new"}}`)
		default:
			fmt.Fprintf(w, page, "", "b")
		}
	}))
	defer server.Close()
	c := kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})
	pods, err := ListPods(t.Context(), c, "", labels.Everything(), func(*corev1.Pod) bool { return true })
	if err != nil || len(pods) != 2 || pods[0].Name+pods[1].Name != "ab" {
		t.Errorf("got %d pods, %v", len(pods), err)
	}
}
