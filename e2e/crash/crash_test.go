//go:build linux

package crash

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage/bolt"
)

var (
	kills = flag.Int("kills", 18, "how often to kill the agent or the server; the full test is 100")
	seed  = flag.Uint64("seed", 1, "picks the moments")
)

// The steps build on one another, so the first failure ends the test.
func TestCrash(t *testing.T) {
	r := newRig(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"kills and cuts", r.killAndCut},
		{"full disk", r.fullDisk},
		{"every batch is there once", r.audit},
		{"damaged spool", r.damagedSpool},
		{"the check passes", r.check},
		{"damaged database", r.damagedDatabase},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (r *rig) killAndCut(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 0))
	// Chance alone would seldom hit the milliseconds that matter, so two of
	// three faults aim: into a commit, or between a commit and its acknowledgement.
	strike := func(aim int, fault func()) {
		r.flows(t)
		if aim == 0 {
			time.Sleep(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
			fault()
			return
		}
		done, delay := make(chan struct{}), time.Duration(random.Int64N(int64(2*time.Millisecond)))
		hook, f := r.ledger.onAck, func() { fault(); close(done) }
		if now := f; aim == 1 {
			hook, f = r.ledger.onBatch, func() { time.AfterFunc(delay, now) }
		}
		select {
		case hook <- f:
			<-done
		case <-time.After(deadline):
			t.Fatal("no batch came")
		}
	}
	for i := range *kills {
		if i%2 == 0 {
			strike(i%3, r.agent.Kill)
			r.restartAgent(t)
		} else {
			strike(i%3, r.server.Kill)
			r.server.start(t)
		}
		if i%4 == 0 {
			strike(i%3, r.ledger.cut)
		}
	}
	if r.flows(t); r.ledger.count().resent == 0 {
		t.Error("no stored batch was sent again, so the faults missed")
	}
}

func (r *rig) fullDisk(t *testing.T) {
	refused := r.ledger.count().refused
	free := r.disk.fill(t, r.agent, r.server)
	testutil.Eventually(t, "both run out of disk", func() bool {
		return r.ledger.count().refused > refused && r.agent.said("The spool cannot be written")
	})
	free()
	r.flows(t)
}

func (r *rig) audit(t *testing.T) {
	r.agent.Signal(syscall.SIGTERM)
	if err := r.agent.Wait(); err != nil {
		t.Errorf("the agent ended with %v", err)
	}
	records := r.records(t)
	if !slices.ContainsFunc(records, func(r *churnv1.Record) bool { return r.GetChange().GetObject().GetName() == "busy" }) {
		t.Error("the agent never saw the busy ConfigMap, so the batches were all but empty")
	}
	r.ledger.audit(records)
}

// spoil overwrites a file from a byte on, and returns its new content.
func spoil(t *testing.T, path string, from int) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	for i := from; i < len(data); i++ {
		data[i] ^= 0x5a
	}
	must(t, os.WriteFile(path, data, 0o600))
	return data
}

func unchanged(t *testing.T, path string, want []byte) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s was not kept as it was: %v", path, err)
	}
}

func (r *rig) damagedSpool(t *testing.T) {
	r.ledger.held.Store(true)
	r.restartAgent(t)
	testutil.Eventually(t, "a spooled batch", func() bool { return r.ledger.count().turnedAway > 0 })
	r.agent.Kill()
	files, _ := filepath.Glob(filepath.Join(r.spool, "*.spool"))
	if len(files) == 0 {
		t.Fatal("the spool is empty")
	}
	damaged := spoil(t, files[0], 60)
	r.ledger.held.Store(false)
	r.restartAgent(t)
	testutil.Eventually(t, "the message and the gap", func() bool {
		return r.agent.said("a spool file is damaged") && slices.ContainsFunc(r.records(t), func(r *churnv1.Record) bool {
			return strings.Contains(r.GetGap().GetAdvice(), files[0])
		})
	})
	unchanged(t, files[0]+".damaged", damaged)
	testutil.Eventually(t, "the gap for a kill", func() bool {
		return slices.ContainsFunc(r.records(t), func(r *churnv1.Record) bool { return strings.Contains(r.GetGap().GetReason(), "was killed") })
	})
}

func (r *rig) check(t *testing.T) {
	r.server.Kill()
	if out, err := exec.Command(r.server.args[0], "check", r.data).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func (r *rig) damagedDatabase(t *testing.T) {
	path := filepath.Join(r.data, bolt.FileName)
	// The two meta pages stay sound, and lead into rubbish.
	damaged := spoil(t, path, 2*os.Getpagesize())
	r.server.start(t)
	select {
	case <-r.server.Done():
	case <-time.After(deadline):
		t.Fatal("the server runs on a damaged database")
	}
	if r.server.Wait() == nil || !r.server.said("damaged") {
		t.Error("the server did not fail with a message")
	}
	unchanged(t, path, damaged)
}
