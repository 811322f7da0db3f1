package session

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/churnctl/churnctl/storage/bolt"
)

func TestASessionLastsAShiftAndStoresNoSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		check := func(err error) {
			if t.Helper(); err != nil {
				t.Fatal(err)
			}
		}
		db, err := bolt.Open(t.TempDir(), bolt.Options{})
		check(err)
		defer db.Close()
		s := Sessions{db}
		want := func(id, token string) {
			t.Helper()
			if got, err := s.Token(id); got != token || err != nil {
				t.Errorf("%q has the token %q, %v", id, got, err)
			}
		}
		old, err := s.Begin("old-secret")
		check(err)
		time.Sleep(Life / 2)
		id, err := s.Begin("new-secret")
		check(err)
		want(old, "old-secret")
		stored, err := db.BlobsWithPrefix(collection, "")
		check(err)
		_, secret, _ := strings.Cut(id, "-")
		if text := fmt.Sprintf("%s", stored); strings.Contains(text, "-secret") || strings.Contains(text, secret) {
			t.Errorf("the store holds %q", text)
		}

		time.Sleep(Life / 2)
		for _, bad := range []string{old, "9" + old, "", "-", "\x00"} {
			want(bad, "")
		}
		check(s.Expire())
		want(id, "new-secret")
		check(s.End(id))
		if keys, err := db.BlobKeys(collection); len(keys) > 0 || err != nil {
			t.Errorf("left are %v, %v", keys, err)
		}
	})
}
