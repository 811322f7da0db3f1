// Package release runs the pods of the installed chart as processes. It does the
// part of the workload controllers, and the kubelet's work on volumes.
package release
