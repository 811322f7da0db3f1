package codec

import (
	"fmt"
	"strings"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

// CheckBlobKey refuses what cannot name a blob.
func CheckBlobKey(collection, key string) error {
	if name := collection + key; len(name)+2 > maxNameBytes || strings.Contains(name, "\x00") {
		return fmt.Errorf("%w: a blob's collection and key must have under %d bytes, none of them zero", storage.ErrInvalid, maxNameBytes)
	}
	return nil
}

// EncodeBlob compresses a value.
func EncodeBlob(value []byte) ([]byte, error) {
	if len(value) > maxValueBytes {
		return nil, fmt.Errorf("%w: a blob has %d bytes, and the limit is %d", storage.ErrInvalid, len(value), maxValueBytes)
	}
	var data wire.Buffer
	data.Len(len(value))
	return wire.Compress(data, value), nil
}

// DecodeBlob returns the value, which is never nil.
func DecodeBlob(data []byte) ([]byte, error) {
	r := wire.NewReader(data)
	size := r.Uint()
	value, err := wire.Decompress([]byte{}, r.Rest())
	if err == nil && uint64(len(value)) != size {
		err = wire.ErrMalformed
	}
	return value, err
}
