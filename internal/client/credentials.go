package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/churnctl/churnctl/internal/client/protocol"
)

const tokenVariable = "CHURNCTL_TOKEN"

// credentials reads each file once now, so that a bad one is reported before any call.
func (o Options) credentials() ([]grpc.DialOption, error) {
	if o.discovered != nil {
		return []grpc.DialOption{grpc.WithTransportCredentials(credentials.NewTLS(o.discovered))}, nil
	}
	config, err := o.tlsConfig()
	if err != nil {
		return nil, err
	}
	token := bearer{o.TokenFile}
	if _, err := token.read(); err != nil {
		return nil, err
	}
	return []grpc.DialOption{
		grpc.WithTransportCredentials(reloading{credentials.NewTLS(config), o}),
		grpc.WithPerRPCCredentials(token),
	}, nil
}

func (o Options) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: o.ServerName}
	if o.CAFile != "" {
		pem, err := os.ReadFile(o.CAFile)
		if err != nil {
			return nil, fmt.Errorf("read --server-ca-file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--server-ca-file %s holds no PEM certificate", o.CAFile)
		}
	}
	if (o.CertFile == "") != (o.KeyFile == "") {
		return nil, errors.New("--server-cert-file and --server-key-file go together: pass both")
	}
	if o.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("read --server-cert-file and --server-key-file: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// reloading reads the certificate files at each handshake.
type reloading struct {
	credentials.TransportCredentials
	options Options
}

func (r reloading) Clone() credentials.TransportCredentials { return r }

func (r reloading) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config, err := r.options.tlsConfig()
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(config).ClientHandshake(ctx, authority, conn)
}

// bearer reads the token at each call.
type bearer struct{ file string }

func (b bearer) read() (string, error) {
	token, source := os.Getenv(tokenVariable), "$"+tokenVariable
	if b.file != "" {
		content, err := os.ReadFile(b.file)
		if err != nil {
			return "", fmt.Errorf("read --server-token-file: %w", err)
		}
		token, source = string(content), "--server-token-file "+b.file
	}
	token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff"))
	emptyFile := token == "" && b.file != ""
	unprintable := strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })
	if emptyFile || unprintable {
		return "", fmt.Errorf("%s must hold one token and nothing else", source)
	}
	return token, nil
}

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, err := b.read()
	if token == "" {
		return nil, err
	}
	return map[string]string{"authorization": "Bearer " + token}, nil
}

func (bearer) RequireTransportSecurity() bool { return true }

// announcement names a cluster at each call.
type announcement string

func (a announcement) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{protocol.ClusterHeader: string(a)}, nil
}

func (announcement) RequireTransportSecurity() bool { return false }
