// Package auth tells who is calling and what they may do. Its errors are gRPC statuses.
package auth

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Right is something that a caller may be allowed. None implies another.
type Right string

// Read and Silence can be granted for single namespaces.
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

// ErrNoCredential refuses a caller who presented nothing.
var ErrNoCredential = status.Error(codes.Unauthenticated, "no credential was sent")

// Credential is what a caller presented. A token takes precedence.
type Credential struct {
	Token string
	// Chain is the TLS client's certificates. The handshake proved that it holds
	// the first one's key, and nothing more.
	Chain []*x509.Certificate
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
	// may takes the empty namespace for all of them.
	may(ctx context.Context, right Right, namespace string) (bool, error)
	// homes lists namespaces in which the caller is likely to have rights.
	homes() []string
	// remedy says how to come by a right.
	remedy(Right) string
}

// Authenticator returns nil for a credential that it does not know.
type Authenticator func(context.Context, Credential) (Identity, error)

// Guard admits callers.
type Guard struct {
	// Open admits everyone to everything.
	Open           bool
	Authenticators []Authenticator
	// Namespaces lists those that the server has news of. Kubernetes cannot say
	// where a user has a right, only whether they have it in a given place.
	Namespaces func() []string
}

// Admit returns the caller's scope, if they have the right in some namespace.
func (g *Guard) Admit(ctx context.Context, c Credential, right Right) (*Scope, error) {
	id, err := g.authenticate(ctx, c)
	if err != nil {
		return nil, err
	}
	s := &Scope{ctx: ctx, id: id, right: right, known: map[string]bool{}}
	s.all = s.Allows("")
	if s.all || right.namespaced() && slices.ContainsFunc(slices.Concat(id.homes(), g.Namespaces()), s.Allows) {
		return s, nil
	}
	if s.err != nil {
		return nil, s.err
	}
	return nil, s.refusal("")
}

func (g *Guard) authenticate(ctx context.Context, c Credential) (Identity, error) {
	if g.Open {
		return grant{user: "anonymous", rights: Rights}, nil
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

// Scope is where the caller of one request has its right. It is not safe for concurrent use.
type Scope struct {
	ctx   context.Context
	id    Identity
	right Right
	all   bool
	known map[string]bool
	err   error
}

// Caller returns the caller's name.
func (s *Scope) Caller() string { return s.id.name() }

// All tells whether the right holds in every namespace, and for what has none.
func (s *Scope) All() bool { return s.all }

// Allows tells whether the right holds in a namespace. When that cannot be
// found out it says no, and Err says why.
func (s *Scope) Allows(namespace string) bool {
	allowed, ok := s.known[namespace]
	if s.all || ok || s.err != nil {
		return s.all || allowed
	}
	s.known[namespace], s.err = s.id.may(s.ctx, s.right, namespace)
	return s.known[namespace]
}

// Err returns the failure that made Allows refuse without knowing. An answer
// that was filtered meanwhile is incomplete, and must fail.
func (s *Scope) Err() error { return s.err }

// Require refuses a namespace that the caller asked for by name and may not use.
func (s *Scope) Require(namespace string) error {
	if namespace == "" || s.Allows(namespace) {
		return nil
	}
	if s.err != nil {
		return s.err
	}
	return s.refusal(fmt.Sprintf(" in namespace %q", namespace))
}

func (s *Scope) refusal(where string) error {
	return status.Errorf(codes.PermissionDenied, "%q lacks the right %q%s: %s", s.Caller(), s.right, where, s.id.remedy(s.right))
}

// grant is an identity whose rights come with its credential.
type grant struct {
	user   string
	rights []Right
	// namespaces is empty for all.
	namespaces []string
	advice     string
}

func (g grant) name() string        { return g.user }
func (g grant) homes() []string     { return g.namespaces }
func (g grant) remedy(Right) string { return g.advice }

func (g grant) may(_ context.Context, right Right, namespace string) (bool, error) {
	everywhere := len(g.namespaces) == 0
	inNamespace := namespace != "" && slices.Contains(g.namespaces, namespace)
	return slices.Contains(g.rights, right) && (everywhere || inNamespace), nil
}
