// Package protocol holds what the server and its clients must agree on beyond the messages in proto/.
package protocol

import "time"

const (
	// DefaultPort serves gRPC and the web pages.
	DefaultPort = "7443"
	// ChunkBytes is the usual size of a message, well under gRPC's default cap of 4 MiB.
	ChunkBytes = 1 << 20
	// MaxMessageBytes is the largest message that a server takes by default.
	MaxMessageBytes = 32 << 20
	// PingPeriod is how often a client checks a silent connection.
	PingPeriod = 30 * time.Second
	// ClusterHeader names the cluster that a caller has come for, so that the server
	// can find a right in a cluster that it has not heard of yet.
	ClusterHeader = "churnctl-cluster-bin"
	// SamplerSource is the source of a scrape that stood in for pprof.
	SamplerSource = "the node's sampler"
	// UIHeader marks the requests that `churnctl ui` relays. It changes what a page offers, and grants nothing.
	UIHeader = "Churnctl-Ui"

	// ProofSigner marks a CertificateSigningRequest that is never signed: it
	// exists so that the API server writes its creator's name beside a public key.
	ProofSigner = "churnctl.io/identity"
	// ProofLifetime is how long a server honours such a request.
	ProofLifetime = time.Hour
)
