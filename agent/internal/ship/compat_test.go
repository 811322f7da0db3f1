package ship

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/churnctl/churnctl/internal/testutil/compat"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestCompatSpool(t *testing.T) {
	dir := t.TempDir()
	writeSpool(t, dir)
	header, err := os.ReadFile(filepath.Join(dir, "spool", "00000000000000000001.spool"))
	if err != nil {
		t.Fatal(err)
	}
	compat.Format(t, "spool", int(binary.LittleEndian.Uint32(header[len("CHURNSPL"):])), writeSpool, readSpool)
}

// writeSpool leaves what two runs of an agent without a server leave.
func writeSpool(t *testing.T, dir string) {
	records := compat.Records()
	compat.Save(t, filepath.Join(dir, "records.jsonl"), records)
	_, conn := serve(t, down, accept)
	for _, run := range [][]*churnv1.Record{records[:len(records)/2], records[len(records)/2:]} {
		// So small a spool has small batches and several files.
		s, err := New(conn, Options{SpoolDir: filepath.Join(dir, "spool"), MaxBytes: 64 << 10})
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range run {
			err = errors.Join(err, s.Add(r))
		}
		if err := errors.Join(err, s.Close(ended())); err != nil {
			t.Fatal(err)
		}
	}
}

func readSpool(t *testing.T, dir string) {
	var got []*churnv1.Record
	_, conn := serve(t, accept, func(req *churnv1.IngestRequest) error {
		got = append(got, req.GetRecords()...)
		return nil
	})
	if err := ship(t.Context(), t, conn, Options{SpoolDir: filepath.Join(dir, "spool")}, 0); err != nil {
		t.Fatal(err)
	}
	compat.Want(t, filepath.Join(dir, "records.jsonl"), got)
	compat.WantRecords(t, filepath.Join(dir, "records.jsonl"), got)
}
