// Package auth tells who is calling and what they may do. Its errors are gRPC statuses.
package auth

import (
	"context"
	"crypto/x509"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Right is something that a caller may be allowed. None implies another.
type Right string

// Write, Read and Silence can be granted for single clusters, and the last two for single namespaces.
const (
	Write   Right = "write"
	Read    Right = "read"
	Silence Right = "silence"
	Backup  Right = "backup"
	Metrics Right = "metrics"
)

// Rights lists them all.
var Rights = []Right{Write, Read, Silence, Backup, Metrics}

func (r Right) namespaced() bool { return r == Read || r == Silence }
func (r Right) perCluster() bool { return r == Write || r.namespaced() }

// ErrNoCredential refuses a caller who presented nothing.
var ErrNoCredential = status.Error(codes.Unauthenticated, "no credential was sent")

// Credential is what a caller presented. A token takes precedence.
type Credential struct {
	Token string
	// Chain is the TLS client's certificates. The handshake proved that it holds
	// the first one's key, and nothing more.
	Chain []*x509.Certificate
	// Cluster is the one that the caller says it has come for. It only tells where to look for a right.
	Cluster string
}

// Bearer returns the token in an Authorization header.
func Bearer(header string) string {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// Identity is an authenticated caller.
type Identity interface {
	name() string
	may(context.Context, Right, place) (bool, error)
	hints() hints
	// remedy says how to come by a right.
	remedy(Right, place) string
}

// hints are where a caller is likely to have rights. If they are complete, it has none elsewhere.
type hints struct {
	clusters, namespaces []string
	complete             bool
}

// OwnCluster is the server's own cluster, in which a credential holds that names no cluster.
type OwnCluster interface {
	Name() (name string, settled bool, err error)
	// Claim proposes a name, and returns the one that holds.
	Claim(name string) (string, error)
}

// Authenticator returns nil for a credential that it does not know.
type Authenticator func(context.Context, Credential) (Identity, error)

// Guard admits callers.
type Guard struct {
	// Open admits everyone to everything.
	Open           bool
	Authenticators []Authenticator
	Own            OwnCluster
	// Directory lists the namespaces that the server has news of, by cluster. Kubernetes
	// cannot say where a user has a right, only whether they have it in a given place.
	Directory func() (map[string][]string, error)
}

// Admit returns the caller's scope, if they have the right somewhere.
func (g *Guard) Admit(ctx context.Context, c Credential, right Right) (*Scope, error) {
	id, err := g.authenticate(ctx, c)
	if err != nil {
		return nil, err
	}
	s := &Scope{ctx: ctx, guard: g, id: id, right: right, known: map[place]bool{}, seen: map[string]bool{}}
	if !right.perCluster() || id.hints().complete {
		if s.All() {
			return s, nil
		}
		if !right.perCluster() {
			return nil, s.refusal("", "")
		}
	}
	if s.own, s.settled, s.err = g.Own.Name(); !s.anywhere(c.Cluster) {
		return nil, s.refusal(c.Cluster, "")
	}
	return s, nil
}

func (g *Guard) authenticate(ctx context.Context, c Credential) (Identity, error) {
	if g.Open {
		return grant{user: "anonymous", rights: Rights, areas: defaultAreas(Rights)}, nil
	}
	if c.Token == "" && len(c.Chain) == 0 {
		return nil, ErrNoCredential
	}
	for _, authenticate := range g.Authenticators {
		if id, err := authenticate(ctx, c); id != nil || err != nil {
			return id, err
		}
	}
	if c.Token != "" {
		return nil, status.Error(codes.Unauthenticated, "the token is unknown or has expired")
	}
	return nil, status.Error(codes.Unauthenticated, "the client certificate is not trusted or has expired")
}
