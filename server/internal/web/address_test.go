package web

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/history"
)

var noon = time.Date(2026, 1, 10, 12, 0, 0, 0, time.UTC)

func parse(query string) (address, error) {
	r := httptest.NewRequest(http.MethodGet, "/operator", nil)
	r.URL.RawQuery = query
	return parseAddress(r, noon)
}

// A link must lead back to the same view, and any period must make a chart of bounded size.
func FuzzAddress(f *testing.F) {
	for _, seed := range []string{
		"", "since=22:00&until=06:00", "since=7d&from=3h&to=2h&other-from=2026-01-09T03:15&other-to=2026-01-09T04:00",
		"cluster=a%26b&workload=%3Cx%3E%23", "since=0001-01-01T00:00&until=9999-01-01T00:00", "since=1ms", "until=0001-01-01T00:00",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, query string) {
		a, err := parse(query)
		if err != nil {
			return
		}
		link, err := url.Parse(a.String())
		if err != nil || link.Path != "./operator" {
			t.Fatalf("%q gives the link %s: %v", query, a, err)
		}
		if again, err := parse(link.RawQuery); err != nil || again.String() != a.String() || again.Period != a.Period {
			t.Errorf("%q gives %s, and that gives %s: %v", query, a, again, err)
		}
		if ticks := newCharts(&operator{}, a).Ticks; len(ticks) > maxTicks {
			t.Errorf("%q has %d ticks", query, len(ticks))
		}
	})
}

func TestChartsOfLastNight(t *testing.T) {
	at := func(clock string) time.Time {
		a, err := parse("since=" + clock)
		if err != nil {
			t.Fatal(err)
		}
		return a.Period.Start
	}
	image := func(name, start, end string) *churnv1.ImagePeriod {
		return &churnv1.ImagePeriod{Image: "example.com/" + name, StartUnixNano: at(start).UnixNano(), EndUnixNano: at(end).UnixNano()}
	}
	o := &operator{
		images: []*churnv1.ImagePeriod{image("op:1", "13:00", "15:00"), image("op:2", "15:00", "02:01"), image("op:3", "02:00", "11:00")},
		Incidents: []*churnv1.Incident{{Cause: "field-fight", LastSeenUnixNano: at("11:00").UnixNano(), Episodes: []*churnv1.Incident_Episode{
			{StartUnixNano: at("14:00").UnixNano(), EndUnixNano: at("14:30").UnixNano()}, {StartUnixNano: at("04:00").UnixNano()},
		}}},
		activity: history.Operator{Cores: []report.Point{
			{Window: report.Window{Start: at("21:00"), End: at("23:00")}, Value: 0.1},
			{Window: report.Window{Start: at("04:00"), End: at("05:00")}, Value: 0.9},
			{Window: report.Window{Start: at("07:00"), End: at("08:00")}, Value: 5},
		}},
	}
	night, _ := parse("since=22:00&until=06:00")
	c := newCharts(o, night)
	if cpu := c.Series[0]; cpu.Mean != "0.50" || cpu.Peak != "0.90" || strings.Count(cpu.Area, "M") != 2 || c.Series[1].Area != "" {
		t.Errorf("unknown time counts as zero, or time outside the period counts: %+v", c.Series)
	}
	if want := (mark{"75.00%", "25.00%", "field-fight"}); len(c.Incidents) != 1 || c.Incidents[0] != want {
		t.Errorf("the incidents are marked %v, want %v", c.Incidents, want)
	}
	if len(c.Images) != 1 || c.Images[0].X != "50.00%" || c.Images[0].Label != "op:3" {
		t.Errorf("the images are marked %v", c.Images)
	}
	r := (&site{Config: Config{Window: 10 * time.Minute}}).release(o.imageChanges(night.Period)[0])
	if got := spanWords(r.Before) + ", " + spanWords(r.After); got != "10 Jan 01:50 to 02:00, 10 Jan 02:01 to 02:11" {
		t.Errorf("the release is judged by %s", got)
	}
}

// A week's chart has long steps, and the last minutes of one may hold nothing of an operator that has gone.
func TestAnOperatorThatHasGoneIsLastSeenWhenItRan(t *testing.T) {
	week, _ := parse("since=7d")
	step := report.Window{Start: noon.Add(-3 * time.Hour), End: noon.Add(-2 * time.Hour)}
	o := &operator{activity: history.Operator{Cores: []report.Point{{Window: step}}}}
	if got := o.lastSeen(week.Period); got != step {
		t.Errorf("by its chart alone it was last seen in %v, want %v", got, step)
	}
	gone := step.Start.Add(9 * time.Minute)
	o.images = []*churnv1.ImagePeriod{{StartUnixNano: step.Start.UnixNano(), EndUnixNano: gone.UnixNano()}}
	if got := o.lastSeen(week.Period); !got.End.Equal(gone) || length(got) != 0 {
		t.Errorf("it was last seen in %v, want at %v", got, gone)
	}
}
