package agent

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/churnctl/churnctl/agent/internal/pause"
	"github.com/churnctl/churnctl/internal/extract/metrics"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// APIServer stands for a pod's name in the target of the API server's own metrics, which has no namespace.
const APIServer = "kube-apiserver"

const (
	apiServerPatience = 20 * time.Second
	// lastScrape is what an interrupted capture may spend on the API server's metrics.
	lastScrape = 4 * time.Second
)

// measureAPIServer reads the API server's metrics, which count the reads that no watch shows. The
// page runs to megabytes, so it is read three times: at the start, in the middle and at the end.
func (l *live) measureAPIServer(ctx context.Context, emit func(*churnv1.Record)) {
	start := time.Now()
	var first float64
	for i := range time.Duration(3) {
		interrupted := !pause.For(ctx, time.Until(start.Add(i*l.Duration/2)))
		scraping, patience := ctx, apiServerPatience
		if interrupted {
			scraping, patience = context.WithoutCancel(ctx), lastScrape
		}
		at := time.Now()
		page, err := l.apiServerMetrics(scraping, patience)
		switch {
		case err != nil && i == 0 && ctx.Err() == nil:
			emit(&churnv1.Record{TimeUnixNano: at.UnixNano(), Signal: &churnv1.Record_Gap{Gap: apiServerGap(err)}})
			return
		case err == nil && (i == 0 || startTime(page) == first):
			// Behind a load balancer another API server may answer, whose counters are not the first one's.
			first = startTime(page)
			emit(apiServerRecord(at, page))
		}
		if interrupted {
			return
		}
	}
}

func apiServerRecord(at time.Time, m *churnv1.Metrics) *churnv1.Record {
	return &churnv1.Record{TimeUnixNano: at.UnixNano(), Target: &churnv1.Target{Pod: APIServer}, Signal: &churnv1.Record_Metrics{Metrics: m}}
}

func (l *live) apiServerMetrics(ctx context.Context, patience time.Duration) (*churnv1.Metrics, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	body, err := l.typed.Discovery().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").MaxRetries(0).Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return metrics.Parse(body)
}

func startTime(page *churnv1.Metrics) float64 {
	for _, s := range page.GetSeries() {
		if s.GetName() == "process_start_time_seconds" {
			return s.GetValue()
		}
	}
	return 0
}

func apiServerGap(err error) *churnv1.Gap {
	gap := &churnv1.Gap{Stage: churnv1.Gap_STAGE_SCRAPE, Reason: "the API server's metrics, which count reads, were not read"}
	if apierrors.IsForbidden(err) {
		gap.Advice = "They take get on the non-resource URL `/metrics`."
	} else {
		gap.Reason += ": " + strings.ToValidUTF8(err.Error(), "?")
	}
	return gap
}
