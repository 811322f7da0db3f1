package web

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/report/phrase"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
)

// A fleet has more than a page can hold. The most pressing come first.
const (
	maxListedIncidents = 200
	maxListedOperators = 100
)

type overviewPage struct {
	frame
	Clusters  []string
	Faults    []fault
	Incidents []*churnv1.Incident
	Operators []operatorRow
	// Open counts the open incidents, and Blind the operators with a pod that cannot be scraped.
	Open, Blind int
	// Outside counts the incidents that ended outside the period. AllTime is the period that holds them.
	Outside int
	AllTime report.Window
	// MoreIncidents and MoreOperators count those that there is no room for.
	MoreIncidents, MoreOperators int

	Targets *churnv1.ListTargetsResponse
	// WrongClocks has a sentence for each agent whose clock is off.
	WrongClocks []string
}

// fault is one fault in several clusters, with its incidents.
type fault struct {
	*churnv1.Fault
	Incidents []*churnv1.Incident
}

type operatorRow struct {
	*operator
	Charts charts
}

func (s *site) overview(w http.ResponseWriter, r *http.Request, scope *auth.Scope) error {
	at, err := parseAddress(r, time.Now())
	if err != nil {
		return err
	}
	known, err := s.survey(r.Context(), scope, at, rowColumns)
	if err != nil {
		return err
	}
	page := &overviewPage{frame: s.frame(r, scope, at, "Overview"), Targets: known.targets}
	page.Section = "overview"
	if page.Clusters, err = s.History.Clusters(scope); err != nil {
		return err
	}
	incidents := current(known.incidents, at.Period)
	faults, err := s.History.Faults(scope, incidents)
	if err != nil {
		return err
	}
	page.listIncidents(incidents, faults)
	page.Outside, page.AllTime = len(known.incidents)-len(incidents), allTime(known.incidents)
	page.listOperators(known.operators)
	for _, a := range known.targets.GetAgents() {
		if offset := time.Duration(a.GetClockOffsetNano()); offset != 0 {
			page.WrongClocks = append(page.WrongClocks, phrase.ClockOffset(a.GetName(), a.GetNode(), offset))
		}
	}
	return render(w, http.StatusOK, "overview.tmpl", page)
}

// listIncidents gives each fault one line, and every other incident a line of its own.
func (p *overviewPage) listIncidents(incidents []*churnv1.Incident, faults []*churnv1.Fault) {
	faultOf := map[string]int{}
	for i, f := range faults {
		p.Faults = append(p.Faults, fault{Fault: f})
		for _, fingerprint := range f.GetFingerprints() {
			faultOf[fingerprint] = i
		}
	}
	for _, in := range incidents {
		if isOpen(in) {
			p.Open++
		}
		list := &p.Incidents
		if i, grouped := faultOf[in.GetFingerprint()]; grouped {
			list = &p.Faults[i].Incidents
		}
		if len(*list) < maxListedIncidents {
			*list = append(*list, in)
		} else {
			p.MoreIncidents++
		}
	}
}

func allTime(incidents []*churnv1.Incident) report.Window {
	first := time.Now().UnixNano()
	for _, in := range incidents {
		first = min(first, in.GetStartUnixNano())
	}
	return report.Window{Start: time.Unix(0, first)}
}

// listOperators lists those that run now or ran in the period: first those with an incident,
// then those that cannot be scraped, and then the busiest.
func (p *overviewPage) listOperators(operators []*operator) {
	operators = slices.DeleteFunc(operators, func(o *operator) bool {
		return len(o.Collection.Pods)+len(current(o.Incidents, p.At.Period)) == 0 && o.lastSeen(p.At.Period).End.IsZero()
	})
	peak := map[*operator]float64{}
	for _, o := range operators {
		if len(o.Collection.Blind) > 0 {
			p.Blind++
		}
		for _, point := range o.activity.Cores {
			peak[o] = max(peak[o], point.Value)
		}
	}
	slices.SortStableFunc(operators, func(a, b *operator) int {
		return cmp.Or(
			cmp.Compare(len(b.Open()), len(a.Open())),
			cmp.Compare(len(b.Collection.Blind), len(a.Collection.Blind)),
			cmp.Compare(peak[b], peak[a]),
		)
	})
	p.MoreOperators = max(0, len(operators)-maxListedOperators)
	for _, o := range operators[:len(operators)-p.MoreOperators] {
		p.Operators = append(p.Operators, operatorRow{o, newCharts(o, p.At)})
	}
}
