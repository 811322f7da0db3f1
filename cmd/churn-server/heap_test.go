package main

import (
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/churnctl/churnctl/internal/testutil"
)

func TestALargeHeapGetsLessRoomForGarbage(t *testing.T) {
	percent := func() uint64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	paceCollector()
	large := make([]byte, 5*spareBytes)
	testutil.Eventually(t, "a closer goal", func() bool { return percent() <= sparePercent+100/5 })
	runtime.KeepAlive(large)
	testutil.Eventually(t, "the usual goal", func() bool { return percent() == 100 })
}
