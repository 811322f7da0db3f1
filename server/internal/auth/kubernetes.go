package auth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	authnclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authzclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	certclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/rest"

	"github.com/churnctl/churnctl/internal/client/protocol"
)

const (
	// group holds resources that exist only in RBAC rules.
	group = "churnctl.io"
	// clustersResource has the others as its subresources, and clusters as its names.
	clustersResource = "clusters"
	// audience is that of the tokens that are made for this server.
	audience = "churnctl"
)

var rules = map[Right]authzv1.ResourceAttributes{
	Write:   {Group: group, Verb: "create", Resource: "records"},
	Read:    {Group: group, Verb: "get", Resource: "records"},
	Silence: {Group: group, Verb: "create", Resource: "silences"},
	Backup:  {Group: group, Verb: "get", Resource: "backups"},
	Metrics: {Group: group, Verb: "get", Resource: "metrics"},
}

type cluster struct {
	log *slog.Logger
	// denied are the users who have no right, whatever the authorizers say.
	denied []string
	// Each client has a rate limit of its own, so a flood of bad tokens delays no access review.
	tokens    authnclient.TokenReviewInterface
	access    authzclient.SubjectAccessReviewInterface
	requests  certclient.CertificateSigningRequestInterface
	users     *cache[*user]
	decisions *cache[bool]
}

// Kubernetes authenticates the cluster's own users, and leaves their rights to its authorizers.
// The denied users have none.
func Kubernetes(log *slog.Logger, config *rest.Config, denied ...string) (Authenticator, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = 100, 200
	authn, err := authnclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	authz, err := authzclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	certs, err := certclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	c := &cluster{
		log: log, denied: denied,
		tokens: authn.TokenReviews(), access: authz.SubjectAccessReviews(), requests: certs.CertificateSigningRequests(),
		users: newCache[*user](), decisions: newCache[bool](),
	}
	return c.authenticate, nil
}

func (c *cluster) authenticate(ctx context.Context, cred Credential) (Identity, error) {
	var key string
	var ask func(context.Context) (*user, error)
	switch {
	case cred.Token != "":
		key = fmt.Sprintf("token %x", sha256.Sum256([]byte(cred.Token)))
		ask = func(ctx context.Context) (*user, error) { return c.reviewToken(ctx, cred.Token) }
	case slices.Contains(cred.Chain[0].Subject.Organization, protocol.ProofSigner):
		key = fmt.Sprintf("proof %x", sha256.Sum256(cred.Chain[0].Raw))
		ask = func(ctx context.Context) (*user, error) { return c.reviewProof(ctx, cred.Chain[0]) }
	default:
		return nil, nil
	}
	u, err := c.users.get(ctx, key, ask)
	if u == nil {
		return nil, err
	}
	if slices.Contains(c.denied, u.name()) {
		return grant{user: u.name(), advice: "the server's --deny-users names this user, so use another account"}, nil
	}
	return u, nil
}

// reviewToken takes a token made for this server, or else one for the API
// server: Prometheus has no other.
func (c *cluster) reviewToken(ctx context.Context, token string) (*user, error) {
	for _, audiences := range [][]string{{audience}, nil} {
		review, err := c.tokens.Create(ctx, &authnv1.TokenReview{Spec: authnv1.TokenReviewSpec{Token: token, Audiences: audiences}}, metav1.CreateOptions{})
		if err != nil {
			return nil, c.failure("create tokenreviews", err)
		}
		if u := review.Status.User; review.Status.Authenticated {
			return newUser(c, u.Username, u.UID, u.Groups, u.Extra), nil
		}
	}
	return nil, nil
}

// reviewProof finds the signing request that a self-signed certificate names.
// The API server wrote its creator into it, and nobody can edit that. If it is
// for the key that the handshake proved, its creator is the caller.
func (c *cluster) reviewProof(ctx context.Context, cert *x509.Certificate) (*user, error) {
	name := cert.Subject.CommonName
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, nil
	}
	proof, err := c.requests.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, c.failure("get certificatesigningrequests", err)
	}
	spec := proof.Spec
	if spec.SignerName != protocol.ProofSigner || time.Since(proof.CreationTimestamp.Time) > protocol.ProofLifetime || !sameKey(spec.Request, cert) {
		return nil, nil
	}
	return newUser(c, spec.Username, spec.UID, spec.Groups, spec.Extra), nil
}

func sameKey(requestPEM []byte, cert *x509.Certificate) bool {
	block, _ := pem.Decode(requestPEM)
	if block == nil {
		return false
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	return err == nil && bytes.Equal(request.RawSubjectPublicKeyInfo, cert.RawSubjectPublicKeyInfo)
}

// failure keeps the details in the log, since the caller is not yet known.
func (c *cluster) failure(action string, err error) error {
	c.log.Error("cannot check a caller with the Kubernetes API", "action", action, "error", err)
	if apierrors.IsForbidden(err) {
		return status.Errorf(codes.Unavailable, "the server cannot check callers: grant its service account the right to %s", action)
	}
	return status.Error(codes.Unavailable, "the server cannot reach the Kubernetes API to check callers: try again, or see its log")
}

// user is a Kubernetes identity.
type user struct {
	cluster *cluster
	subject authzv1.SubjectAccessReviewSpec
}

func newUser[Values ~[]string](c *cluster, name, uid string, groups []string, extra map[string]Values) *user {
	subject := authzv1.SubjectAccessReviewSpec{User: name, UID: uid, Groups: groups, Extra: map[string]authzv1.ExtraValue{}}
	for key, values := range extra {
		subject.Extra[key] = authzv1.ExtraValue(values)
	}
	return &user{c, subject}
}

func (u *user) name() string { return u.subject.User }

func (u *user) hints() hints {
	account, ok := strings.CutPrefix(u.subject.User, "system:serviceaccount:")
	if !ok {
		return hints{}
	}
	namespace, _, _ := strings.Cut(account, ":")
	return hints{namespaces: []string{namespace}}
}

func (u *user) remedy(right Right, p place) string {
	rule := rules[right]
	plain := fmt.Sprintf("{apiGroups: [%s], resources: [%s], verbs: [%s]}", group, rule.Resource, rule.Verb)
	named := fmt.Sprintf("{apiGroups: [%s], resources: [%s/%s], resourceNames: [%q], verbs: [%s]}",
		group, clustersResource, rule.Resource, p.cluster, rule.Verb)
	switch {
	case p.own && right.namespaced():
		return "ask for the RBAC rule " + plain + " in an operator's namespace or cluster-wide"
	case p.own:
		return "ask for the RBAC rule " + plain + " in a ClusterRoleBinding"
	case right.namespaced():
		return "ask for the RBAC rule " + named + " cluster-wide, or in an operator's namespace together with " + plain
	}
	return "ask for the RBAC rule " + named + " in a ClusterRoleBinding"
}

// may reads a plain rule as one for the server's own cluster. A rule without resourceNames
// matches every name, so the other clusters need a resource of their own.
func (u *user) may(ctx context.Context, right Right, p place) (bool, error) {
	if !right.perCluster() {
		return u.mayUnscoped(ctx, right)
	}
	plain := rules[right]
	plain.Namespace = p.namespace
	// Asking for the plain rule first spares a review for each cluster in every namespace that is not the user's.
	if p.own || p.namespace != "" {
		allowed, err := u.allowed(ctx, plain)
		if settled := allowed && p.own || !allowed && p.namespace != ""; settled || err != nil {
			return allowed, err
		}
	}
	if p.cluster == "" && !p.everyCluster {
		return false, nil
	}
	named := plain
	named.Resource, named.Subresource, named.Name = clustersResource, plain.Resource, p.cluster
	return u.allowed(ctx, named)
}

func (u *user) mayUnscoped(ctx context.Context, right Right) (bool, error) {
	if allowed, err := u.allowed(ctx, rules[right]); allowed || err != nil || right != Metrics {
		return allowed, err
	}
	// A cluster's Prometheus has the rule that opens all guarded metrics.
	spec := u.subject
	spec.NonResourceAttributes = &authzv1.NonResourceAttributes{Verb: "get", Path: "/metrics"}
	return u.cluster.review(ctx, spec)
}

func (u *user) allowed(ctx context.Context, rule authzv1.ResourceAttributes) (bool, error) {
	spec := u.subject
	spec.ResourceAttributes = &rule
	return u.cluster.review(ctx, spec)
}

func (c *cluster) review(ctx context.Context, spec authzv1.SubjectAccessReviewSpec) (bool, error) {
	key, err := json.Marshal(spec)
	if err != nil {
		return false, err
	}
	return c.decisions.get(ctx, fmt.Sprintf("%x", sha256.Sum256(key)), func(ctx context.Context) (bool, error) {
		review, err := c.access.Create(ctx, &authzv1.SubjectAccessReview{Spec: spec}, metav1.CreateOptions{})
		if err != nil {
			return false, c.failure("create subjectaccessreviews", err)
		}
		// An authorizer that is down has not said no. The API server fails such a request too.
		if s := review.Status; !s.Allowed && !s.Denied && s.EvaluationError != "" {
			return false, c.failure("create subjectaccessreviews", errors.New(s.EvaluationError))
		}
		return review.Status.Allowed, nil
	})
}
