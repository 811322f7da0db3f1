package bolt

import (
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

// releasePages takes the file's pages out of the process's resident memory, where all that was ever
// read would otherwise count. They stay in the kernel's cache, and come back when they are touched.
func (s *Store) releasePages() error {
	// The mapping cannot move during a transaction.
	return s.view(func(tx *bbolt.Tx) error {
		if _, _, errno := unix.Syscall(unix.SYS_MADVISE, s.db.Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED); errno != 0 {
			return errno
		}
		return nil
	})
}
