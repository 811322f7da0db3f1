package bolt

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/testutil/pproftest"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
)

// limitFiles makes the kernel refuse to write past that size, as a full disk would.
func limitFiles(t *testing.T, size uint64) (lift func()) {
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: old.Max}))
	lift = func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
	t.Cleanup(lift)
	return lift
}

func TestAFullDiskLosesNothing(t *testing.T) {
	if ranAlone(t) {
		return
	}
	for _, growSync := range []bool{false, true} {
		f := newFixture(t, Options{})
		f.db.NoGrowSync = !growSync
		lift := limitFiles(t, 400<<10)
		var sent [][]byte
		var req *churnv1.IngestRequest
		var err error
		for i := int64(0); err == nil; i++ {
			sent = append(sent, pproftest.Bytes(pproftest.Random(seeded(uint64(i)))))
			req = &churnv1.IngestRequest{Sender: "a", Sequence: uint64(i + 1), Records: []*churnv1.Record{cpu(epoch+i, "p", sent[i])}}
			err = f.Append(req)
		}
		if !errors.Is(err, storage.ErrFull) || !strings.Contains(err.Error(), "free some space") {
			t.Fatalf("got %v, want %v", err, storage.ErrFull)
		}
		if got := len(f.query(nil)); got != len(sent)-1 {
			t.Fatalf("%d of %d acknowledged profiles are there", got, len(sent)-1)
		}
		lift()
		must(t, f.Append(req))
		got := f.query(nil)
		if len(got) != len(sent) {
			t.Fatalf("after the retry, %d of %d profiles are there", len(got), len(sent))
		}
		must(t, pproftest.Same(sent[len(sent)-1], got[len(got)-1].GetProfile().GetPprof()))
	}
}

func TestAFullDiskIsLeftAloneForAWhile(t *testing.T) {
	if ranAlone(t) {
		return
	}
	f := newFixture(t, Options{})
	f.writing.Lock()
	f.Store.options.now = func() time.Time { return time.Unix(0, f.clock.Add(second)) }
	f.writing.Unlock()
	req := &churnv1.IngestRequest{Sender: "a", Sequence: 1, Records: []*churnv1.Record{cpu(epoch, "p", []byte("any"))}}
	lift := limitFiles(t, pageSize)
	first := f.Append(req)
	lift()
	if again := f.Append(req); !errors.Is(first, storage.ErrFull) || !errors.Is(again, storage.ErrFull) {
		t.Fatalf("got %v and then %v, want %v twice", first, again, storage.ErrFull)
	}
	f.clock.Add(minute)
	must(t, f.Append(req))
}

func TestADatabaseThatHadNoRoomToStartCanStartLater(t *testing.T) {
	if ranAlone(t) {
		return
	}
	dir := t.TempDir()
	lift := limitFiles(t, 2*pageSize+100)
	_, err := Open(dir, Options{})
	lift()
	if !errors.Is(err, storage.ErrFull) {
		t.Fatalf("got %v, want %v", err, storage.ErrFull)
	}
	s, err := Open(dir, Options{})
	must(t, err)
	must(t, s.Close())
}

// ranAlone runs the test in a process of its own, and reports false in that one.
// A limit on file size holds for a whole process, and would stop go test's own log.
func ranAlone(t *testing.T) bool {
	if os.Getenv("CHURN_TEST_ALONE") != "" {
		return false
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "CHURN_TEST_ALONE=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	return true
}
