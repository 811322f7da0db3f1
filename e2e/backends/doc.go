// Package backends tests that the programs give the same answers from a file as
// from a fleet's store, and from a copy of the one in the other.
package backends
