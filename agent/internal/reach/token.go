package reach

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/internal/kube"
)

// Tokens returns the bearer token for guarded metrics.
type Tokens func(context.Context) (string, error)

// ErrOwnToken means that the metrics token stands for the collector itself.
var ErrOwnToken = errors.New("the metrics token is the collector's own identity, which is never sent to a pod: use a service account that can only get /metrics")

// TokenFile reads the token at each use, so that it may be rotated.
func TokenFile(path string, own *rest.Config) Tokens {
	return func(context.Context) (string, error) {
		data, err := os.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("read --metrics-token-file: %w", err)
		}
		token := strings.TrimSpace(string(data))
		if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return "", fmt.Errorf("--metrics-token-file %s must hold one bearer token and nothing else", path)
		}
		return unlessOwn(token, own)
	}
}

const (
	// tokenLife is the shortest that the API server grants.
	tokenLife = 10 * time.Minute
	// renewTimeout leaves most of a scrape's time to the scrape, and renewRetry spares an unwell API server.
	renewTimeout = 3 * time.Second
	renewRetry   = 30 * time.Second
)

// TokenRequest asks the API server for a service account's tokens. It renews
// one at half its life, and uses it to the end while that fails.
func TokenRequest(c kube.Client, namespace, name string, own *rest.Config) Tokens {
	var (
		mu               sync.Mutex
		token            string
		renewAt, expires time.Time
	)
	return func(ctx context.Context) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		now := time.Now()
		if now.Before(renewAt) && now.Before(expires) {
			return unlessOwn(token, own)
		}
		if now.Before(expires) {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, renewTimeout)
			defer cancel()
		}
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLife.Seconds()))}}
		granted, err := c.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
		switch {
		case err == nil:
			token, renewAt, expires = granted.Status.Token, now.Add(tokenLife/2), now.Add(tokenLife)
		case now.Before(expires):
			renewAt = now.Add(renewRetry)
		default:
			return "", fmt.Errorf("request a token for %s/%s: %w", namespace, name, err)
		}
		return unlessOwn(token, own)
	}
}

// ReviewsTokens vets a pod by whether its account may create TokenReviews. A pod
// that may not has no use for a token but to replay it, and a tenant cannot grant that right.
func ReviewsTokens(c kube.Client) func(context.Context, *corev1.Pod) (bool, error) {
	return func(ctx context.Context, pod *corev1.Pod) (bool, error) {
		review, err := c.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               kube.UserOf(pod),
			Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + pod.Namespace},
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "create", Group: authenticationv1.GroupName, Resource: "tokenreviews"},
		}}, metav1.CreateOptions{})
		if err != nil {
			return false, fmt.Errorf("ask whether the pod may be shown a token: %w", err)
		}
		return review.Status.Allowed, nil
	}
}

func unlessOwn(token string, config *rest.Config) (string, error) {
	own := config.BearerToken
	if data, err := os.ReadFile(config.BearerTokenFile); err == nil {
		own = strings.TrimSpace(string(data))
	}
	if sub := subject(token); token == own || sub != "" && sub == subject(own) {
		return "", ErrOwnToken
	}
	return token, nil
}

// subject returns whom a JSON Web Token claims to stand for, or nothing.
func subject(token string) string {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return ""
	}
	var claims struct{ Sub string }
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return ""
	}
	return claims.Sub
}
