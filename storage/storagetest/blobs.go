package storagetest

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/churnctl/churnctl/storage"
)

func testBlobs(t *testing.T, f *fixture) {
	want := map[string][]byte{"": {}, "a": bytes.Repeat([]byte("large"), 100_000), "a%": []byte("x"), "a\xff": []byte("y"), "B": []byte("z")}
	for key, value := range want {
		must(t, f.PutBlob("c", key, value))
	}
	must(t, errors.Join(f.PutBlob("cc", "other", nil), f.PutBlob("c", "gone", nil), f.DeleteBlob("c", "gone"), f.DeleteBlob("c", "never")))
	if err := f.PutBlob("c", "a\x00", nil); !errors.Is(err, storage.ErrInvalid) {
		t.Errorf("got %v for a key with a zero", err)
	}
	f.reopen()
	if keys, err := f.BlobKeys("c"); err != nil || !slices.Equal(keys, slices.Sorted(maps.Keys(want))) {
		t.Errorf("got the keys %q, %v", keys, err)
	}
	for _, prefix := range []string{"", "a", "a%", "b"} {
		selected := maps.Clone(want)
		maps.DeleteFunc(selected, func(key string, _ []byte) bool { return !strings.HasPrefix(key, prefix) })
		if got, err := f.BlobsWithPrefix("c", prefix); err != nil || !maps.EqualFunc(got, selected, bytes.Equal) {
			t.Errorf("%q: got %d values, want %d: %v", prefix, len(got), len(selected), err)
		}
	}
	for _, value := range [][]byte{[]byte("shorter"), nil} {
		must(t, f.PutBlob("c", "a", value))
		if got, err := f.Blob("c", "a"); err != nil || !bytes.Equal(got, value) {
			t.Errorf("got %d bytes, want %d: %v", len(got), len(value), err)
		}
	}
	if _, err := f.Blob("c", "gone"); !errors.Is(err, storage.ErrNotFound) {
		t.Errorf("got %v for a deleted blob", err)
	}
}
