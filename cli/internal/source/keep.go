package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/churnctl/churnctl/cli/internal/atomicfile"
	"github.com/churnctl/churnctl/internal/files/bundle"
	"github.com/churnctl/churnctl/internal/version"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// The cache holds the newest captures, within both bounds.
const (
	keptFiles = 20
	keptBytes = 512 << 20
)

// keptName matches only what keep writes, so that a capture that the user renamed is never deleted.
var keptName = regexp.MustCompile(`^\d{8}T\d{6}\.\d{3}Z-[a-z0-9.-]*\.churn$`)

var notInName = regexp.MustCompile(`[^a-z0-9.-]`)

// keep writes a capture to the user's cache, where nobody else can read it.
func (e *Env) keep(label string, records []*churnv1.Record) (string, error) {
	cache, err := e.CacheDir()
	dir := filepath.Join(cache, "churnctl", "captures")
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("%w; `churnctl record --out FILE.churn` saves one where you choose", err)
	}
	name := fmt.Sprintf("%s-%.63s.churn", e.Now().UTC().Format("20060102T150405.000Z"), notInName.ReplaceAllString(label, ""))
	path := filepath.Join(dir, name)
	err = atomicfile.Write(path, 0o600, func(w io.Writer) error {
		b := bundle.NewWriter(w, bundle.Manifest{Tool: "churnctl " + version.String()})
		for _, r := range records {
			if err := b.Add(r); err != nil {
				return err
			}
		}
		return b.Close()
	})
	if err != nil {
		return "", err
	}
	if err := prune(dir, name, keptFiles, keptBytes); err != nil {
		e.Progress(fmt.Sprintf("Old captures were not deleted: %v", err))
	}
	return path, nil
}

// prune deletes the oldest captures, but never the one named spare.
func prune(dir, spare string, files int, bytes int64) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range slices.Backward(entries) {
		info, infoErr := entry.Info()
		if infoErr != nil || !keptName.MatchString(entry.Name()) {
			continue
		}
		files, bytes = files-1, bytes-info.Size()
		if (files < 0 || bytes < 0) && entry.Name() != spare {
			if removeErr := os.Remove(filepath.Join(dir, entry.Name())); !errors.Is(removeErr, fs.ErrNotExist) {
				err = errors.Join(err, removeErr)
			}
		}
	}
	return err
}
