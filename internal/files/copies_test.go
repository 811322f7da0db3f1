package files

import (
	"bytes"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/internal/files/mask"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func anonymized(t *testing.T, records []*churnv1.Record) (out []*churnv1.Record) {
	m := mask.New(mask.Options{Anonymize: true}, func(r *churnv1.Record) error {
		out = append(out, r)
		return nil
	})
	for _, r := range records {
		must(t, m.Add(r))
	}
	must(t, m.Close())
	return out
}

func TestABundleBesideItsSourceCountsOnce(t *testing.T) {
	files := capture(t)
	want := read(t, files.write(t))
	plain, public := bundleOf(t, want.records), bundleOf(t, anonymized(t, read(t, files.write(t)).records))
	files["a.churn"], files["b.zip"] = plain, public
	got := read(t, files.write(t))
	same(t, "records", got.records, want.records)
	mentions(t, strings.Join(got.gaps, "\n"), "a.churn/records.bin was skipped: it repeats", "b.zip/records.bin was skipped: it repeats")
	same(t, "records of two bundles", read(t, tree{"a.churn": plain, "b.zip": public}.write(t)).records, want.records)
}

func TestABundleGivesWhatTheFilesBesideItLack(t *testing.T) {
	whole := bundleOf(t, read(t, tree{"cpu": pprofOf(t, "cpu"), "log": logText}.write(t)).records)
	got := read(t, tree{"a.churn": whole, "cpu": pprofOf(t, "cpu")}.write(t))
	same(t, "records", got.summary(), []string{"KIND_CPU", "log cart", "log till", "log cart"})
	mentions(t, strings.Join(got.gaps, ""), "repeat 1 record of it")

	later := read(t, tree{"cpu-20260102T040000Z": pprofOf(t, "cpu")}.write(t)).records
	got = read(t, tree{"a.churn": whole, "b.churn": bundleOf(t, later)}.write(t))
	same(t, "records of two captures", got.summary(), []string{"KIND_CPU", "log cart", "log till", "log cart", "KIND_CPU"})
	same(t, "gaps", got.gaps, nil)
}

func TestAnExportedProfileYieldsToTheOriginal(t *testing.T) {
	p, err := profile.ParseData([]byte(pprofOf(t, "cpu")))
	must(t, err)
	p.Comments = []string{pprofwire.ExportComment}
	var export bytes.Buffer
	must(t, p.Write(&export))
	same(t, "alone", read(t, tree{"a.pb.gz": export.String()}.write(t)).summary(), []string{"KIND_CPU"})
	got := read(t, tree{"a.pb.gz": export.String(), "cpu": pprofOf(t, "cpu")}.write(t))
	same(t, "beside the original", got.summary(), []string{"KIND_CPU"})
	mentions(t, strings.Join(got.gaps, ""), "a.pb.gz was skipped: it is an export")
}
