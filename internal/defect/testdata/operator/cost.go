package operator

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"os"
	"regexp"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var (
	listAll = metav1.ListOptions{}
	bundle  = os.Getenv("BUNDLE")
)

func digest(text string) [32]byte {
	return sha256.Sum256([]byte(text)) // at: same-input own-input constant-input live-input
}

func (r *reconciler) digests(plan string, hosts []string) (sums [][32]byte) {
	for _, host := range hosts {
		sums = append(sums, digest(plan)) // first: same-input; defect: same-input
		sums = append(sums, digest(host)) // first: own-input
	}
	var config corev1.ConfigMap
	r.Get(ctx, key, &config)
	sums = append(sums, digest(bundle))               // first: constant-input; defect: constant-input
	return append(sums, digest(config.Data["input"])) // first: live-input
}

func (r *reconciler) setsUp(config *rest.Config, name string) bool {
	r.Client, _ = client.New(config, client.Options{})  // at: new-client; defect: new-client
	return regexp.MustCompile("^a+$").MatchString(name) // at: pattern; defect: pattern
}

func mapper(log logr.Logger) func(string) {
	return func(name string) {
		log = log.WithValues("name", name) // at: logger; defect: logger
		log.Info("Mapped")
	}
}

func (r *reconciler) remembers(log logr.Logger, name string) {
	func() {
		log = log.WithValues("name", name) // at: own-logger
	}() // first: own-logger
	r.history = append(r.history, name) // at: history; defect: history
	r.pending = append(r.pending, name) // at: drained
}

func (r *reconciler) drains() { r.pending = nil }

func (r *reconciler) lists() {
	r.typed.List(ctx, listAll) // at: uncached; defect: uncached
}

func newKey() *rsa.PrivateKey {
	private, _ := rsa.GenerateKey(rand.Reader, 4096) // at: new-key
	return private
}

func (r *reconciler) issues(keys map[string]*rsa.PrivateKey, host string) {
	keys[host] = newKey() // first: new-key; defect: new-key
}
