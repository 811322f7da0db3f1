package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets garbage grow as large as the live heap. What makes this heap large is tables of
// numbers, which cost a collection little, so garbage gets only spareBytes and sparePercent of it.
const (
	spareBytes   = 40 << 20
	sparePercent = 20
)

// paceCollector sets the collector's goal anew after each collection.
func paceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(100, sparePercent+100*spareBytes/max(live[0].Value.Uint64(), 1))))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
