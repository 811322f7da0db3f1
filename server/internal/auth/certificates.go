package auth

import (
	"context"
	"crypto/x509"
	"errors"
	"log/slog"
	"strings"

	"github.com/churnctl/churnctl/server/internal/reload"
)

// Certificates authenticates by client certificates from the authorities in a
// file, and follows it. CN is the name, each O=churnctl:RIGHT a right, and each
// OU a NAMESPACE or CLUSTER/NAMESPACE to which the rights are limited.
func Certificates(log *slog.Logger, path string) (Authenticator, error) {
	roots, err := reload.New(log, func(file [][]byte) (*x509.CertPool, error) {
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(file[0]) {
			return nil, errors.New("it holds no PEM certificate")
		}
		return pool, nil
	}, path)
	if err != nil {
		return nil, err
	}
	return func(_ context.Context, c Credential) (Identity, error) {
		if c.Token != "" || !trusted(c.Chain, roots.Get()) {
			return nil, nil
		}
		subject := c.Chain[0].Subject
		g := grant{
			user:   subject.CommonName,
			advice: "a certificate needs O=churnctl:RIGHT for each right, and OU=CLUSTER/* or OU=CLUSTER/NAMESPACE says where they hold",
		}
		for _, o := range subject.Organization {
			if right, ok := strings.CutPrefix(o, "churnctl:"); ok {
				g.rights = append(g.rights, Right(right))
			}
		}
		for _, unit := range subject.OrganizationalUnit {
			if a, ok := parseArea(unit); ok {
				g.areas = append(g.areas, a)
			}
		}
		if len(subject.OrganizationalUnit) == 0 {
			g.areas = defaultAreas(g.rights)
		}
		return g, nil
	}, nil
}

func trusted(chain []*x509.Certificate, roots *x509.CertPool) bool {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, c := range chain[1:] {
		options.Intermediates.AddCert(c)
	}
	_, err := chain[0].Verify(options)
	return err == nil
}
