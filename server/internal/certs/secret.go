package certs

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/internal/kube"
)

const (
	syncPeriod  = 10 * time.Second
	syncTimeout = 30 * time.Second
	// A generated certificate is replaced this long before it expires.
	renewBefore = 30 * 24 * time.Hour
)

// Secret follows a certificate in a Kubernetes Secret. It generates one if the Secret
// asks for that, so that no private key passes through the tool that installs the server.
type Secret struct {
	Client kube.Client
	Name   kube.ObjectFlag
	// Hosts are the names and addresses of a generated certificate.
	Hosts []string
	// Publisher, if set, tells clients of the certificate's authority.
	Publisher *Publisher
	Log       *slog.Logger

	current atomic.Pointer[tls.Certificate]
}

// Follow loads the certificate, and then keeps it up to date until ctx ends.
func (s *Secret) Follow(ctx context.Context) (Source, error) {
	if err := s.sync(ctx); err != nil {
		return nil, err
	}
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(syncPeriod):
			}
			if err := s.sync(ctx); err != nil && ctx.Err() == nil {
				s.Log.Error("cannot refresh the certificate; the previous one stays in use", "error", err)
			}
		}
	}()
	return func() (*tls.Certificate, error) { return s.current.Load(), nil }, nil
}

func (s *Secret) sync(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	data, err := kube.FillSecret(ctx, s.Client.CoreV1(), s.Name, lasts, s.generate)
	if err != nil {
		return err
	}
	pair, err := keyPair(data)
	if err != nil {
		return fmt.Errorf("read tls.crt and tls.key in the Secret %s: %w", s.Name, err)
	}
	if s.Publisher != nil {
		if err := s.Publisher.publish(ctx, string(data[CAName])); err != nil {
			return err
		}
	}
	s.current.Store(&pair)
	return nil
}

func keyPair(data kube.SecretData) (tls.Certificate, error) {
	return tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
}

// lasts reports whether the data holds a certificate that need not be replaced yet.
func lasts(data kube.SecretData) bool {
	pair, err := keyPair(data)
	return err == nil && time.Until(pair.Leaf.NotAfter) > renewBefore
}

// generate does not keep the authority's key, so nothing else can be signed with it.
func (s *Secret) generate() (kube.SecretData, error) {
	authority, err := newAuthority()
	if err != nil {
		return nil, err
	}
	pair, err := issue(serving(s.Hosts), authorityLife, authority)
	if err != nil {
		return nil, err
	}
	key, err := keyPEM(pair)
	if err != nil {
		return nil, err
	}
	s.Log.Info("generated a certificate", "secret", s.Name.String())
	return kube.SecretData{
		CAName: certificatePEM(authority), corev1.TLSCertKey: certificatePEM(pair), corev1.TLSPrivateKeyKey: key,
	}, nil
}
