package web

import (
	"context"
	"html/template"
	"net/http"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/html"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
)

// incidentPage takes its state and figures from the incident, as its row in the overview does.
// The evidence is one window of it, and adds only what the incident does not hold.
type incidentPage struct {
	frame
	Incident *churnv1.Incident
	Summary  string
	// Source is the incident that this one follows from, and Results follow from this one.
	Source  *churnv1.Incident
	Results []*churnv1.Incident
	// Episodes come latest first.
	Episodes []episode
	// Charts are nil without a culprit.
	Charts *charts

	// Evidence is empty if it is not kept, or if it does not show the incident to this reader.
	Evidence       template.HTML
	EvidenceWindow report.Window
	// Unshown tells that there is evidence which does not. SeesAll tells that none of it was withheld.
	Unshown, SeesAll bool
}

type episode struct {
	report.Window
	Images []string
	Lasts  bool
}

func (s *site) incident(w http.ResponseWriter, r *http.Request, scope *auth.Scope) error {
	at, err := parseAddress(r, time.Now())
	if err != nil {
		return err
	}
	in, err := s.History.Incident(scope, at.Cluster, r.PathValue("fingerprint"))
	if err != nil {
		return err
	}
	at = at.WithoutSpans()
	at.Cluster, at.Namespace, at.Workload = in.GetCluster(), in.GetNamespace(), ""
	page := &incidentPage{Incident: in, Summary: in.GetSummary(), SeesAll: scope.In(in.GetCluster()).All()}
	for _, e := range slices.Backward(in.GetEpisodes()) {
		page.Episodes = append(page.Episodes, episode{lasted(in, e), e.GetImages(), e.GetEndUnixNano() == 0})
	}
	if at.Since+at.Until == "" {
		if at = at.around(page.Episodes[0].Window); isOpen(in) {
			at.Until = ""
		}
	}
	if culprit := culpritOf(in); culprit != nil {
		at.Workload = culprit.Name
		known, err := s.survey(r.Context(), scope, at, pageColumns)
		if err != nil {
			return err
		}
		if o := known.find(*culprit); o != nil {
			page.Charts = new(newCharts(o, at))
		}
	}
	page.frame = s.frame(r, scope, at, in.GetCause()+" in "+subject(in))
	if err := s.relate(scope, page); err != nil {
		return err
	}
	// The evidence may expire at any moment.
	if err := s.addEvidence(r.Context(), scope, page); err != nil && status.Code(err) != codes.NotFound {
		return err
	}
	return render(w, http.StatusOK, "incident.tmpl", page)
}

func (s *site) relate(scope *auth.Scope, page *incidentPage) error {
	in := page.Incident
	others, err := s.History.Incidents(scope, &churnv1.ListIncidentsRequest{Cluster: in.GetCluster()})
	for _, other := range others {
		if other.GetFingerprint() == in.GetSource() {
			page.Source = other
		} else if other.GetSource() == in.GetFingerprint() {
			page.Results = append(page.Results, other)
		}
	}
	return err
}

func (s *site) addEvidence(ctx context.Context, scope *auth.Scope, page *incidentPage) error {
	in := page.Incident
	if !in.GetHasEvidence() {
		return nil
	}
	req := &churnv1.QueryRequest{Incident: in.GetFingerprint(), Cluster: in.GetCluster()}
	side, err := s.analyse(ctx, scope, req, capture.Focus{Incident: in})
	if err != nil {
		return err
	}
	found := side.Report
	if page.Unshown = len(found.Findings) == 0 || found.Findings[0].Cause != in.GetCause(); page.Unshown {
		return nil
	}
	f := &found.Findings[0]
	f.Cores, f.PassesPerSecond, f.ChangesPerSecond = in.GetCores(), in.GetPassesPerSecond(), in.GetChangesPerSecond()
	if !page.SeesAll {
		// The incident's own may have been withheld.
		page.Summary = f.Summary
	}
	page.EvidenceWindow = found.Window
	page.Evidence, err = reportPart(side, html.GivesIncident)
	return err
}

// subject is who an incident is about: its workload, else its first object.
func subject(in *churnv1.Incident) string {
	if w := culpritOf(in); w != nil {
		return w.Name
	}
	if objects := in.GetObjects(); len(objects) > 0 {
		return objects[0].GetKind() + "/" + objects[0].GetName()
	}
	return "an unidentified process"
}
