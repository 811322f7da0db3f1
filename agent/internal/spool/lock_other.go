//go:build !unix

package spool

import "os"

// lockDir opens a folder. Only Unix systems can lock one.
func lockDir(dir string) (*os.File, error) { return os.Open(dir) }
