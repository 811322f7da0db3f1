// Package storage says what the server needs of a store. Package bolt keeps
// everything in one file, and package fleet in a bucket and PostgreSQL, which
// many servers share. Package storagetest holds both to what is promised here.
package storage

import (
	"cmp"
	"context"
	"io"
	"time"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Store is an open store. It is safe for concurrent use.
type Store interface {
	Records
	Derivations
	Blobs
	Leases
	// Backup writes a consistent copy, as a database of package bolt, while ingest goes on.
	Backup(io.Writer) error
	Close() error
}

// Records keeps what agents collect. A record comes back as it went in, fields
// of later releases included. A profile comes back with the same samples,
// stacks, lines, addresses and labels, though not as the same bytes.
type Records interface {
	// Append stores batches in order, each durably and whole, unless its sequence
	// number is at or below the last that its sender has stored. After an error,
	// the first ones may be stored. It does not keep or change the requests.
	// The same commit sets the marks of [MarksOf].
	Append(...*churnv1.IngestRequest) error

	// Query passes to emit, in no promised order, the records whose time or
	// duration overlaps the request's period, both ends included. With them come
	//
	//   - the latest version of each object and each target's latest status from
	//     shortly before the period,
	//   - the records without a time that arrived in the period, or whose import
	//     has other records in it,
	//   - a gap, if the size limit has taken records of the period.
	//
	// The signals that the request leaves out are not read. One sender's changes of one hour come in the order sent.
	// A change that two agents reported comes once. Records that are appended
	// meanwhile may or may not be among them. A slow emit holds up nobody.
	Query(ctx context.Context, req *churnv1.QueryRequest, emit func(*churnv1.Record) error) error

	// Changes is Query for one cluster's dated changes from since up to until, and leaves them encoded.
	// An empty cluster is the one without a name.
	Changes(ctx context.Context, cluster string, since, until int64, emit func(Change) error) error

	// Clusters lists, in order, the names of those that have records. One may be empty.
	Clusters() ([]string, error)

	// Stats reports the store's size and period. It is cheap.
	Stats() (Stats, error)
}

// unnamed selects the cluster without a name. It is no record's, since it is not UTF-8.
const unnamed = "\xff"

// Only returns what a query's cluster must be to select just this one, whose name may be empty.
func Only(cluster string) string { return cmp.Or(cluster, unnamed) }

// ClusterOf returns the one cluster that a query selects, or false if it selects all.
func ClusterOf(req *churnv1.QueryRequest) (cluster string, only bool) {
	if req.GetCluster() == unnamed {
		return "", true
	}
	return req.GetCluster(), req.GetCluster() != ""
}

// Stats describes a store.
type Stats struct {
	// FileBytes is what the store takes up, and UsedBytes the part of it that holds data.
	FileBytes, UsedBytes int64
	// Oldest and Newest bound the records' times. They are zero in an empty store.
	Oldest, Newest time.Time
}

// Blobs keeps the server's own state, which retention leaves alone. A write is durable when it returns.
type Blobs interface {
	PutBlob(collection, key string, value []byte) error
	// UpdateBlob replaces a value with what change makes of it, and no other write
	// comes between. Nil stands for no value, both ways. An error from change is
	// returned, and nothing is written. change may run more than once, and must
	// not use the store.
	UpdateBlob(collection, key string, change func(old []byte) ([]byte, error)) error
	// DeleteBlob removes a value, if it is there.
	DeleteBlob(collection, key string) error
	// Blob returns a value, or ErrNotFound.
	Blob(collection, key string) ([]byte, error)
	// BlobKeys returns a collection's keys in order.
	BlobKeys(collection string) ([]string, error)
	// BlobsWithPrefix returns, by key, those of a collection's values whose keys start with prefix.
	BlobsWithPrefix(collection, prefix string) (map[string][]byte, error)
}

// Leases gives a job to one server at a time. The store's clock times them.
type Leases interface {
	// Acquire takes a lease that is free or has run out, or renews the holder's
	// own, for term from now. It returns ErrNotHolder if another holder has it.
	Acquire(name, holder string, term time.Duration) (Lease, error)
	// Release frees a lease, unless it has passed on.
	Release(Lease) error
	// Fenced returns the blobs as a lease's holder sees them: once the lease has
	// been released or has passed on, each write fails with ErrNotHolder.
	Fenced(Lease) Blobs
}

// Lease is one holder's tenure.
type Lease struct {
	Name string
	// Token stays the same through renewals, and rises when the lease passes on.
	Token int64
}
