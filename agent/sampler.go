package agent

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/churnctl/churnctl/agent/internal/sampler"
	"github.com/churnctl/churnctl/internal/client/protocol"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// nodeSampler is the scrapers' source of CPU profiles where pprof is missing.
type nodeSampler struct{ sampler *sampler.Sampler }

func (nodeSampler) String() string { return protocol.SamplerSource }

func (n nodeSampler) Profile(ctx context.Context, c *corev1.ContainerStatus, d time.Duration, burst bool) ([]*churnv1.Record, error) {
	r, err := n.sampler.Profile(ctx, sampler.Request{ContainerID: c.ContainerID, Image: c.ImageID, Duration: d, Burst: burst})
	if err != nil {
		return nil, err
	}
	return sampledRecords(r), nil
}

// sampledRecords returns a profile and its gaps, as yet without a target.
func sampledRecords(r *sampler.Result) []*churnv1.Record {
	at := r.Start.UnixNano()
	records := []*churnv1.Record{{TimeUnixNano: at, Signal: &churnv1.Record_Profile{Profile: &churnv1.Profile{
		Kind: churnv1.Profile_KIND_CPU, Source: churnv1.Profile_SOURCE_PERF, Pprof: r.Pprof,
	}}}}
	for _, g := range r.Gaps {
		records = append(records, &churnv1.Record{TimeUnixNano: at, Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{
			Stage: churnv1.Gap_STAGE_SCRAPE, EndUnixNano: time.Now().UnixNano(), Count: g.Count, Reason: g.Reason, Advice: g.Advice,
		}}})
	}
	return records
}
