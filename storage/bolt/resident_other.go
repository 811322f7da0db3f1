//go:build !linux

package bolt

func (*Store) releasePages() error { return nil }
