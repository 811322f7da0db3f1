package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

const pingTimeout = 15 * time.Second

// Ping checks that the API server answers and knows the caller. Its error
// names the cause and the next step.
func Ping(ctx context.Context, c Client, config *rest.Config) error {
	limited, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	err := c.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(limited).Error()
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil || apierrors.IsForbidden(err):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s refused your credentials: log in again, or choose another --context", config.Host)
	case untrusted:
		return fmt.Errorf("cannot trust the cluster at %s (%w): check the certificate authority in your kubeconfig", config.Host, err)
	case limited.Err() != nil:
		err = fmt.Errorf("no answer in %s", pingTimeout)
	}
	return fmt.Errorf("cannot reach the cluster at %s (%w): check the network and the context with kubectl cluster-info", config.Host, err)
}
