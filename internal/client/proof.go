package client

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	certv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/churnctl/churnctl/internal/client/protocol"
	"github.com/churnctl/churnctl/internal/kube"
)

// prove returns a client certificate that tells a churn-server who the kubeconfig's user is.
//
// It files a signing request for a new key. Nobody signs it, but the API server
// writes the creator's name and groups into it, however they logged in. The
// certificate is self-signed and names that request, which the server reads.
// The key never leaves this machine, so a false server gains nothing.
func prove(ctx context.Context, cluster kube.Client, host string) (tls.Certificate, error) {
	key := proofKey(keyFile(ctx, cluster, host))
	name := fmt.Sprintf("churnctl-%.10x", sha256.Sum256(key.Public().(ed25519.PublicKey)))
	subject := pkix.Name{CommonName: name, Organization: []string{protocol.ProofSigner}}
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: subject}, key)
	if err != nil {
		return tls.Certificate{}, err
	}
	_, err = cluster.CertificatesV1().CertificateSigningRequests().Create(ctx, &certv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      map[string]string{"app.kubernetes.io/name": "churnctl"},
			Annotations: map[string]string{"kubernetes.io/description": "Tells churn-server who is calling. It needs no approval, and may be deleted."},
		},
		Spec: certv1.CertificateSigningRequestSpec{
			SignerName: protocol.ProofSigner,
			Usages:     []certv1.KeyUsage{certv1.UsageDigitalSignature},
			Request:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}),
		},
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return tls.Certificate{}, askFor(err, "create certificatesigningrequests")
	}
	template := &x509.Certificate{Subject: subject, NotBefore: time.Now(), NotAfter: time.Now().Add(protocol.ProofLifetime)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{cert}, PrivateKey: key}, err
}

// keyFile returns where this user's key for this cluster is cached, or "".
// Without a cache each command would leave a request in the cluster for a day.
func keyFile(ctx context.Context, cluster kube.Client, host string) string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	self, err := cluster.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authnv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return ""
	}
	user := self.Status.UserInfo
	identity := fmt.Appendf(nil, "%q %q %q %q", host, user.Username, user.UID, user.Groups)
	return filepath.Join(dir, "churnctl", "identity", fmt.Sprintf("%.16x", sha256.Sum256(identity)))
}

// proofKey reuses a key for half its life, which leaves the other half to the command.
func proofKey(file string) ed25519.PrivateKey {
	if info, err := os.Stat(file); err == nil && time.Since(info.ModTime()).Abs() < protocol.ProofLifetime/2 {
		if seed, err := os.ReadFile(file); err == nil && len(seed) == ed25519.SeedSize {
			return ed25519.NewKeyFromSeed(seed)
		}
	}
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	if file != "" && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = os.WriteFile(file, seed, 0o600) // the cache is only a courtesy
	}
	return ed25519.NewKeyFromSeed(seed)
}
