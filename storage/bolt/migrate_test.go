package bolt

import (
	"bufio"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/storagetest"
)

func (f *fixture) markStarts(topic storage.Topic) (starts []int64) {
	marks, err := f.Marks(f.t.Context(), topic)
	must(f.t, err)
	for _, m := range marks {
		starts = append(starts, m.Start)
	}
	return starts
}

// downgrade leaves a closed database as format 1 has it.
func downgrade(t *testing.T, dir string) {
	db, err := bbolt.Open(filepath.Join(dir, FileName), 0o600, &bbolt.Options{NoFreelistSync: true})
	must(t, err)
	must(t, db.Update(func(tx *bbolt.Tx) (err error) {
		meta := tx.Bucket([]byte(metaBucket))
		for _, name := range derivedBuckets {
			err = errors.Join(err, tx.DeleteBucket([]byte(name)), meta.Delete([]byte(bytesKeys[name])))
		}
		return errors.Join(err, meta.Put([]byte(formatKey), []byte("1 v0.1.0")))
	}))
	must(t, db.Close())
}

// The server's tests open a database that the release wrote.
func TestMigrationSurvivesAKill(t *testing.T) {
	const variable = "CHURNCTL_TEST_MIGRATE"
	if dir := os.Getenv(variable); dir != "" {
		_, err := Open(dir, Options{Logger: slog.New(slog.NewTextHandler(os.Stdout, nil))})
		must(t, err)
		time.Sleep(time.Minute)
	}
	f := newFixture(t, Options{})
	var records []*churnv1.Record
	var minutes []int64
	for at := epoch - 14*day; at < epoch; at += 2 * minute {
		records, minutes = append(records, storagetest.Change(at+second, "", "", 0)), append(minutes, at)
	}
	f.add(records...)
	// These fill blocks that span seconds, and are not opened.
	for at := epoch; at < epoch+3*minute; at += 10 * second {
		r := storagetest.Change(at, "", "", 0)
		r.GetChange().Object.Name = noise(seeded(uint64(at)), 0, "", 8000).GetLogs().GetLines()[0].GetMessage()
		f.add(r)
		records = append(records, r)
	}
	minutes = append(minutes, epoch, epoch+minute, epoch+2*minute)
	// The first kills land in the transaction or its commit, and the last ones after it.
	for wait := 100 * time.Microsecond; wait < 200*time.Millisecond; wait *= 3 {
		must(t, f.Close())
		downgrade(t, f.dir)
		child := exec.Command(os.Args[0], "-test.run=^TestMigrationSurvivesAKill$")
		child.Env = append(os.Environ(), variable+"="+f.dir)
		log, err := child.StdoutPipe()
		must(t, errors.Join(err, child.Start()))
		if line, _ := bufio.NewReader(log).ReadString('\n'); !strings.Contains(line, "migrating") {
			t.Errorf("the child said %q", line)
		}
		time.Sleep(wait)
		must(t, child.Process.Kill())
		_ = child.Wait() // It was killed.

		must(t, Check(f.dir))
		f.open()
		f.expect(nil, records...)
		if got := f.markStarts(storage.TopicChanges); !slices.Equal(got, minutes) {
			t.Fatalf("after a kill at %s, %d minutes are marked, want %d", wait, len(got), len(minutes))
		}
	}
}
