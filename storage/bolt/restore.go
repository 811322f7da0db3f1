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

// ReplacedName is the name under which Restore keeps the database that it replaces.
const ReplacedName = FileName + ".replaced"

// Restore makes a backup the database in dir, which no server may be using. The
// present database, sound or not, gives way only to a copy that is whole and
// checked. Restore tells whether there was one.
func Restore(dir string, backup io.Reader) (replaced bool, err error) {
	path, kept := filepath.Join(dir, FileName), filepath.Join(dir, ReplacedName)
	if err := requireUnused(path); err != nil {
		return false, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return false, err
	}
	// A fixed name lets the next restore clear away one that was killed.
	incoming := path + ".restoring"
	if reads(backup, incoming) {
		return false, fmt.Errorf("a restore writes to %s, so give that file another name first", incoming)
	}
	file, err := os.OpenFile(incoming, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return false, err
	}
	defer os.Remove(incoming)
	_, err = io.Copy(makingRoom(file, kept, backup), backup)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return false, explain(incoming, err)
	}
	if err := Check(incoming); err != nil {
		return false, fmt.Errorf("the backup was cut short or is not sound, so the database stays as it was: %w", err)
	}
	if err := requireUnused(path); err != nil {
		return false, err
	}
	err = os.Rename(path, kept)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return err == nil, errors.Join(os.Rename(incoming, path), syncDir(dir))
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

// makingRoom lets a full disk cost the kept database, unless that is the very backup, as when a restore is undone.
func makingRoom(file io.Writer, kept string, backup io.Reader) io.Writer {
	if reads(backup, kept) {
		return file
	}
	return roomMaker{file, kept}
}

// roomMaker removes what an earlier restore kept, when the disk cannot hold three databases.
type roomMaker struct {
	file       io.Writer
	expendable string
}

func (m roomMaker) Write(p []byte) (int, error) {
	n, err := m.file.Write(p)
	if !outOfSpace(err) || os.Remove(m.expendable) != nil {
		return n, err
	}
	rest, err := m.file.Write(p[n:])
	return n + rest, err
}
