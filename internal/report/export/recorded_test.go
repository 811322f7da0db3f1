package export

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/files"
	"github.com/churnctl/churnctl/internal/report/compare"
	"github.com/churnctl/churnctl/internal/testutil"
	"github.com/churnctl/churnctl/internal/testutil/fixture"
)

func analyze(t testing.TB, path string) compare.Side {
	t.Helper()
	b := capture.NewBuilder()
	if err := files.Read(t.Context(), []string{path}, nil, b.Add); err != nil {
		t.Fatal(err)
	}
	return side(analysis.Run(b.Capture()))
}

func incident(t *testing.T, name string) string {
	t.Helper()
	return testutil.Recordings(t, filepath.Join("incidents", name, "capture"))[0]
}

// ownProfile profiles this process until it has some samples.
func ownProfile(t *testing.T) string {
	t.Helper()
	for {
		var data bytes.Buffer
		if err := pprof.StartCPUProfile(&data); err != nil {
			t.Skip("the profiler is in use")
		}
		for start := time.Now(); time.Since(start) < 300*time.Millisecond; {
			exported(HTML, side(fixture.Loop()), Options{})
		}
		pprof.StopCPUProfile()
		if len(must(profile.ParseData(data.Bytes())).Sample) > 1 {
			file := filepath.Join(t.TempDir(), "cpu.pb.gz")
			must(0, os.WriteFile(file, data.Bytes(), 0o600))
			return file
		}
	}
}

// checkTotals compares each export of source with what pprof's library reads in the profiles.
func checkTotals(t *testing.T, source string, profiles ...string) {
	t.Helper()
	want, total := map[string]int64{}, int64(0)
	table := stacks.NewTable()
	for _, file := range profiles {
		p := must(profile.ParseData(must(os.ReadFile(file))))
		for _, f := range p.Function {
			// Exports spell type arguments as "[...]".
			f.Name = table.Frame(table.InternFrame(stacks.Frame{Function: f.Name})).Function
		}
		for stack, nanos := range stacksOf(p) {
			want[stack] += nanos
			total += nanos
		}
	}
	if total == 0 {
		t.Fatal("no samples to compare")
	}
	s := analyze(t, source)
	for format, read := range readers {
		if got := read(exported(format, s, Options{Raw: true})); !maps.Equal(got, want) {
			t.Errorf("the %d raw stacks in %s differ from pprof's %d", len(got), format, len(want))
		}
		var sum int64
		for _, nanos := range read(exported(format, s, Options{})) {
			sum += nanos
		}
		if sum != total {
			t.Errorf("%s totals %d ns, pprof %d", format, sum, total)
		}
	}
}

func TestTotalsEqualPprofs(t *testing.T) {
	file := ownProfile(t)
	checkTotals(t, file, file)
}

func TestRecordedTotalsEqualPprofs(t *testing.T) {
	for _, name := range []string{"olm-status-order", "tigera-webhook-victim"} {
		dir := incident(t, name)
		checkTotals(t, dir, must(filepath.Glob(filepath.Join(dir, "*", "cpu-*")))...)
	}
}

func TestRecordedFix(t *testing.T) {
	d := compare.Run(analyze(t, incident(t, "olm-status-order")), analyze(t, incident(t, "olm-fixed")))
	if len(d.Gone) != 1 || d.Gone[0].Cause != "unstable-order" || d.Worse() || len(d.Grew) > 0 || len(d.Shrank) == 0 {
		t.Fatalf("%s Grew: %v", d.Summary, d.Grew)
	}
	if !slices.ContainsFunc(d.Shrank[0].Steps, func(s compare.Step) bool { return strings.HasSuffix(s.Function, ".AddComponents") }) {
		t.Errorf("the path that shrank most is %v", d.Shrank[0])
	}
}

func BenchmarkWrite(b *testing.B) {
	s := analyze(b, testutil.Recordings(b, "series/olm")[0])
	for _, extension := range Extensions() {
		b.Run(extension[1:], func(b *testing.B) {
			for b.Loop() {
				must(0, Write(io.Discard, Format(extension), s.Report, s.Detail, Options{}))
			}
		})
	}
}
