package bolt

import (
	"fmt"
	"os"
	"testing"

	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// BenchmarkAppendProfile is the ingest row without the server and the disk's flushes, to profile with.
func BenchmarkAppendProfile(b *testing.B) {
	paths := testutil.Recordings(b, "series/olm/*.pb.gz")
	var series [][]byte
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(b, err)
		series = append(series, data)
	}
	s, err := Open(b.TempDir(), Options{})
	must(b, err)
	defer s.Close()
	s.db.NoSync, s.db.NoGrowSync = true, true
	const workloads = 10
	for i := 0; b.Loop(); i++ {
		r := cpu(epoch+int64(i), "p", series[i/workloads%len(series)])
		r.Target.Workload = fmt.Sprint(i%workloads, "-", i/workloads/len(series))
		must(b, s.Append(&churnv1.IngestRequest{Sender: "agent", Sequence: uint64(i + 1), Records: []*churnv1.Record{r}}))
	}
}
