// Package client connects to a churn-server. Every call on its connections
// fails with an error that names the cause and the next step, and that keeps
// its gRPC status code.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/churnctl/churnctl/internal/client/protocol"
	"github.com/churnctl/churnctl/internal/version"
)

// Options say where a server is and how to authenticate to it.
type Options struct {
	// Address is HOST or HOST:PORT.
	Address string
	// Insecure turns off TLS and tokens.
	Insecure bool
	// CAFile holds the certificates to trust. Empty means the system's.
	CAFile string
	// ServerName is the name that the server's certificate must have, if not Address's host.
	ServerName string
	// TokenFile holds a bearer token. Empty means the variable CHURNCTL_TOKEN.
	// Like the other files it is read again as needed, so it may be rotated.
	TokenFile string
	// CertFile and KeyFile hold a client certificate.
	CertFile, KeyFile string
	// Cluster is the one that the calls are about, if there is one.
	Cluster string
	// Dialer replaces TCP.
	Dialer func(ctx context.Context, address string) (net.Conn, error)
	// ConnectTimeout bounds the first attempts to connect. Zero means 20 s, for a caller that makes only one.
	ConnectTimeout time.Duration

	// discovered replaces the files and the token for a server that Discover found.
	discovered *tls.Config
}

// AddFlags registers the options. The names stay clear of kubectl's.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Address, "server", o.Address, "churn-server's `address`, as HOST:PORT")
	flags.BoolVar(&o.Insecure, "insecure", o.Insecure, "talk to churn-server without TLS or a token")
	flags.StringVar(&o.CAFile, "server-ca-file", o.CAFile, "`file` with the certificate that vouches for churn-server (default: the system's)")
	flags.StringVar(&o.ServerName, "server-name", o.ServerName, "`name` to expect in churn-server's certificate (default: the address's host)")
	flags.StringVar(&o.TokenFile, "server-token-file", o.TokenFile, "`file` with a token for churn-server (default: $"+tokenVariable+")")
	flags.StringVar(&o.CertFile, "server-cert-file", o.CertFile, "`file` with a client certificate for churn-server")
	flags.StringVar(&o.KeyFile, "server-key-file", o.KeyFile, "`file` with the key of --server-cert-file")
}

// Dial checks the options and returns a connection, which connects on first use.
func Dial(o Options) (*grpc.ClientConn, error) {
	address, err := o.hostPort()
	if err != nil {
		return nil, err
	}
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = 200*time.Millisecond, 10*time.Second
	explain := explainer{address: address, insecure: o.Insecure}
	options := []grpc.DialOption{
		grpc.WithUserAgent("churnctl/" + version.String()),
		// A merged profile can be larger than anything that was sent.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: protocol.PingPeriod, Timeout: protocol.PingPeriod}),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: cmp.Or(o.ConnectTimeout, 20*time.Second)}),
		grpc.WithUnaryInterceptor(explain.unary),
		grpc.WithStreamInterceptor(explain.stream),
	}
	if o.Cluster != "" {
		options = append(options, grpc.WithPerRPCCredentials(announcement(o.Cluster)))
	}
	if o.Dialer != nil {
		options = append(options, grpc.WithContextDialer(o.Dialer))
	}
	if o.Insecure {
		options = append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))
	} else {
		secure, err := o.credentials()
		if err != nil {
			return nil, err
		}
		options = append(options, secure...)
	}
	// The dialer resolves the name at each attempt, so a moved server is found again.
	return grpc.NewClient("passthrough:///"+address, options...)
}

func (o Options) hostPort() (string, error) {
	address := o.Address
	switch {
	case address == "" && o.Dialer != nil:
		return "localhost", nil
	case address == "":
		return "", errors.New("no churn-server was named: pass --server HOST:PORT")
	case strings.Contains(address, "/"):
		return "", fmt.Errorf("--server %q is not HOST:PORT: it names a churn-server, without a scheme or a path (the Kubernetes API server's flag is --kube-server)", address)
	}
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return net.JoinHostPort(strings.Trim(address, "[]"), protocol.DefaultPort), nil
	}
	if _, err := net.LookupPort("tcp", port); err != nil || port == "" {
		return "", fmt.Errorf("--server %q has no valid port: pass HOST:PORT", address)
	}
	return address, nil
}
