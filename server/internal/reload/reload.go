// Package reload follows files that are replaced while the server runs.
package reload

import (
	"bytes"
	"log/slog"
	"os"
	"slices"
	"sync"
)

// Files is a value parsed from a few small files. It compares their content at
// each use, which no way of replacing a file can fool.
type Files[T any] struct {
	paths []string
	parse func(contents [][]byte) (T, error)
	log   *slog.Logger

	mu       sync.Mutex
	contents [][]byte
	value    T
	failure  string
}

// New reads and parses the files.
func New[T any](log *slog.Logger, parse func(contents [][]byte) (T, error), paths ...string) (*Files[T], error) {
	f := &Files[T]{paths: paths, parse: parse, log: log}
	_, err := f.load()
	return f, err
}

// Get returns the current value or, while the files are broken, the last good one.
func (f *Files[T]) Get() T {
	f.mu.Lock()
	defer f.mu.Unlock()
	changed, err := f.load()
	switch {
	case err == nil:
		f.failure = ""
		if changed {
			f.log.Info("reloaded", "files", f.paths)
		}
	case err.Error() != f.failure:
		f.failure = err.Error()
		f.log.Error("cannot reload; the previous version stays in use", "files", f.paths, "error", err)
	}
	return f.value
}

func (f *Files[T]) load() (changed bool, err error) {
	contents := make([][]byte, len(f.paths))
	for i, path := range f.paths {
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, err
		}
	}
	if slices.EqualFunc(contents, f.contents, bytes.Equal) {
		return false, nil
	}
	value, err := f.parse(contents)
	if err != nil {
		return false, err
	}
	f.contents, f.value = contents, value
	return true, nil
}

// Write replaces a file in one step, readable by its owner alone.
func Write(path string, content []byte) error {
	temp := path + ".new"
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	defer file.Close()
	if _, err := file.Write(content); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Rename(temp, path)
}
