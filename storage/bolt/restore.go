package bolt

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
)

// replacedName starts the names under which Restore keeps the databases that it replaces.
const replacedName = FileName + ".replaced"

// Restore makes a backup the database in dir, which no server may be using. The present
// database, sound or not, gives way only to a copy that is whole and checked. Restore
// returns the path under which it is kept, if there was one, and overwrites no earlier one.
func Restore(dir string, backup io.Reader) (kept string, err error) {
	path := filepath.Join(dir, FileName)
	if err := requireUnused(path); err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// A fixed name lets the next restore clear away one that was killed.
	incoming := path + ".restoring"
	if reads(backup, incoming) {
		return "", fmt.Errorf("a restore writes to %s, so give that file another name first", incoming)
	}
	file, err := os.OpenFile(incoming, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", err
	}
	defer os.Remove(incoming)
	_, err = io.Copy(file, backup)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return "", explain(incoming, err)
	}
	if err := Check(incoming); err != nil {
		return "", fmt.Errorf("the backup was cut short or is not sound, so the database stays as it was: %w", err)
	}
	if err := requireUnused(path); err != nil {
		return "", err
	}
	kept = filepath.Join(dir, replacedName)
	for n := 2; exists(kept); n++ {
		kept = filepath.Join(dir, fmt.Sprint(replacedName, ".", n))
	}
	if err := os.Rename(path, kept); errors.Is(err, fs.ErrNotExist) {
		kept = ""
	} else if err != nil {
		return "", err
	}
	return kept, errors.Join(os.Rename(incoming, path), syncDir(dir))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// DiscardReplaced deletes the databases that earlier restores have kept in dir. It spares
// the backup that is about to be restored, which is one of them when a restore is undone.
func DiscardReplaced(dir string, backup io.Reader) error {
	if err := requireUnused(filepath.Join(dir, FileName)); err != nil {
		return err
	}
	names, err := fs.Glob(os.DirFS(dir), replacedName+"*")
	for _, name := range names {
		if path := filepath.Join(dir, name); !reads(backup, path) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return err
}

// requireUnused fails only on a server's lock, since a database that is absent or damaged is the usual reason to restore.
func requireUnused(path string) error {
	db, err := bbolt.Open(path, 0, &bbolt.Options{Timeout: lockTimeout, ReadOnly: true})
	if err == nil {
		return db.Close()
	}
	if err = explain(path, err); errors.Is(err, errLocked) {
		return err
	}
	return nil
}

// reads tells whether the backup comes from the file at path.
func reads(backup io.Reader, path string) bool {
	file, ok := backup.(*os.File)
	if !ok {
		return false
	}
	source, sourceErr := file.Stat()
	other, otherErr := os.Stat(path)
	return sourceErr == nil && otherErr == nil && os.SameFile(source, other)
}
