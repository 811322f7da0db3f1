// Package redact replaces credentials with keyed hashes where they are first
// seen, so that equality survives and the value does not.
package redact

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Prefix starts every replacement; 16 hexadecimal digits follow.
const Prefix = "redacted-"

const tokenLen = len(Prefix) + 16

// Redactor hashes with one key. It is safe for concurrent use.
type Redactor struct {
	key   []byte
	seed  uint64
	block cipher.Block
}

// New returns a redactor whose hashes depend only on key, which must stay private.
func New(key []byte) *Redactor {
	block, err := aes.NewCipher(mac(key, "block")[:16])
	if err != nil {
		panic(err) // 16 bytes are always a valid key.
	}
	return &Redactor{key: mac(key, "token"), seed: binary.LittleEndian.Uint64(mac(key, "seed")), block: block}
}

// Random returns a redactor with a fresh key.
func Random() *Redactor { return New([]byte(rand.Text())) }

// Sum64 returns a fast keyed hash of data.
func (r *Redactor) Sum64(data []byte) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(r.seed)
	_, _ = d.Write(data)
	// xxHash can be run backwards: one known value would give its seed away.
	var b [aes.BlockSize]byte
	binary.LittleEndian.PutUint64(b[:], d.Sum64())
	r.block.Encrypt(b[:], b[:])
	return binary.LittleEndian.Uint64(b[:])
}

// hide returns the replacement for a secret.
func (r *Redactor) hide(secret string) string {
	if secret == "" || IsToken(secret) {
		return secret
	}
	return Prefix + hex.EncodeToString(mac(r.key, secret)[:8])
}

// IsToken reports whether s is a replacement.
func IsToken(s string) bool { return len(s) == tokenLen && startsWithToken(s) }

func startsWithToken(s string) bool {
	return len(s) >= tokenLen && strings.HasPrefix(s, Prefix) && strings.Trim(s[len(Prefix):tokenLen], "0123456789abcdef") == ""
}

func mac(key []byte, s string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(s))
	return h.Sum(nil)
}
