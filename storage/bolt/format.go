package bolt

import (
	"fmt"
	"strconv"
	"strings"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/internal/version"
)

// formatVersion rises with every change that an older release would misread.
const formatVersion = 1

// The top-level buckets. Each partition has one more.
const (
	metaBucket       = "meta"
	partitionsBucket = "partitions"
	sendersBucket    = "senders"
	blobsBucket      = "blobs"
)

// The keys of the meta bucket.
const (
	formatKey    = "format"
	lastIDKey    = "last-partition"
	blobBytesKey = "blob-bytes"
	evictedKey   = "evicted-until"
)

// The first bytes of a partition's keys.
const (
	streamPrefix  = 'a'
	importPrefix  = 'i'
	symbolsPrefix = 'p'
	blockPrefix   = 'r'
)

var fixedBuckets = []string{metaBucket, partitionsBucket, sendersBucket, blobsBucket}

func initialize(tx *bbolt.Tx) error {
	for _, name := range fixedBuckets {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	// This is the one value without a checksum: every release must be able to read it.
	return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), fmt.Appendf(nil, "%d %s", formatVersion, version.String()))
}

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
