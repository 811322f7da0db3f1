package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// explainUnwritable gives the cure for a data folder that this process may not write. Other errors pass.
func explainUnwritable(dir string, err error) error {
	switch {
	case errors.Is(err, syscall.EROFS):
		return fmt.Errorf("the data folder %s is read-only (%w): mount its volume for writing, or use another", dir, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("user %[1]d cannot write to the data folder %[2]s (%[3]w): run chown -R %[1]d on that folder or its volume, or use another; "+
			"Kubernetes does not do that for hostPath, NFS and some CSI volumes", os.Getuid(), dir, err)
	}
	return err
}
