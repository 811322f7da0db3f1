// Package certs supplies the server's certificate: from files that may be
// replaced, from a Kubernetes Secret, or from an authority of its own.
package certs

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/churnctl/churnctl/server/internal/reload"
)

// CAName is the file that clients of a generated certificate must trust.
const CAName = "ca.crt"

const (
	year          = 365 * 24 * time.Hour
	authorityLife = 10 * year
)

// Source returns the certificate to present now.
type Source func() (*tls.Certificate, error)

// FromFiles follows a certificate and its key.
func FromFiles(log *slog.Logger, certFile, keyFile string) (Source, error) {
	pair, err := reload.New(log, func(pem [][]byte) (tls.Certificate, error) { return tls.X509KeyPair(pem[0], pem[1]) }, certFile, keyFile)
	if err != nil {
		return nil, err
	}
	return func() (*tls.Certificate, error) { return new(pair.Get()), nil }, nil
}

// Generated issues certificates for the names and addresses, from an authority
// that it creates in dir on first use. Clients trust the authority, so the
// names may change from one start to the next.
func Generated(dir string, names []string) (Source, error) {
	certFile, keyFile := filepath.Join(dir, CAName), filepath.Join(dir, "ca.key")
	if _, err := os.Stat(certFile); errors.Is(err, fs.ErrNotExist) {
		if err := createAuthority(certFile, keyFile); err != nil {
			return nil, err
		}
	}
	authority, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("%w; remove %s to get a new authority", err, certFile)
	}
	var mu sync.Mutex
	var current *tls.Certificate
	source := func() (_ *tls.Certificate, err error) {
		mu.Lock()
		defer mu.Unlock()
		if current == nil || time.Until(current.Leaf.NotAfter) < year/2 {
			current, err = issue(serving(names), year, &authority)
		}
		return current, err
	}
	_, err = source()
	return source, err
}

func serving(names []string) *x509.Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "churn-server"},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return template
}

func newAuthority() (*tls.Certificate, error) {
	return issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "churn-server authority"},
		IsCA:    true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign,
	}, authorityLife, nil)
}

func certificatePEM(pair *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})
}

func keyPEM(pair *tls.Certificate) ([]byte, error) {
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), err
}

func createAuthority(certFile, keyFile string) error {
	ca, err := newAuthority()
	if err != nil {
		return err
	}
	key, err := keyPEM(ca)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(certFile), 0o700); err != nil {
		return err
	}
	// The certificate comes last: its presence says that the pair is whole.
	if err := reload.Write(keyFile, key); err != nil {
		return err
	}
	return reload.Write(certFile, certificatePEM(ca))
}

// issue signs the template with the authority or, if that is nil, with its own new key.
func issue(template *x509.Certificate, lifetime time.Duration, authority *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if authority == nil {
		authority = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	// A client's clock may be behind.
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(lifetime)
	der, err := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
