//go:build !linux

package cluster

import (
	"errors"
	"os"
	"syscall"
	"time"
)

var errNeedsLinux = errors.New("the lab runs on Linux only")

func childAttributes() (*syscall.SysProcAttr, error) { return nil, errNeedsLinux }
func lockFile(string) (func(), error)                { return nil, errNeedsLinux }
func cpuTime(int) (time.Duration, error)             { return 0, errNeedsLinux }

var stopSignal, continueSignal os.Signal
