package reach

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Credentials are what pods may be shown. A nil *Credentials is none.
type Credentials struct {
	certFile, keyFile string
	roots             *x509.CertPool
	tokens            Tokens
}

// NewCredentials checks the files, any of which may be unnamed. tokens may be nil.
func NewCredentials(certFile, keyFile, caFile string, tokens Tokens) (*Credentials, error) {
	c := &Credentials{certFile: certFile, keyFile: keyFile, tokens: tokens}
	if (certFile == "") != (keyFile == "") {
		return nil, errors.New("--scrape-cert-file and --scrape-key-file go together: give both")
	}
	if _, err := c.certificate(nil); err != nil {
		return nil, fmt.Errorf("read --scrape-cert-file and --scrape-key-file: %w", err)
	}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("read --scrape-ca-file: %w", err)
		}
		if c.roots = x509.NewCertPool(); !c.roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--scrape-ca-file %s holds no PEM certificate", caFile)
		}
	}
	return c, nil
}

// HasToken reports whether a metrics token was set up.
func (c *Credentials) HasToken() bool { return c != nil && c.tokens != nil }

func (c *Credentials) token(ctx context.Context) (string, error) {
	if !c.HasToken() {
		return "", errors.New("no metrics token was given")
	}
	return c.tokens(ctx)
}

// certificate reads the files at each handshake, so that they may be rotated.
func (c *Credentials) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	if c.certFile == "" {
		return &tls.Certificate{}, nil
	}
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	return &pair, err
}

var errUntrusted = errors.New("its certificate is not signed by --scrape-ca-file")

// tlsConfig checks no host name, since a pod's certificate never names its IP.
// Most are self-signed, so the chain is checked only against a given authority.
func (c *Credentials) tlsConfig() *tls.Config {
	config := &tls.Config{InsecureSkipVerify: true}
	if c == nil {
		return config
	}
	config.GetClientCertificate = c.certificate
	if c.roots != nil {
		config.VerifyConnection = func(s tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: c.roots, Intermediates: x509.NewCertPool()}
			for _, cert := range s.PeerCertificates[1:] {
				options.Intermediates.AddCert(cert)
			}
			if _, err := s.PeerCertificates[0].Verify(options); err != nil {
				return fmt.Errorf("%w (%w)", errUntrusted, err)
			}
			return nil
		}
	}
	return config
}
