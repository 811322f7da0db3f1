package incident

import (
	"slices"
	"testing"
	"time"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// loopOn makes the timeline's loop one on an object in each namespace, caused by a pod in shop or by an unknown one.
func (l *timeline) loopOn(culpritKnown bool, namespaces ...string) {
	l.Analyze = func(c *capture.Capture) (*report.Report, *report.Detail) {
		r, d := loopInChanges(c)
		f := &r.Findings[0]
		for _, namespace := range namespaces {
			f.Objects = append(f.Objects, report.Object{Kind: "Widget", Namespace: namespace, Name: "basket"})
		}
		if f.ChangesPerSecond = float64(len(namespaces)); !culpritKnown {
			f.Fingerprint, f.Namespace, f.Pod = "e1", "", ""
		}
		return r, d
	}
}

func (l *timeline) silence(fingerprint string) {
	l.check(l.Ledger.SetSilence(&churnv1.Incident{Fingerprint: fingerprint}, &churnv1.Silence{ExpiresUnixNano: time.Now().Add(time.Hour).UnixNano()}))
}

func (l *timeline) expectSilenced(want ...string) {
	l.Helper()
	var got []string
	for _, in := range l.list(nil) {
		if in.GetSilence() != nil {
			got = append(got, in.GetFingerprint()+" in "+in.GetNamespace())
		}
	}
	if !slices.Equal(got, want) {
		l.Errorf("silenced: %q, want %q", got, want)
	}
}

func TestALaterTenantInheritsNeitherIncidentNorSilence(t *testing.T) {
	l := newTimeline(t)
	l.loopOn(false, "bank")
	l.until(15, "v1", true)
	l.silence("e1")
	l.loopOn(false, "cafe", "bank", "")
	l.until(16, "v1", true)
	l.expect("e1 1-now: 1-now[]; e1-cafe 7-now: 7-now[]; e1.cluster 7-now: 7-now[]")
	l.loopOn(false, "cafe")
	l.until(25, "v1", true)
	l.expect("e1-cafe 7-now: 7-now[]; e1 1-16: 1-16[]; e1.cluster 7-16: 7-16[]")
	l.expectSilenced("e1 in bank")
}

func TestATenantsSilenceDoesNotMoveToAnotherNamespacesOperator(t *testing.T) {
	l := newTimeline(t)
	l.loopOn(false, "bank")
	l.until(15, "v1", true)
	l.silence("e1")
	l.loopOn(true, "bank", "cafe")
	l.until(25, "v1", true)
	l.expect("f0 7-now: 7-now[v1]; e1 1-15: 1-15[]")
	l.expectSilenced("e1 in bank")
}

func TestAKnownCulpritKeepsOnlyItsOwnNamespaces(t *testing.T) {
	l := newTimeline(t)
	served := []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"}
	l.loopOn(true, served...)
	l.until(15, "v1", true)
	l.loopOn(false, append(served, "bank")...)
	l.until(16, "v1", true)
	l.expect("e1-bank 7-now: 7-now[]; f0 1-now: 1-now[v1]")
	for _, in := range l.list(nil) {
		want := map[string]float64{"bank": 1, "shop": 12}[in.GetNamespace()]
		if got := in.GetChangesPerSecond(); got < want-0.01 || got > want+0.01 {
			t.Errorf("%s has %g changes a second, want %g", in.GetNamespace(), got, want)
		}
	}
}
