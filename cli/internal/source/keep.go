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
	"time"

	"github.com/churnctl/churnctl/cli/internal/atomicfile"
	"github.com/churnctl/churnctl/internal/files/bundle"
	"github.com/churnctl/churnctl/internal/version"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// A capture stays in the cache for keptDays, whatever comes after it. Older ones
// stay while they are among the newest files and bytes.
const (
	keptDays  = 7
	keptFiles = 20
	keptBytes = 512 << 20
	// fullBytes is the size at which the cache takes no more, since it may delete nothing.
	fullBytes = 4 << 30

	keptTimeLayout = "20060102T150405.000Z"
)

// KeptNote says how long the file that [Source.Kept] names will last.
var KeptNote = fmt.Sprintf("cached for %d days; copy it to keep it longer", keptDays)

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
	if err == nil {
		err = e.makeRoom(dir)
	}
	if err != nil {
		return "", fmt.Errorf("%w; `churnctl record --out FILE.churn` saves one where you choose", err)
	}
	name := fmt.Sprintf("%s-%.63s.churn", e.Now().UTC().Format(keptTimeLayout), notInName.ReplaceAllString(label, ""))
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
	return path, nil
}

func (e *Env) makeRoom(dir string) error {
	left, err := prune(dir, e.Now().AddDate(0, 0, -keptDays), keptFiles-1, keptBytes)
	if err != nil {
		e.Progress(fmt.Sprintf("Old captures were not deleted: %v", err))
	}
	if left >= fullBytes {
		return fmt.Errorf("the last %d days' captures fill %d GiB in %s: delete some", keptDays, fullBytes>>30, dir)
	}
	return nil
}

// prune deletes the captures from before a time that are beyond the newest files
// and bytes. It returns the size of the others.
func prune(dir string, before time.Time, files int, bytes int64) (left int64, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range slices.Backward(entries) {
		info, infoErr := entry.Info()
		if infoErr != nil || !keptName.MatchString(entry.Name()) {
			continue
		}
		files, bytes = files-1, bytes-info.Size()
		expired := entry.Name() < before.UTC().Format(keptTimeLayout)
		if crowded := files < 0 || bytes < 0; !crowded || !expired {
			left += info.Size()
		} else if removeErr := os.Remove(filepath.Join(dir, entry.Name())); !errors.Is(removeErr, fs.ErrNotExist) {
			err = errors.Join(err, removeErr)
		}
	}
	return left, err
}
