package reach

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// issuer grants numbered tokens while it is up.
type issuer struct {
	down   bool
	issued int
}

func (i *issuer) RoundTrip(*http.Request) (*http.Response, error) {
	if i.down {
		return nil, errors.New("down")
	}
	i.issued++
	body := fmt.Sprintf(`{"apiVersion":"authentication.k8s.io/v1","kind":"TokenRequest","status":{"token":"%d"}}`, i.issued)
	return &http.Response{StatusCode: http.StatusCreated, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func TestATokenIsUsedToItsEndWhileItCannotBeRenewed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := &issuer{}
		config := &rest.Config{Host: "http://cluster.invalid", Transport: api}
		tokens := TokenRequest(kubernetes.NewForConfigOrDie(config), "churnctl", "metrics", config)
		for i, step := range []struct {
			down bool
			want string
		}{{false, "1"}, {false, "1"}, {false, "2"}, {true, "2"}, {true, "2"}, {true, ""}, {false, "3"}} {
			api.down = step.down
			if got, err := tokens(t.Context()); got != step.want || (err == nil) != (got != "") {
				t.Errorf("after %d minutes: got %q, %v; want %q", 4*i, got, err, step.want)
			}
			time.Sleep(4 * time.Minute)
		}
	})
}
