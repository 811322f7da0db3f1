package files

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/churnctl/churnctl/internal/files/bundle"
	"github.com/churnctl/churnctl/internal/testutil/compat"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func TestCompatBundle(t *testing.T) {
	write := func(t *testing.T, dir string) {
		compat.Save(t, filepath.Join(dir, "records.jsonl"), compat.Records())
		must(t, os.WriteFile(filepath.Join(dir, "bundle.churn"), []byte(bundleOf(t, compat.Records())), 0o600))
	}
	compat.Format(t, "bundle", bundle.Version, write, func(t *testing.T, dir string) {
		var got []*churnv1.Record
		must(t, Read(t.Context(), []string{filepath.Join(dir, "bundle.churn")}, nil, func(r *churnv1.Record) error {
			got = append(got, r)
			return nil
		}))
		compat.Want(t, filepath.Join(dir, "records.jsonl"), got)
		compat.WantRecords(t, filepath.Join(dir, "records.jsonl"), got)
	})
}
