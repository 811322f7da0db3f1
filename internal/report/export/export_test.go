package export

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/churnctl/churnctl/internal/extract/pprofwire"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/compare"
	"github.com/churnctl/churnctl/internal/report/safetext"
	"github.com/churnctl/churnctl/internal/report/svg"
	"github.com/churnctl/churnctl/internal/testutil/fixture"
	"github.com/churnctl/churnctl/internal/testutil/golden"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func side(r *report.Report, d *report.Detail) compare.Side {
	return compare.Side{Label: "capture", Report: r, Detail: d}
}

func hostile() compare.Side {
	s := side(fixture.Searched())
	fixture.Taint(s.Report, s.Detail, fixture.Hostile)
	s.Label += fixture.Hostile
	return s
}

func exported(format Format, s compare.Side, o Options) string {
	var out strings.Builder
	return must(&out, Write(&out, format, s.Report, s.Detail, o)).String()
}

func compared(format Format, before, after compare.Side) string {
	var out strings.Builder
	return must(&out, WriteDiff(&out, format, compare.Run(before, after))).String()
}

// withoutAssets drops the style and script, which have files of their own.
func withoutAssets(page string) string {
	if before, _, ok := strings.Cut(page, `<meta http-equiv`); ok {
		page = before + page[strings.Index(page, "</head>"):]
	}
	return strings.NewReplacer(svg.Style, "", svg.Script, "").Replace(page)
}

func TestGolden(t *testing.T) {
	loop, healthy := side(fixture.Loop()), side(fixture.Healthy())
	for _, format := range []Format{SVG, HTML, Folded, Speedscope} {
		golden.Check(t, "loop"+string(format), withoutAssets(exported(format, loop, Options{})))
	}
	golden.Check(t, "defect.html", withoutAssets(exported(HTML, side(fixture.Searched()), Options{})))
	golden.Check(t, "raw.folded", exported(Folded, loop, Options{Raw: true}))
	golden.Check(t, "inconclusive.html", withoutAssets(exported(HTML, side(fixture.Inconclusive()), Options{})))
	golden.Check(t, "diff.html", withoutAssets(compared(HTML, loop, healthy)))
}

func TestFormatOf(t *testing.T) {
	for name, want := range map[string]Format{"a.SVG": SVG, "x/a.b.pb.gz": Pprof, "a.speedscope.json": Speedscope, "a.json": "", "md": ""} {
		if got, ok := FormatOf(name); got != want || ok != (want != "") {
			t.Errorf("FormatOf(%q) = %q, %v", name, got, ok)
		}
	}
}

func TestWithoutProfileOnlyReportsAreWritten(t *testing.T) {
	r, d := fixture.Inconclusive()
	for _, extension := range Extensions() {
		var out bytes.Buffer
		format := Format(extension)
		err := Write(&out, format, r, d, Options{})
		if format == HTML || format == Markdown {
			if err != nil || !strings.Contains(out.String(), "watch-secrets") {
				t.Errorf("%s: error %v, output %q", format, err, &out)
			}
		} else if !errors.Is(err, errNoSamples) || out.Len() > 0 {
			t.Errorf("%s: error %v after %d bytes", format, err, out.Len())
		}
	}
	if err := WriteDiff(io.Discard, SVG, compare.Run(side(fixture.Loop()), side(r, d))); err == nil {
		t.Error("a differential graph was drawn from one profile")
	}
}

func TestPprofHasLabels(t *testing.T) {
	p := must(profile.ParseData([]byte(exported(Pprof, side(fixture.Loop()), Options{}))))
	var nanos int64
	for _, s := range p.Sample {
		if s.HasLabel("controller", "widget") && s.HasLabel("trigger", "unstable-order: Widget shop/blue, status.parts, written by manager") {
			nanos += s.Value[0]
		}
	}
	if nanos != 15.2e9 {
		t.Errorf("the trigger's controller has %d ns, want 15.2 s", nanos)
	}
	if len(p.Comments) != 1 || p.Comments[0] != pprofwire.ExportComment {
		t.Errorf("the comments %q do not mark it as an export", p.Comments)
	}
}

// readers return the nanoseconds of each stack in an export, as its frames from the outermost, a line each.
var readers = map[Format]func(string) map[string]int64{
	Pprof: func(file string) map[string]int64 { return stacksOf(must(profile.ParseData([]byte(file)))) },
	Folded: func(file string) map[string]int64 {
		out := map[string]int64{}
		for line := range strings.Lines(file) {
			space := strings.LastIndexByte(line, ' ')
			stack := strings.NewReplacer(";", "\n", `\x3b`, ";").Replace(line[:space])
			out[stack] += must(strconv.ParseInt(strings.TrimSpace(line[space:]), 10, 64))
		}
		return out
	},
	Speedscope: func(file string) map[string]int64 {
		var f speedscopeFile
		must(0, json.Unmarshal([]byte(file), &f))
		out := map[string]int64{}
		for i, sample := range f.Profiles[0].Samples {
			var names []string
			for _, frame := range sample {
				names = append(names, f.Shared.Frames[frame].Name)
			}
			out[strings.Join(names, "\n")] += f.Profiles[0].Weights[i]
		}
		return out
	},
}

func stacksOf(p *profile.Profile) map[string]int64 {
	out := map[string]int64{}
	for _, s := range p.Sample {
		var names []string
		for _, location := range s.Location {
			for _, line := range location.Line {
				names = append(names, line.Function.Name)
			}
		}
		slices.Reverse(names)
		out[strings.Join(names, "\n")] += s.Value[len(s.Value)-1]
	}
	return out
}

func TestHostileNamesAddNoFrame(t *testing.T) {
	s := hostile()
	want := map[string]int64{}
	for _, sample := range s.Detail.Samples {
		var names []string
		for _, f := range s.Detail.Stacks.Frames(sample.Stack) {
			names = append(names, safetext.Line(f.Function))
		}
		want[strings.Join(names, "\n")] += sample.Nanos
	}
	for format, read := range readers {
		if got := read(exported(format, s, Options{Raw: true})); !maps.Equal(got, want) {
			t.Errorf("%s holds %v, want %v", format, got, want)
		}
	}
}

func TestHostileNamesLeaveValidText(t *testing.T) {
	for _, format := range []Format{SVG, HTML, Markdown, Folded, Speedscope} {
		if out := exported(format, hostile(), Options{Command: []string{fixture.Hostile}}); out != safetext.Lines(out) {
			t.Errorf("%s holds control characters", format)
		}
	}
	for _, file := range []string{exported(SVG, hostile(), Options{}), compared(SVG, hostile(), side(fixture.Healthy()))} {
		if err := xml.Unmarshal([]byte(file), new(struct{})); err != nil {
			t.Errorf("not XML: %v", err)
		}
	}
}

func TestHugeProfileMakesAModestGraph(t *testing.T) {
	s := side(fixture.Searched())
	for i := range 60000 {
		fixture.Add(s.Detail, 0, "widget", fmt.Sprintf("shop.a%d shop.b%d", i%300, i/300), 1e-5*float64(1+i%7))
	}
	if out := exported(SVG, s, Options{}); len(out) > 1<<20 || !strings.Contains(out, "shop.a299") {
		t.Errorf("%d bytes, or a wide frame is missing", len(out))
	}
}
