package mask

import (
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/files"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, stdin string, paths ...string) (records []*churnv1.Record) {
	t.Helper()
	must(t, files.Read(t.Context(), paths, strings.NewReader(stdin), collect(&records)))
	return records
}

func example(t testing.TB) []*churnv1.Record {
	return read(t, "", filepath.Join(testutil.Root(t), "examples", "unstable-order.churn"))
}

func collect(into *[]*churnv1.Record) func(*churnv1.Record) error {
	return func(r *churnv1.Record) error {
		*into = append(*into, r)
		return nil
	}
}

func maskWithResult(t testing.TB, records []*churnv1.Record, o Options) (out []*churnv1.Record, _ Result) {
	t.Helper()
	m := New(o, collect(&out))
	for _, r := range records {
		must(t, m.Add(r))
	}
	must(t, m.Close())
	return out, m.Result()
}

func maskAll(t testing.TB, records []*churnv1.Record, o Options) []*churnv1.Record {
	t.Helper()
	out, _ := maskWithResult(t, records, o)
	return out
}

func analyze(t testing.TB, records []*churnv1.Record) (*report.Report, *report.Detail) {
	t.Helper()
	b := capture.NewBuilder()
	for _, r := range records {
		must(t, b.Add(r))
	}
	return analysis.Run(b.Capture())
}

func wire(t testing.TB, records []*churnv1.Record) string {
	var all []byte
	for _, r := range records {
		var err error
		all, err = proto.MarshalOptions{Deterministic: true}.MarshalAppend(all, r)
		must(t, err)
	}
	return string(all)
}
