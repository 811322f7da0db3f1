package storage

import "errors"

var (
	// ErrDamaged means that what is stored is not sound. It is left as it is.
	ErrDamaged = errors.New("the database is damaged")
	// ErrFull means that a write found no room, on the disk or under the size
	// limit. Nothing of it was stored, and it can be tried again.
	ErrFull = errors.New("no room for more data")
	// ErrInvalid means that a request can never succeed, however often it is tried.
	ErrInvalid = errors.New("invalid request")
	// ErrNotFound means that no blob has the key.
	ErrNotFound = errors.New("not found")
	// ErrUnavailable means that a server that the store needs did not answer.
	// A write may or may not have been stored, and can be tried again.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrNotHolder means that a lease is another holder's, or has run out.
	ErrNotHolder = errors.New("the lease is not held")
)
