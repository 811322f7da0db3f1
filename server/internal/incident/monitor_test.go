package incident

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/server/internal/digest"
	"github.com/churnctl/churnctl/storage"
	"github.com/churnctl/churnctl/storage/bolt"
)

// loopInChanges takes any change for a loop.
func loopInChanges(c *capture.Capture) (*report.Report, *report.Detail) {
	r := &report.Report{Verdict: report.Healthy}
	for _, p := range c.Processes {
		r.Processes = append(r.Processes, report.Process{Namespace: "shop", Pod: "shop-0", Image: p.Target.GetImage(), Verdict: report.Healthy})
	}
	if all := c.Summarize().Tally(); all.Count > 0 {
		r.Findings = []report.Finding{{
			Fingerprint: "f0" + c.Cluster, Namespace: "shop", Pod: "shop-0", Confidence: report.Medium,
			Window: report.Window{Start: time.Unix(0, all.First), End: time.Unix(0, all.Last)},
		}}
	}
	return r, nil
}

// timeline drives a monitor by the minute, through the last few hours.
type timeline struct {
	*testing.T
	*Monitor
	Ledger   *Ledger
	db       *bolt.Store
	zero     time.Time
	minute   int
	sequence uint64
}

func newTimeline(t *testing.T) *timeline {
	db, err := bolt.Open(t.TempDir(), bolt.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	m := &Monitor{Store: db, Summaries: digest.New(db), Analyze: loopInChanges, Period: time.Minute, Window: 10 * time.Minute, Log: slog.New(slog.DiscardHandler)}
	l := &timeline{T: t, Monitor: m, Ledger: NewLedger(db), db: db, zero: time.Now().Add(-5 * time.Hour).Truncate(time.Hour)}
	return l
}

func (l *timeline) check(err error) {
	if l.Helper(); err != nil {
		l.Fatal(err)
	}
}

func (l *timeline) roundAt(now time.Time) error {
	return l.pass(l.Context(), func() time.Time { return now })
}

// catchUp runs the round that notes late data, and the one that analyses it.
func (l *timeline) catchUp() { l.check(errors.Join(l.roundAt(time.Now()), l.roundAt(time.Now()))) }

func (l *timeline) list(req *churnv1.ListIncidentsRequest) []*churnv1.Incident {
	incidents, err := l.Ledger.List(req)
	l.check(err)
	return incidents
}

func (l *timeline) at(minute int) time.Time { return l.zero.Add(time.Duration(minute) * time.Minute) }

func (l *timeline) send(minute int, cluster, image string, looping bool) {
	l.sequence++
	at := l.at(minute).UnixNano()
	batch := &churnv1.IngestRequest{Sender: "agent", Sequence: l.sequence, Records: []*churnv1.Record{
		{Cluster: cluster, TimeUnixNano: at, Target: &churnv1.Target{Namespace: "shop", Pod: "shop-0", Image: image}, Signal: &churnv1.Record_Status{Status: &churnv1.TargetStatus{}}},
	}}
	if looping {
		batch.Records = append(batch.Records, &churnv1.Record{Cluster: cluster, TimeUnixNano: at, Signal: &churnv1.Record_Change{Change: &churnv1.Change{}}})
	}
	l.check(l.db.Append(batch))
}

// until passes time. With no image, the agent is silent.
func (l *timeline) until(minute int, image string, looping bool) {
	for l.minute < minute {
		if l.minute++; image != "" {
			l.send(l.minute, "", image, looping)
		}
		l.check(l.roundAt(l.at(l.minute).Add(time.Second)))
	}
}

func (l *timeline) expect(want string) {
	l.Helper()
	minute := func(at int64) string {
		if at == 0 {
			return "now"
		}
		return fmt.Sprint(time.Unix(0, at).Sub(l.zero).Minutes())
	}
	var got []string
	for _, in := range l.list(nil) {
		text := fmt.Sprintf("%s %s-%s:", in.GetFingerprint(), minute(in.GetStartUnixNano()), minute(in.GetEndUnixNano()))
		for _, e := range in.GetEpisodes() {
			text += fmt.Sprintf(" %s-%s%v", minute(e.GetStartUnixNano()), minute(e.GetEndUnixNano()), e.GetImages())
		}
		if int(in.GetEpisodeCount()) != len(in.GetEpisodes()) {
			l.Errorf("%s counts %d episodes", text, in.GetEpisodeCount())
		}
		got = append(got, text)
	}
	if strings.Join(got, "; ") != want {
		l.Errorf("at minute %d: %q, want %q", l.minute, got, want)
	}
}

func TestALoopThatComesAndGoesIsOneIncident(t *testing.T) {
	l := newTimeline(t)
	l.until(2, "v1", false)
	l.expect("")
	l.until(6, "v1", true)
	l.until(8, "v2", true)
	l.expect("f0 3-now: 3-now[v1 v2]")
	l.until(14, "v2", false)
	l.expect("f0 3-8: 3-8[v1 v2]")
	l.until(20, "v2", false)
	l.until(22, "v3", true)
	l.expect("f0 3-now: 3-8[v1 v2] 21-now[v3]")
	between := &churnv1.ListIncidentsRequest{SinceUnixNano: l.at(10).UnixNano(), UntilUnixNano: l.at(15).UnixNano()}
	if got := l.list(between); len(got) > 0 {
		t.Errorf("the pause has %v", got)
	}
}

func TestALoopStaysOneIncidentWhileItsCulpritComesAndGoes(t *testing.T) {
	l := newTimeline(t)
	var linked bool
	l.Analyze = func(c *capture.Capture) (*report.Report, *report.Detail) {
		r, d := loopInChanges(c)
		f := &r.Findings[0]
		f.Objects = []report.Object{{Kind: "Widget", Name: "basket"}}
		if !linked {
			f.Fingerprint, f.Namespace, f.Pod = "unlinked", "", ""
		}
		return r, d
	}
	l.until(15, "v1", true)
	l.expect("unlinked 1-now: 1-now[]")
	l.check(l.Ledger.SetSilence(&churnv1.Incident{Fingerprint: "unlinked"}, &churnv1.Silence{ExpiresUnixNano: time.Now().Add(time.Hour).UnixNano()}))
	for _, linked = range []bool{true, false, true} {
		l.until(l.minute+15, "v1", true)
		l.expect("f0 1-now: 1-now[v1]")
	}
	if in := l.list(nil)[0]; in.GetSilence().GetFingerprint() != "f0" || in.GetPod() != "shop-0" {
		t.Errorf("got %v", in)
	}
}

func TestSilenceOfTheAgentDoesNotEndAnIncidentAtOnce(t *testing.T) {
	l := newTimeline(t)
	l.until(3, "v1", true)
	l.until(20, "", false)
	l.expect("f0 1-now: 1-now[v1]")
	l.until(35, "", false)
	l.expect("f0 1-3: 1-3[v1]")
}

func TestLateDataIsAnalysedInEachCluster(t *testing.T) {
	l := newTimeline(t)
	for minute := 5; minute <= 15; minute++ {
		l.send(minute, "east", "v1", true)
		l.send(minute, "west", "v1", minute < 8)
	}
	l.catchUp()
	l.expect("f0east 5-15: 5-15[v1]; f0west 5-7: 5-7[v1]")

	inEast, inWest := l.list(nil)[0], l.list(nil)[1]
	entries, err := l.Ledger.load("east/")
	l.check(err)
	l.check(l.Ledger.Expire(0, entries[0].evidence.Bytes))
	discard := func(*churnv1.Record) error { return nil }
	east := l.Ledger.Evidence(inEast, discard)
	if west := l.Ledger.Evidence(inWest, discard); east != nil || !errors.Is(west, ErrGone) {
		t.Errorf("with room for the newer evidence only: %v and %v", east, west)
	}
	l.check(l.Ledger.SetSilence(inWest, &churnv1.Silence{ExpiresUnixNano: time.Now().Add(time.Hour).UnixNano()}))
	l.check(l.Ledger.Expire(time.Hour, 0))
	l.expect("f0west 5-7: 5-7[v1]")
	if err := l.Ledger.Evidence(inEast, discard); !errors.Is(err, ErrGone) {
		t.Errorf("an expired incident's evidence: %v", err)
	}
}

// The server was stopped, or a round took longer than a window.
func TestMinutesInWhichNoRoundRanAreAnalysedOnce(t *testing.T) {
	l := newTimeline(t)
	l.until(2, "v1", false)
	for l.minute < 45 {
		l.minute++
		l.send(l.minute, "", "v1", l.minute >= 11 && l.minute <= 23)
	}
	l.until(47, "v1", false)
	l.expect("f0 11-23: 11-23[v1]")
	analyses := 0
	l.Analyze = func(c *capture.Capture) (*report.Report, *report.Detail) {
		analyses++
		return loopInChanges(c)
	}
	if l.until(50, "v1", false); analyses != 3 {
		t.Errorf("three rounds made %d analyses", analyses)
	}
}

func TestALateWindowWaitsWhileItFills(t *testing.T) {
	l := newTimeline(t)
	for minute := 1; minute <= 3; minute++ {
		l.send(minute, "", "v1", true)
		l.check(l.roundAt(time.Now()))
		l.expect("")
	}
	l.check(l.roundAt(time.Now()))
	l.expect("f0 1-3: 1-3[v1]")
}

func TestTheReleasesLateWindowsAreAnalysed(t *testing.T) {
	l := newTimeline(t)
	l.send(5, "", "v1", true)
	l.send(25, "", "v1", true)
	// The migration leaves no marks for the analysis.
	marks, err := l.db.Marks(t.Context(), storage.TopicAnalysis, "")
	l.check(errors.Join(err, l.settle(t.Context(), window{until: time.Now().UnixNano()}, marks)))
	l.check(blob.Put(l.db, "late", "windows", fmt.Appendf(nil, "[%d]", l.at(20).UnixNano())))
	l.check(UpgradeLate(t.Context(), l.db, l.Window))
	l.catchUp()
	l.expect("f0 25-25: 25-25[v1]")
}

func TestOtherPodsMetricsDoNotCrowdOutTheEvidence(t *testing.T) {
	scrape := func(pod string) *churnv1.Record {
		metrics := &churnv1.Metrics{Series: []*churnv1.Metrics_Series{{Name: strings.Repeat("x", maxOthersBytes/3)}}}
		return &churnv1.Record{Target: &churnv1.Target{Namespace: "shop", Pod: pod}, Signal: &churnv1.Record_Metrics{Metrics: metrics}}
	}
	s := newSelection(&report.Report{Findings: []report.Finding{{Namespace: "shop", Pod: "shop-0"}}})
	s.add(scrape("shop-0"))
	for i, want := range []int{2, 3, 1, 1} {
		if s.add(scrape("other")); len(s.records()) != want || s.records()[0].GetTarget().GetPod() != "shop-0" {
			t.Errorf("with %d scrapes of another pod, %d records are kept", i+1, len(s.records()))
		}
	}
}

func TestAPanicInTheAnalysisIsAnError(t *testing.T) {
	l := newTimeline(t)
	l.send(1, "", "v1", true)
	l.Analyze = func(*capture.Capture) (*report.Report, *report.Detail) { panic("a bug") }
	if err := l.roundAt(l.at(2)); err == nil || !strings.Contains(err.Error(), "a bug") {
		t.Errorf("got %v", err)
	}
	if marks, err := l.Store.Marks(t.Context(), storage.TopicAnalysis); err != nil || len(marks) > 0 {
		t.Errorf("the window would be tried for ever: %v, %v", marks, err)
	}
}

func TestShortenedEvidenceClaimsNoMoreThanItHolds(t *testing.T) {
	coverage := &churnv1.Record{TimeUnixNano: 1, Signal: &churnv1.Record_Coverage{Coverage: &churnv1.Coverage{EndUnixNano: 100}}}
	var records []*churnv1.Record
	for at := range int64(100) {
		records = append(records, &churnv1.Record{TimeUnixNano: at + 1, Signal: &churnv1.Record_Change{Change: &churnv1.Change{}}})
	}
	kept := shorten(append(records, coverage), 50, proto.Size(coverage)+21*proto.Size(records[0]))
	if len(kept) != 22 || coverage.GetTimeUnixNano() != 39 || coverage.GetCoverage().GetEndUnixNano() != 61 {
		t.Errorf("kept %d records, and %v", len(kept), coverage)
	}
}

func TestDataIsAnalysedHoweverLateItComes(t *testing.T) {
	l := newTimeline(t)
	l.zero, l.Retention = l.zero.Add(-72*time.Hour), 7*24*time.Hour
	l.send(5, "", "v1", true)
	l.catchUp()
	l.expect("f0 5-5: 5-5[v1]")
}

func TestAnIdleStandbyDoesNotEndAnIncident(t *testing.T) {
	in := &churnv1.Incident{Namespace: "shop", Workload: "Deployment/shop", Pod: "shop-0"}
	replica := func(pod string, leader bool, v report.Verdict) report.Process {
		return report.Process{Namespace: "shop", Workload: "Deployment/shop", Pod: pod, Leader: leader, Verdict: v}
	}
	standby := replica("shop-1", false, report.Healthy)
	for _, c := range []struct {
		other report.Process
		doubt bool
	}{
		{replica("shop-0", false, report.Inconclusive), true},
		{replica("shop-2", true, report.Inconclusive), true},
		{replica("shop-2", true, report.Healthy), false},
	} {
		if got := inDoubt(&report.Report{Processes: []report.Process{standby, c.other}}, in); got != c.doubt {
			t.Errorf("beside %+v, doubt is %v", c.other, got)
		}
	}
}

func TestALoopWithoutACulpritDoesNotEndWhileNothingIsWatched(t *testing.T) {
	l := newTimeline(t)
	l.Analyze = func(c *capture.Capture) (*report.Report, *report.Detail) {
		r, d := loopInChanges(c)
		for i := range r.Findings {
			r.Findings[i].Namespace, r.Findings[i].Pod = "", ""
		}
		return r, d
	}
	l.until(3, "v1", true)
	l.until(20, "v1", false)
	l.expect("f0 1-now: 1-now[]")
}
