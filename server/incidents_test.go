package server

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/inventory"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/testutil"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// blameChanges finds a loop in each operator whose namespace has a change, and names every object that it was shown.
func blameChanges(c *capture.Capture) (*report.Report, *report.Detail) {
	r := &report.Report{Schema: report.Schema, Verdict: report.Healthy}
	for _, p := range c.Processes {
		t := p.Target
		r.Processes = append(r.Processes, report.Process{Namespace: t.GetNamespace(), Pod: t.GetPod(), Workload: t.GetWorkload(), Image: t.GetImage(), Verdict: report.Healthy})
		f := report.Finding{
			Cause: "field-fight", Confidence: report.High, Fingerprint: "f0" + t.GetNamespace() + c.Cluster, Cores: 0.5,
			Namespace: t.GetNamespace(), Pod: t.GetPod(), Workload: t.GetWorkload(),
		}
		var own bool
		changed := c.Summarize()
		for _, key := range slices.SortedFunc(maps.Keys(changed), inventory.Key.Compare) {
			o := changed[key].Ref
			own = own || o.GetNamespace() == t.GetNamespace()
			f.Objects = append(f.Objects, report.Object{Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()})
			f.Summary += o.GetName() + " flips. "
		}
		if own {
			r.Verdict, r.Findings = report.Unhealthy, append(r.Findings, f)
		}
	}
	return r, &report.Detail{Stacks: c.Stacks, Profiled: make([]time.Duration, len(r.Processes))}
}

// analysing returns options under which whatever was just sent stays in the window.
func analysing(o config) config {
	o.AnalysisPeriod, o.AnalysisWindow, o.analyze = 50*time.Millisecond, time.Hour, blameChanges
	return o
}

func (s *running) awaitIncidents(token string, n int) (incidents []*churnv1.Incident) {
	conn := s.dial(token)
	testutil.Eventually(s.T, fmt.Sprint(n, " incidents have evidence"), func() bool {
		incidents = listIncidents(conn)
		return len(incidents) == n && strings.Count(fmt.Sprint(incidents), "has_evidence") == n
	})
	return incidents
}

func TestAnIncidentAlertsIsSilencedAndSurvivesARestart(t *testing.T) {
	s := start(t, analysing(config{TokenFile: tokenFile(t, "admin read,write,silence,metrics")}))
	admin := token("admin")
	check(upload(s.dial(admin), scraped(time.Now(), "shop", "shop:1"), change(time.Now(), "shop", "basket")))
	in := s.awaitIncidents(admin, 1)[0]
	if in.GetFingerprint() != "f0shop" || in.GetImage() != "shop:1" || in.GetEndUnixNano() != 0 || in.GetEpisodeCount() != 1 {
		t.Errorf("incident: %v", in)
	}
	wantSeries := func(name string, value float64) {
		t.Helper()
		line := fmt.Sprintf(`churn_incident_%s{cause="field-fight",cluster="",fingerprint="f0shop",namespace="shop",workload="Deployment/shop-operator"} %g`, name, value)
		if !strings.Contains(s.get("/metrics", admin).body, line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
	wantSeries("open", 1)
	wantSeries("cores", 0.5)
	wantSeries("silenced", 0)

	service := churnv1.NewIncidentServiceClient(s.dial(admin))
	silence := func(fingerprint string, d time.Duration) error {
		_, err := service.Silence(t.Context(), &churnv1.SilenceRequest{Fingerprint: fingerprint, DurationNano: int64(d), Reason: "known"})
		return err
	}
	silences := func() []*churnv1.Silence { return must(service.ListSilences(t.Context(), nil)).GetSilences() }
	wantRefusal(t, silence("f0shop", 0), codes.InvalidArgument, "must expire")
	wantRefusal(t, silence("typo", time.Hour), codes.NotFound, "churnctl incidents")
	check(silence("f0", time.Hour))

	s.stop()
	s = start(t, s.config)
	service = churnv1.NewIncidentServiceClient(s.dial(admin))
	wantSeries("silenced", 1)
	if got := silences(); len(got) != 1 || got[0].GetAuthor() != "admin" || got[0].GetFingerprint() != "f0shop" {
		t.Errorf("silences: %v", got)
	}
	if again := s.awaitIncidents(admin, 1)[0]; again.GetStartUnixNano() != in.GetStartUnixNano() || again.GetEpisodeCount() != 1 {
		t.Errorf("after the restart: %v", again)
	}
	must(service.Unsilence(t.Context(), &churnv1.UnsilenceRequest{Fingerprint: "f0shop"}))
	wantSeries("silenced", 0)
	check(silence("f0shop", time.Millisecond))
	testutil.Eventually(t, "the silence expires", func() bool { return len(silences()) == 0 })
	wantSeries("silenced", 0)
}

func TestEvidenceOutlivesTheRecords(t *testing.T) {
	o := analysing(config{Insecure: true})
	o.AnalysisWindow = 7 * day
	s, then := start(t, o), time.Now().Add(-3*day)
	check(upload(s.dial(""), scraped(then, "shop", "shop:1"), change(then, "shop", "basket")))
	s.awaitIncidents("", 1)
	s.stop()

	s = start(t, config{DataDir: s.DataDir, Insecure: true, Retention: time.Nanosecond, analyze: blameChanges})
	conn := s.dial("")
	testutil.Eventually(t, "retention drops the records", func() bool { return !strings.Contains(fmt.Sprint(must(query(conn, nil))), "basket") })
	if got := must(query(conn, &churnv1.QueryRequest{Incident: "f0shop"})); len(got) != 2 {
		t.Errorf("the evidence is %v", got)
	}
	if page := s.get("/incidents/f0shop", ""); page.code != 200 || !strings.Contains(page.body, "basket flips") {
		t.Errorf("the report answers %d without the finding", page.code)
	}
}

func TestATenantLearnsNothingOfOtherNamespaces(t *testing.T) {
	s := start(t, analysing(config{TokenFile: tokenFile(t, "admin read,write,silence", "tenant read,silence shop")}))
	admin, now := s.dial(token("admin")), time.Now()
	check(upload(admin, scraped(now, "shop", "shop:1"), change(now, "shop", "basket"), scraped(now, "bank", "bank:1"), change(now, "bank", "bank-vault"), change(now, "", "bank-global")))
	must(churnv1.NewIngestServiceClient(admin).Heartbeat(t.Context(), &churnv1.HeartbeatRequest{Agent: &churnv1.Agent{Name: "bank-agent"}, Nodes: []string{"bank-node"}}))
	s.awaitIncidents(token("admin"), 2)
	for _, fingerprint := range []string{"f0bank", "f0shop"} {
		must(churnv1.NewIncidentServiceClient(admin).Silence(t.Context(), &churnv1.SilenceRequest{Fingerprint: fingerprint, DurationNano: int64(day)}))
	}

	for caller, seesAll := range map[string]bool{"admin": true, "tenant": false} {
		conn := s.dial(token(caller))
		queries := churnv1.NewQueryServiceClient(conn)
		for name, answer := range map[string]string{
			"records":         fmt.Sprint(must(query(conn, nil))),
			"evidence":        fmt.Sprint(must(query(conn, &churnv1.QueryRequest{Incident: "f0shop"}))),
			"targets":         must(queries.ListTargets(t.Context(), nil)).String(),
			"images":          must(queries.ListImages(t.Context(), nil)).String(),
			"incidents":       fmt.Sprint(listIncidents(conn)),
			"silences":        must(churnv1.NewIncidentServiceClient(conn).ListSilences(t.Context(), nil)).String(),
			"overview":        s.get("/", token(caller)).body,
			"incident's page": s.get("/incidents/f0shop", token(caller)).body,
			"operator's page": s.get("/operator?namespace=shop&workload=Deployment/shop-operator", token(caller)).body,
		} {
			if !strings.Contains(answer, "shop") || strings.Contains(answer, "bank") != seesAll {
				t.Errorf("%s for %s: %.600s", name, caller, answer)
			}
		}
	}

	tenant := s.dial(token("tenant"))
	_, err := query(tenant, &churnv1.QueryRequest{Namespace: "bank"})
	wantRefusal(t, err, codes.PermissionDenied, `in namespace "bank"`)
	_, err = query(tenant, &churnv1.QueryRequest{Incident: "f0bank"})
	wantRefusal(t, err, codes.NotFound, "no incident")
	_, err = churnv1.NewIncidentServiceClient(tenant).Unsilence(t.Context(), &churnv1.UnsilenceRequest{Fingerprint: "f0bank"})
	wantRefusal(t, err, codes.NotFound, "no incident")
	_, err = query(admin, &churnv1.QueryRequest{Incident: "f0"})
	wantRefusal(t, err, codes.InvalidArgument, "give more of it")
	must(query(tenant, &churnv1.QueryRequest{Incident: "f0"}))
	for path, want := range map[string]int{"/incidents/f0bank": 404, "/operator?namespace=bank&workload=Deployment/bank-operator": 403} {
		if got := s.get(path, token("tenant")); got.code != want {
			t.Errorf("%s answers %d, want %d", path, got.code, want)
		}
	}
}
