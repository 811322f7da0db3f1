package server

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/testutil/compat"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/incident"
	"github.com/churnctl/churnctl/storage/bolt"
)

func TestCompatFlags(t *testing.T) { compat.Names(t, "flags-churn-server", compat.Flags(Command(nil))) }

func TestCompatDatabase(t *testing.T) {
	dir, version := t.TempDir(), 0
	check(must(bolt.Open(dir, bolt.Options{})).Close())
	db := must(bbolt.Open(filepath.Join(dir, bolt.FileName), 0o600, nil))
	defer db.Close()
	check(db.View(func(tx *bbolt.Tx) error {
		_, err := fmt.Sscan(string(tx.Bucket([]byte("meta")).Get([]byte("format"))), &version)
		return err
	}))
	compat.Format(t, "database", version, writeDatabase, readDatabase)
}

const fixtureSender = "agent-1"

// writeDatabase leaves what a server leaves that has found an incident and taken an import.
func writeDatabase(t *testing.T, dir string) {
	records := append(compat.Records(), change(compat.Start, "shop", "basket"))
	records[len(records)-1].Cluster = "east"
	// These do not compress, so their stream has several blocks, each in several pieces.
	noise := rand.NewChaCha8([32]byte{})
	for i := range 3 {
		object := &churnv1.Object{Ref: &churnv1.ObjectRef{Name: fmt.Sprint("noise-", i)}, Json: make([]byte, 4000)}
		must(noise.Read(object.Json))
		records = append(records, &churnv1.Record{TimeUnixNano: 1, Signal: &churnv1.Record_Object{Object: object}})
	}
	imported := []*churnv1.Record{change(time.Unix(1, 0), "old", "timed"), change(time.Unix(0, 0), "old", "untimed")}
	compat.Save(t, filepath.Join(dir, "records.jsonl"), slices.Concat(records, imported))

	// A batch each gives the table of symbols several deltas.
	s := start(t, config{DataDir: dir, Insecure: true})
	stream := must(churnv1.NewIngestServiceClient(s.dial("")).Ingest(t.Context()))
	for i, r := range records {
		check(stream.Send(&churnv1.IngestRequest{Sender: fixtureSender, Sequence: uint64(i + 1), Records: []*churnv1.Record{r}}))
		must(stream.Recv())
	}
	check(stream.CloseSend())
	u := client.NewUploader(t.Context(), s.dial(""), "import-1", true)
	check(errors.Join(u.Add(imported[0]), u.Add(imported[1]), u.Close()))
	compat.Save(t, filepath.Join(dir, "images.jsonl"), s.imagePeriods())
	s.stop()

	o := analysing(config{DataDir: dir, Insecure: true})
	o.AnalysisWindow = time.Since(compat.Start) + time.Hour
	s = start(t, o)
	fingerprint := s.awaitIncidents("", 1)[0].GetFingerprint()
	compat.Save(t, filepath.Join(dir, "evidence.jsonl"), must(query(s.dial(""), &churnv1.QueryRequest{Incident: fingerprint})))
	s.stop()

	// No silence that the API grants would last as long as the fixture.
	db := must(bolt.Open(dir, bolt.Options{}))
	ledger := incident.NewLedger(db)
	check(ledger.SetSilence(must(ledger.List(nil))[0], &churnv1.Silence{Fingerprint: fingerprint, ExpiresUnixNano: compat.Start.AddDate(200, 0, 0).UnixNano(), Reason: "known", Author: "admin"}))
	compat.Save(t, filepath.Join(dir, "incidents.jsonl"), must(ledger.List(nil)))
	check(db.Close())
}

func (s *running) imagePeriods() []*churnv1.ImagePeriod {
	return must(churnv1.NewQueryServiceClient(s.dial("")).ListImages(s.Context(), nil)).GetPeriods()
}

func readDatabase(t *testing.T, dir string) {
	check(bolt.Check(dir))
	s := start(t, config{DataDir: dir, Insecure: true})
	conn := s.dial("")
	// The file remembers its senders, so this batch is not stored.
	u := client.NewUploader(t.Context(), conn, fixtureSender, false)
	check(errors.Join(u.Add(change(compat.Start, "shop", "again")), u.Close()))

	incidents := listIncidents(conn)
	compat.Want(t, filepath.Join(dir, "incidents.jsonl"), incidents)
	compat.Want(t, filepath.Join(dir, "images.jsonl"), s.imagePeriods())
	compat.WantRecords(t, filepath.Join(dir, "records.jsonl"), must(query(conn, nil)))
	compat.WantRecords(t, filepath.Join(dir, "evidence.jsonl"), must(query(conn, &churnv1.QueryRequest{Incident: incidents[0].GetFingerprint()})))

	// It also takes more, into the streams and the table of symbols that it has.
	more := slices.DeleteFunc(compat.Records(), func(r *churnv1.Record) bool { return r.GetChange() != nil }) // A change is stored once.
	compat.Save(t, filepath.Join(dir, "all.jsonl"), append(compat.Load[*churnv1.Record](t, filepath.Join(dir, "records.jsonl")), more...))
	check(upload(conn, more...))
	compat.WantRecords(t, filepath.Join(dir, "all.jsonl"), must(query(conn, nil)))
}

func TestStateOfANewerFormatIsRefusedByName(t *testing.T) {
	for collection, key := range map[string]string{"incidents": "f0", "images": "periods"} {
		dir := t.TempDir()
		db := must(bolt.Open(dir, bolt.Options{}))
		check(errors.Join(db.PutBlob(collection, key, []byte{99}), db.Close()))
		err := Run(t.Context(), Options{DataDir: dir, Insecure: true, Listener: must(net.Listen("tcp", "127.0.0.1:0"))})
		if !strings.Contains(fmt.Sprint(err), collection+" have format 99") {
			t.Errorf("got %v", err)
		}
	}
}
