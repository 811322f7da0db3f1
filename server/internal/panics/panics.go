// Package panics keeps the server's background work from ending the process.
// Data that trips that work would otherwise stop ingest too, at every start.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Catch turns a panic into an error. It must be deferred.
func Catch(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
	}
}
