package bolt

import (
	"fmt"
	"io"

	"go.etcd.io/bbolt"
)

// Backup writes a consistent copy of the database while ingest goes on. The
// copy is a database: restore it by giving it FileName in an empty folder.
//
// Freed pages cannot be reused meanwhile. If the file reaches its cap, the
// backup fails rather than ingest.
func (s *Store) Backup(w io.Writer) error {
	// The pipe lets the transaction end even while w is stuck.
	r, pipe := io.Pipe()
	s.writing.Lock()
	s.backups[pipe] = struct{}{}
	begun := make(chan struct{})
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		pipe.CloseWithError(s.view(func(tx *bbolt.Tx) error {
			close(begun)
			_, err := tx.WriteTo(pipe)
			return err
		}))
	}()
	select {
	case <-begun:
	case <-ended:
	}
	s.writing.Unlock()

	_, err := io.Copy(w, r)
	r.Close()
	<-ended
	s.writing.Lock()
	delete(s.backups, pipe)
	s.writing.Unlock()
	if err != nil {
		return fmt.Errorf("back up %s: %w", s.path, err)
	}
	return nil
}

// endBackups fails the backups under way. The caller holds s.writing.
func (s *Store) endBackups(cause error) {
	for pipe := range s.backups {
		pipe.CloseWithError(cause)
	}
}
