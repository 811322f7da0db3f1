package storage

import "errors"

var (
	// ErrLocked means that another process has the database open.
	ErrLocked = errors.New("the database is in use")
	// ErrDamaged means that the file is not a sound database. It is left as it is.
	ErrDamaged = errors.New("the database is damaged")
	// ErrNewerFormat means that a later release wrote the file.
	ErrNewerFormat = errors.New("the database has a newer format")
	// ErrFull means that a write found no room, on the disk or under
	// Options.MaxBytes. Nothing of it was stored, and it can be tried again.
	ErrFull = errors.New("no room for more data")
	// ErrInvalid means that a request can never succeed, however often it is tried.
	ErrInvalid = errors.New("invalid request")
	// ErrNotFound means that no blob has the key.
	ErrNotFound = errors.New("not found")
)
