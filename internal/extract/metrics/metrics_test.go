package metrics

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const scrape = `# HELP process_cpu_seconds_total CPU.
# TYPE process_cpu_seconds_total counter
process_cpu_seconds_total 1.25e+02
go_threads 9
go_goroutines NaN
acme_workqueue_depth{name="a \"b\",\n}\\",priority=""} 3
container_cpu_cfs_periods_total{pod="p"} 7 1767323045000
workqueue_work_duration_seconds_bucket{name="w",le="+Inf"} 120
workqueue_work_duration_seconds_count{name="w"} 120
`

func show(m *churnv1.Metrics) (lines []string) {
	for _, s := range m.GetSeries() {
		lines = append(lines, fmt.Sprintf("%s %q %v %d", s.GetName(), s.GetLabels(), s.GetValue(), s.GetTimeUnixNano()))
	}
	return lines
}

func TestParseAgreesWithPrometheus(t *testing.T) {
	got, err := Parse(strings.NewReader(scrape))
	if err != nil {
		t.Fatal(err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(scrape))
	if err != nil {
		t.Fatal(err)
	}
	want := &churnv1.Metrics{}
	for _, name := range []string{"process_cpu_seconds_total", "acme_workqueue_depth", "container_cpu_cfs_periods_total", "workqueue_work_duration_seconds_count"} {
		m := families[name].GetMetric()[0]
		s := &churnv1.Metrics_Series{Name: name, Value: m.GetCounter().GetValue() + m.GetUntyped().GetValue(), TimeUnixNano: m.GetTimestampMs() * 1e6, Labels: map[string]string{}}
		for _, l := range m.GetLabel() {
			s.Labels[l.GetName()] = l.GetValue()
		}
		want.Series = append(want.Series, s)
	}
	if !proto.Equal(got, want) {
		t.Errorf("got %q\nwant %q", show(got), show(want))
	}
}

func TestACutScrapeNeverGivesAWrongValue(t *testing.T) {
	whole, _ := Parse(strings.NewReader(scrape))
	for n := range len(scrape) {
		f, _ := ParseFile(strings.NewReader(scrape[:n]))
		for _, s := range f.Scrapes {
			if got := show(s.Metrics); !slices.Equal(got, show(whole)[:len(got)]) {
				t.Errorf("cut at %d: %q", n, got)
			}
		}
	}
	if f, _ := ParseFile(strings.NewReader(strings.TrimSpace(scrape))); len(f.Damaged) > 0 {
		t.Error("a count that its bucket confirms was left out")
	}
	if f, _ := ParseFile(strings.NewReader(scrape[:len(scrape)-2])); !slices.Equal(f.Damaged, []int{9}) {
		t.Errorf("damaged lines = %v, want 9", f.Damaged)
	}
}

func TestScrapesInOneFile(t *testing.T) {
	f, err := ParseFile(strings.NewReader("Fri Jan  2 03:04:05 UTC 2026\n" + scrape + "# 2026-01-02T03:04:15Z\n" + scrape))
	if err != nil || len(f.Scrapes) != 2 {
		t.Fatalf("%d scrapes, %v", len(f.Scrapes), err)
	}
	if gap := f.Scrapes[1].Time.Sub(f.Scrapes[0].Time); gap != 10*time.Second || len(f.Scrapes[1].Metrics.GetSeries()) != 4 {
		t.Errorf("%v apart: %q", gap, show(f.Scrapes[1].Metrics))
	}
}

func TestARepeatedSeriesDoesNotEndAScrape(t *testing.T) {
	const cpu, date = "process_cpu_seconds_total 1.25e+02\n", "2026-01-02T03:04:05Z\n"
	whole, _ := Parse(strings.NewReader(scrape))
	inItsFamily := strings.Replace(scrape, cpu, cpu+"process_cpu_seconds_total 7\n", 1)
	twoRegistries := "# TYPE process_cpu_seconds_total counter\n" + cpu + scrape
	for _, page := range []string{inItsFamily, twoRegistries} {
		if got, err := Parse(strings.NewReader(page)); err != nil || !proto.Equal(got, whole) {
			t.Errorf("a page gives %q, %v", show(got), err)
		}
	}
	for _, page := range []string{inItsFamily, date + twoRegistries} {
		f, err := ParseFile(strings.NewReader(page + page))
		if err != nil || len(f.Scrapes) != 2 || !proto.Equal(f.Scrapes[0].Metrics, whole) || !proto.Equal(f.Scrapes[1].Metrics, whole) {
			t.Errorf("a file of two pages gives %v, %v", f, err)
		}
	}
	if f, _ := ParseFile(strings.NewReader(cpu + cpu)); len(f.Scrapes) != 2 {
		t.Errorf("one series that was picked from two pages gives %v", f)
	}
}

func TestOpenMetricsIsNotMisread(t *testing.T) {
	const page = "go_goroutines 1\nprocess_cpu_seconds_total 2 1767323045\nworkqueue_adds_total 3 # {trace=\"a\"} 1\n"
	if f, err := ParseFile(strings.NewReader(page)); err != nil || !slices.Equal(f.Damaged, []int{2, 3}) {
		t.Errorf("got %v, %v", f, err)
	}
}

func TestOtherTextIsRefused(t *testing.T) {
	for _, s := range []string{"", "404 page not found\n", "<html></html>"} {
		if _, err := Parse(strings.NewReader(s)); !errors.Is(err, ErrNotMetrics) {
			t.Errorf("Parse(%q): %v", s, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(scrape)
	f.Fuzz(func(t *testing.T, s string) {
		m, _ := Parse(strings.NewReader(s))
		if _, err := proto.Marshal(m); err != nil {
			t.Error(err)
		}
	})
}
