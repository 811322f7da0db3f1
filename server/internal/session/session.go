// Package session keeps what browsers have signed in with, where every replica finds it.
//
// A cookie goes to every port of its host, so one that held the token would hand it to
// whatever else runs on localhost. It holds a random ID instead. The store has the token only
// encrypted with that ID, so neither the database nor a backup gives a credential away.
package session

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/storage"
)

const (
	// Life lasts for one shift on call.
	Life = 12 * time.Hour

	collection  = "sessions"
	maxSessions = 10000
)

// Sessions is safe for concurrent use.
type Sessions struct{ Store storage.Blobs }

// An ID is its expiry and a secret. A key starts with the same expiry, so keys sort by age.
func keyOf(id string) (key string, live bool) {
	expiry, _, _ := strings.Cut(id, "-")
	seconds, err := strconv.ParseInt(expiry, 10, 64)
	hash := sha256.Sum256([]byte("key " + id))
	return fmt.Sprint(seconds, "-", hex.EncodeToString(hash[:])), err == nil && time.Now().Unix() < seconds
}

func cipherOf(id string) cipher.AEAD {
	secret := sha256.Sum256([]byte("cipher " + id))
	// Both fail only for a key or a block of another size.
	block, _ := aes.NewCipher(secret[:])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// Begin returns the ID of a new session.
func (s Sessions) Begin(token string) (id string, err error) {
	id = fmt.Sprint(time.Now().Add(Life).Unix(), "-", rand.Text())
	key, _ := keyOf(id)
	return id, blob.Put(s.Store, collection, key, cipherOf(id).Seal(nil, nil, []byte(token), nil))
}

// Token returns what a session was begun with, or "" if it is unknown or over.
func (s Sessions) Token(id string) (string, error) {
	key, live := keyOf(id)
	if !live {
		return "", nil
	}
	sealed, err := blob.Get(s.Store, collection, key)
	if errors.Is(err, storage.ErrNotFound) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	token, err := cipherOf(id).Open(nil, nil, sealed, nil)
	if err != nil {
		return "", blob.Damaged(collection, key)
	}
	return string(token), nil
}

// End writes nothing for an unknown ID, which anyone may send.
func (s Sessions) End(id string) error {
	if token, err := s.Token(id); token == "" {
		return err
	}
	key, _ := keyOf(id)
	return s.Store.DeleteBlob(collection, key)
}

// Expire drops the sessions that are over, and the oldest of too many.
func (s Sessions) Expire() error {
	keys, err := s.Store.BlobKeys(collection)
	for i := 0; i < len(keys) && err == nil; i++ {
		if _, live := keyOf(keys[i]); live && len(keys)-i <= maxSessions {
			break
		}
		err = s.Store.DeleteBlob(collection, keys[i])
	}
	return err
}
