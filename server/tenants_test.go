package server

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// reordering returns half a minute in which each of some Widgets has its list reordered at that period.
func reordering(end time.Time, namespace string, objects int, period time.Duration) (records []*churnv1.Record) {
	for i := range objects {
		name := fmt.Sprint(namespace, "-widget-", i)
		for n := range uint64(30 * time.Second / period) {
			at := end.Add(-30*time.Second + time.Duration(n)*period + time.Duration(i)*time.Millisecond)
			r := change(at, namespace, name)
			c, writers := r.GetChange(), []string{"widget-operator"}
			c.Object.Uid, c.ResourceVersion, c.Detail = name, fmt.Sprint(at.UnixMicro()), churnv1.Change_DETAIL_FULL
			c.Managers = []*churnv1.Manager{{Name: writers[0], Subresource: "status", TimeUnix: at.Unix(), Stamped: true}}
			order := func(n uint64) *churnv1.Value {
				text := []string{`["a","b","c"]`, `["c","a","b"]`, `["b","c","a"]`}[n%3]
				return &churnv1.Value{Text: text, Hash: 1 + n%3, TimelessHash: 1 + n%3, UnorderedHash: 9, ItemCount: 3}
			}
			c.Fields = []*churnv1.FieldChange{{
				Path: "status.members", Op: churnv1.FieldChange_OP_REORDER, Before: order(n), After: order(n + 1),
				ManagersBefore: writers, ManagersAfter: writers,
			}}
			records = append(records, r)
		}
	}
	return records
}

func TestTenantsWithOneFaultHaveAnIncidentEach(t *testing.T) {
	s := start(t, config{
		AnalysisPeriod: 200 * time.Millisecond, AnalysisWindow: time.Hour,
		TokenFile: tokenFile(t, "admin read,write", "shop read,silence shop", "bank read,silence bank"),
	})
	// The bank has more objects than a report lists, and each is busier than the shop's.
	wantRate := map[string]float64{"bank": 120 * 2, "shop": 1}
	now := time.Now()
	records := append(reordering(now, "bank", 120, time.Second/2), reordering(now, "shop", 1, time.Second)...)
	check(must(churnv1.NewIngestServiceClient(s.dial(token("admin"))).Ingest(t.Context())).Send(
		&churnv1.IngestRequest{Sender: "agent", Sequence: 1, Records: records}))
	s.awaitIncidents(token("admin"), 2)

	own := map[string]*churnv1.Incident{}
	for tenant, other := range map[string]string{"shop": "bank", "bank": "shop"} {
		in := s.awaitIncidents(token(tenant), 1)[0]
		if own[tenant] = in; strings.Contains(in.String(), other) || !strings.Contains(in.GetSummary(), "status.members") {
			t.Errorf("%s sees %v", tenant, in)
		}
		if got := in.GetChangesPerSecond(); math.Abs(got/wantRate[tenant]-1) > 0.15 {
			t.Errorf("%s has %.2f changes a second, want %.0f", tenant, got, wantRate[tenant])
		}
		evidence := fmt.Sprint(must(query(s.dial(token("admin")), &churnv1.QueryRequest{Incident: in.GetFingerprint()})))
		if !strings.Contains(evidence, tenant+"-widget") || strings.Contains(evidence, other) {
			t.Errorf("the evidence of %s is not its own", tenant)
		}
	}

	silence := func(fingerprint string) error {
		req := &churnv1.SilenceRequest{Fingerprint: fingerprint, DurationNano: int64(time.Hour)}
		_, err := churnv1.NewIncidentServiceClient(s.dial(token("shop"))).Silence(t.Context(), req)
		return err
	}
	wantRefusal(t, silence(own["bank"].GetFingerprint()), codes.NotFound, "no incident")
	// The fingerprint in the tenant's own report names their incident.
	check(silence(strings.TrimSuffix(own["shop"].GetFingerprint(), "-shop")))
	for _, in := range s.awaitIncidents(token("admin"), 2) {
		if (in.GetSilence() != nil) != (in.GetNamespace() == "shop") {
			t.Errorf("after the shop's silence, %s has %v", in.GetNamespace(), in.GetSilence())
		}
	}
}

func TestATenantsChartSaysWhoseChangesItCounts(t *testing.T) {
	s := start(t, config{TokenFile: tokenFile(t, "agent write", "tenant read shop", "everyone read")})
	check(upload(s.dial(token("agent")), scraped(time.Now(), "shop", "shop:1")))
	for _, page := range []string{"/", "/operator?namespace=shop&workload=Deployment/shop-operator"} {
		for reader, partial := range map[string]bool{"tenant": true, "everyone": false} {
			got := s.get(page, token(reader))
			if !strings.Contains(got.body, "Changes a second") || strings.Contains(got.body, "in your namespaces") != partial {
				t.Errorf("%s shows %s:\n%s", page, reader, got.body)
			}
		}
	}
}
