package bolt

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/internal/version"
)

// formatVersion rises with every change that an older release would misread.
const formatVersion = 2

// The top-level buckets. Each partition has one more.
const (
	metaBucket       = "meta"
	partitionsBucket = "partitions"
	sendersBucket    = "senders"
	blobsBucket      = "blobs"
	marksBucket      = "marks"
	derivedBucket    = "derived"
)

// The keys of the meta bucket.
const (
	formatKey  = "format"
	lastIDKey  = "last-partition"
	evictedKey = "evicted-until"
)

// The first bytes of a partition's keys.
const (
	streamPrefix  = 'a'
	importPrefix  = 'i'
	symbolsPrefix = 'p'
	blockPrefix   = 'r'
	rollUpPrefix  = 's'
)

var (
	fixedBuckets = []string{metaBucket, partitionsBucket, sendersBucket, blobsBucket}
	// derivedBuckets are those that format 2 added.
	derivedBuckets = []string{marksBucket, derivedBucket}
)

// bytesKeys holds, for a bucket, the key in meta of the length of all its keys and values.
var bytesKeys = map[string]string{blobsBucket: "blob-bytes", marksBucket: "mark-bytes", derivedBucket: "derived-bytes"}

// countBytes adds what a bucket has grown by to its stated length.
func countBytes(tx *bbolt.Tx, name string, b *bucket) error {
	_, err := addBytes(tx, name, b.grown)
	return err
}

func addBytes(tx *bbolt.Tx, name string, grown int64) (total int64, err error) {
	meta, key := openBucket(tx, metaBucket), []byte(bytesKeys[name])
	if _, err := meta.getInts(key, &total); err != nil || grown == 0 {
		return total, err
	}
	return total + grown, meta.putInts(key, total+grown)
}

func initialize(tx *bbolt.Tx) error {
	if err := createBuckets(tx, slices.Concat(fixedBuckets, derivedBuckets)); err != nil {
		return err
	}
	return stampFormat(tx)
}

func createBuckets(tx *bbolt.Tx, names []string) error {
	for _, name := range names {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	return nil
}

func stampFormat(tx *bbolt.Tx) error {
	// This is the one value without a checksum: every release must be able to read it.
	return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), fmt.Appendf(nil, "%d %s", formatVersion, version.String()))
}

// isFirstFormat reports whether a stamp is that of format 1, which Open migrates.
func isFirstFormat(stamp string) bool { return strings.HasPrefix(stamp, "1 ") }

func checkFormat(path, stamp string) error {
	number, release, _ := strings.Cut(stamp, " ")
	switch n, err := strconv.Atoi(number); {
	case err != nil || n < 1:
		return damaged(path, fmt.Errorf("its format is marked %q, so it may belong to another program", stamp))
	case n > formatVersion:
		return fmt.Errorf("%w: %s has format %d, from release %q, and this release reads format %d; upgrade, or use another folder",
			errNewerFormat, path, n, release, formatVersion)
	}
	return nil
}
