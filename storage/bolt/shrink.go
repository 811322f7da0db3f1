package bolt

import (
	"errors"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/storage"
)

// applyLimits brings a file that has just been opened within limits that may have been lowered.
// On a full disk it leaves that for later, so that the history can still be read.
func (s *Store) applyLimits() error {
	err := s.retain()
	info, statErr := os.Stat(s.path)
	overLimit := statErr == nil && s.options.MaxBytes > 0 && info.Size() > s.options.MaxBytes
	if err == nil && overLimit {
		err = s.shrink()
	}
	if errors.Is(err, storage.ErrFull) {
		s.options.Logger.Warn("retention failed", "error", err)
		return nil
	}
	return err
}

// shrink replaces the file with a compact copy, since bbolt never gives pages back.
func (s *Store) shrink() error {
	path := s.path + ".shrinking"
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	small, err := openBolt(path, s.boltOptions())
	if err != nil {
		return err
	}
	small.AllocSize = growth
	if err = explain(path, bbolt.Compact(small, s.db, 16<<20)); err == nil {
		err = os.Rename(path, s.path)
	}
	if err != nil {
		return errors.Join(err, small.Close(), os.Remove(path))
	}
	large := s.db
	s.db = small
	return errors.Join(syncDir(filepath.Dir(s.path)), large.Close())
}
