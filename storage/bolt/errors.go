package bolt

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/internal/wire"
)

var (
	errEmpty       = errors.New("it is empty")
	errLocked      = errors.New("the database is in use")
	errNewerFormat = errors.New("the database has a newer format")
)

func damaged(path string, cause error) error {
	return fmt.Errorf("%w: %s: %s; it is left as it is: restore a backup, or move it aside to start anew", storage.ErrDamaged, path, cause.Error())
}

// explain gives an error of bbolt, the disk or a decoder its sentinel and its next step.
func explain(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%w: another process has %s open; stop it or use another folder, and reach a running server through its address, as churn-server backup does", errLocked, path)
	case errors.Is(err, wire.ErrMalformed):
		return damaged(path, err)
	case outOfSpace(err):
		return fmt.Errorf("%w: %s cannot grow (%w); free some space, enlarge the volume or lower the size limit", storage.ErrFull, path, err)
	}
	return err
}

func outOfSpace(err error) bool {
	if err == nil {
		return false
	}
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		// bbolt keeps only the text of an error in growing the file.
		if errors.Is(err, errno) || strings.HasPrefix(err.Error(), "file ") && strings.HasSuffix(err.Error(), errno.Error()) {
			return true
		}
	}
	return false
}
