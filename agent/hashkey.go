package agent

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"

	"github.com/churnctl/churnctl/internal/extract/redact"
	"github.com/churnctl/churnctl/internal/kube"
)

const (
	// minHashKey is 128 bits. A key that can be guessed lets its hashes confirm a guessed credential.
	minHashKey = 16
	// hashKeyName is the key's name in its Secret.
	hashKeyName = "key"
)

// fileRedactor hashes with the key of --hash-key-file, or else with a random one.
func (d *daemon) fileRedactor() (*redact.Redactor, error) {
	if d.hashKeyFile == "" {
		return redact.Random(), nil
	}
	key, err := os.ReadFile(d.hashKeyFile)
	if err != nil {
		return nil, fmt.Errorf("read --hash-key-file: %w", err)
	}
	return keyedRedactor(key, "--hash-key-file "+d.hashKeyFile)
}

// watchRedactor hashes with the key of --hash-key-secret, which the first agent to watch generates.
// The server never has that key, so what it stores cannot be used to guess a value.
func (d *daemon) watchRedactor(ctx context.Context) (*redact.Redactor, error) {
	if d.hashKeyFile != "" || !d.hashKeySecret.Given() {
		return d.redactor, nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	hasKey := func(data kube.SecretData) bool { return len(data[hashKeyName]) > 0 }
	generate := func() (kube.SecretData, error) { return kube.SecretData{hashKeyName: []byte(rand.Text())}, nil }
	data, err := kube.FillSecret(ctx, d.typed.CoreV1(), d.hashKeySecret, hasKey, generate)
	if err != nil {
		return nil, err
	}
	return keyedRedactor(data[hashKeyName], fmt.Sprintf("%q in the Secret %s", hashKeyName, d.hashKeySecret))
}

func keyedRedactor(key []byte, source string) (*redact.Redactor, error) {
	if key = bytes.TrimSpace(key); len(key) < minHashKey {
		return nil, fmt.Errorf("%s is too short to keep secrets: give at least %d random bytes", source, minHashKey)
	}
	return redact.New(key), nil
}
