package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"

	"github.com/churnctl/churnctl/internal/kube"
	"github.com/churnctl/churnctl/server/internal/auth"
	"github.com/churnctl/churnctl/server/internal/certs"
	"github.com/churnctl/churnctl/server/internal/split"
)

func (o config) credentialsDir() string { return filepath.Join(o.DataDir, "credentials") }

// tlsConfig returns nil for an insecure server.
func (o config) tlsConfig(ctx context.Context) (*tls.Config, error) {
	if o.Insecure {
		return nil, nil
	}
	certificate, err := o.certificate(ctx)
	if err != nil {
		return nil, err
	}
	plain := &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     split.Protocols,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
	}
	// The guard verifies a client's certificate, so that a refusal can say why.
	asking := plain.Clone()
	asking.ClientAuth = tls.RequestClientCert
	plain.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		// A browser that is asked for a certificate prompts its user, so ask only if one could help.
		if o.ClientCAFile != "" || !slices.Contains(hello.SupportedProtos, split.HTTP) {
			return asking, nil
		}
		return nil, nil
	}
	return plain, nil
}

func (o config) certificate(ctx context.Context) (certs.Source, error) {
	if o.CertFile != "" {
		source, err := certs.FromFiles(o.Logger, o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("read --tls-cert-file and --tls-key-file: %w", err)
		}
		return source, nil
	}
	names := append([]string{"localhost", "127.0.0.1", "::1"}, o.Names...)
	if o.TLSSecret.Given() {
		return o.secretCertificate(ctx, names)
	}
	if host, err := os.Hostname(); err == nil {
		names = append(names, host)
	}
	if address, ok := o.Listener.Addr().(*net.TCPAddr); ok && !address.IP.IsUnspecified() {
		names = append(names, address.IP.String())
	}
	source, err := certs.Generated(o.credentialsDir(), names)
	if err != nil {
		return nil, fmt.Errorf("generate a certificate: %w", err)
	}
	o.Logger.Info("using a generated certificate; give clients its authority", "server-ca-file", filepath.Join(o.credentialsDir(), certs.CAName))
	return source, nil
}

func (o config) secretCertificate(ctx context.Context, names []string) (certs.Source, error) {
	cluster, err := kube.NewClient(o.Kubernetes)
	if err != nil {
		return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
	}
	secret := &certs.Secret{Client: cluster, Name: o.TLSSecret, Hosts: names, Log: o.Logger}
	if o.CAConfigMap.Given() {
		secret.Publisher = &certs.Publisher{Client: cluster, ConfigMap: o.CAConfigMap, Rule: o.PrometheusRule, Log: o.Logger}
	}
	return secret.Follow(ctx)
}

func (o config) guard() (*auth.Guard, error) {
	if o.Insecure {
		return &auth.Guard{Open: true}, nil
	}
	if o.TokenFile == "" && o.ClientCAFile == "" && o.Kubernetes == nil {
		var err error
		if o.TokenFile, err = auth.GenerateTokens(o.credentialsDir()); err != nil {
			return nil, fmt.Errorf("generate tokens: %w", err)
		}
		o.Logger.Info("using generated tokens; give each client its own",
			"server-token-file", filepath.Join(o.credentialsDir(), "{agent,reader,metrics,admin}.token"), "all", o.TokenFile)
	}
	guard := &auth.Guard{}
	// Local credentials come first, so that they are never sent to the API server.
	if o.TokenFile != "" {
		tokens, err := auth.Tokens(o.Logger, o.TokenFile)
		if err != nil {
			return nil, fmt.Errorf("read the tokens in %s: %w", o.TokenFile, err)
		}
		guard.Authenticators = append(guard.Authenticators, tokens)
	}
	if o.ClientCAFile != "" {
		certificates, err := auth.Certificates(o.Logger, o.ClientCAFile)
		if err != nil {
			return nil, fmt.Errorf("read --client-ca-file %s: %w", o.ClientCAFile, err)
		}
		guard.Authenticators = append(guard.Authenticators, certificates)
	}
	if o.Kubernetes != nil {
		kubernetes, err := auth.Kubernetes(o.Logger, o.Kubernetes, o.DeniedUsers...)
		if err != nil {
			return nil, fmt.Errorf("set up the Kubernetes client: %w", err)
		}
		guard.Authenticators = append(guard.Authenticators, kubernetes)
	}
	return guard, nil
}
