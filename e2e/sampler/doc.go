// Package sampler tests the node's sampler on the lab operator, stripped and with pprof off.
package sampler
