// Package atomicfile writes a file that appears whole or not at all, and
// leaves an older file of that name alone until then.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Check reports whether Write could create the file. Call it before slow work.
func Check(path string) error {
	temp, _, err := create(path, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(temp.Close(), os.Remove(temp.Name()))
}

// Write makes the file from what fill writes. An error of fill is returned as it is.
func Write(path string, perm fs.FileMode, fill func(io.Writer) error) error {
	temp, final, err := create(path, perm)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	w := bufio.NewWriter(temp)
	if err := fill(w); err != nil {
		return err
	}
	for _, step := range []func() error{w.Flush, temp.Sync, temp.Close} {
		if err := step(); err != nil {
			return failure(path, err)
		}
	}
	if err := os.Rename(temp.Name(), final); err != nil {
		return failure(path, err)
	}
	return nil
}

// create opens a hidden file beside the one that path names, through any link.
func create(path string, perm fs.FileMode) (temp *os.File, final string, err error) {
	final = path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		final = target
	}
	if info, err := os.Stat(final); err == nil && !info.Mode().IsRegular() {
		return nil, "", fmt.Errorf("cannot write %s: it is a folder or a device; name a file", path)
	}
	dir := filepath.Dir(final)
	temp, err = os.OpenFile(filepath.Join(dir, ".churnctl-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, "", fmt.Errorf("cannot write %s: the folder %s does not exist; create it first", path, dir)
	case err != nil:
		return nil, "", failure(path, err)
	}
	return temp, final, nil
}

// failure names the user's file in place of the hidden one.
func failure(path string, err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return fmt.Errorf("cannot write %s: %w; choose another place", path, err)
}
