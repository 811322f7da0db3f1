//go:build !linux

package perf

import (
	"fmt"
	"time"
)

// Session samples nothing on this system.
type Session struct {
	Options
	UserOnly bool
	CPU      time.Duration
}

// Follow fails.
func (*Session) Follow(int, func() bool) error { return fmt.Errorf("%w: it is not Linux", ErrRefused) }

// Ignore does nothing.
func (*Session) Ignore(int) {}

// Active is false.
func (*Session) Active() bool { return false }

// Wait returns at once.
func (*Session) Wait(time.Duration) {}

// Drain finds nothing.
func (*Session) Drain(func(*Sample)) {}

// Close has lost nothing.
func (*Session) Close() (lost uint64) { return 0 }
