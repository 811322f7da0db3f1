package auth

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/rest"
)

func TestAFailingAuthorizerIsNoRefusal(t *testing.T) {
	for decision, want := range map[string]codes.Code{
		`{"allowed":false}`: codes.PermissionDenied,
		`{"allowed":false,"evaluationError":"the webhook timed out"}`:               codes.Unavailable,
		`{"allowed":false,"denied":true,"evaluationError":"the webhook timed out"}`: codes.PermissionDenied,
		`{"allowed":true,"evaluationError":"the webhook timed out"}`:                codes.OK,
	} {
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			if strings.HasSuffix(r.URL.Path, "/tokenreviews") {
				fmt.Fprint(w, `{"status":{"authenticated":true,"user":{"username":"agent"}}}`)
			} else {
				fmt.Fprintf(w, `{"status":%s}`, decision)
			}
		}))
		t.Cleanup(api.Close)
		cluster, err := Kubernetes(slog.New(slog.DiscardHandler), &rest.Config{Host: api.URL})
		if err != nil {
			t.Fatal(err)
		}
		guard := Guard{Authenticators: []Authenticator{cluster}}
		if _, err := guard.Admit(t.Context(), Credential{Token: "token"}, Backup); status.Code(err) != want {
			t.Errorf("%s: got %v, want %s", decision, err, want)
		}
	}
}
