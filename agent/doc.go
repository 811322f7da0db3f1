// Package agent collects signals from operators and their cluster, and ships
// them to a server: once with [Capture], or all the time with [Command].
//
// It sends a pod no credential but one meant for it, connects to no address
// but the pod's own, and writes nothing to the cluster but the daemon's Lease.
package agent
