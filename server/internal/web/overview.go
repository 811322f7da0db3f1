package web

import (
	"cmp"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/safetext"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/auth"
)

const maxListedIncidents = 200

type overview struct {
	Caller    string
	SignedIn  bool
	Incidents []*churnv1.Incident
	// Open counts the open incidents, and Older those that are not listed.
	Open, Older int
	Operators   []*operator
	Agents      int
	BareNodes   []string
	// WrongClocks has a sentence for each agent whose clock is off.
	WrongClocks []string
	Unwatched   []*churnv1.UnwatchedGroups
}

// operator is a workload's targets taken together.
type operator struct {
	Cluster, Namespace, Workload string
	Pods, Images                 []string
	LastSeen                     int64
	Problems                     []problem
	Causes                       []string
}

// problem is one reason for which signals are missing.
type problem struct {
	Signals       []string
	Error, Advice string
}

func (s *site) overview(w http.ResponseWriter, r *http.Request, scope *auth.Scope) error {
	incidents, err := s.History.Incidents(scope, nil)
	if err != nil {
		return err
	}
	targets, err := s.History.Targets(scope, nil)
	if err != nil {
		return err
	}
	page := overview{
		Caller: scope.Caller(), SignedIn: s.sessions.token(r) != "",
		Incidents: incidents[:min(len(incidents), maxListedIncidents)], Older: max(0, len(incidents)-maxListedIncidents),
		Operators: operators(targets.GetTargets()), Agents: len(targets.GetAgents()), BareNodes: targets.GetNodesWithoutAgent(),
		Unwatched: targets.GetUnwatchedGroups(),
	}
	for _, a := range targets.GetAgents() {
		if offset := time.Duration(a.GetClockOffsetNano()); offset != 0 {
			page.WrongClocks = append(page.WrongClocks, phrase.ClockOffset(a.GetName(), a.GetNode(), offset))
		}
	}
	for _, in := range incidents {
		if in.GetEndUnixNano() != 0 {
			break
		}
		page.Open++
		for _, o := range page.Operators {
			sameNamespace := o.Cluster == in.GetCluster() && o.Namespace == in.GetNamespace()
			if sameNamespace && (o.Workload == in.GetWorkload() || slices.Contains(o.Pods, in.GetPod())) {
				o.Causes = including(o.Causes, in.GetCause())
			}
		}
	}
	slices.SortStableFunc(page.Operators, func(a, b *operator) int { return len(b.Causes) - len(a.Causes) })
	return render(w, http.StatusOK, "overview.tmpl", page)
}

func operators(targets []*churnv1.TargetState) []*operator {
	var list []*operator
	byName := map[[3]string]*operator{}
	for _, state := range targets {
		t := state.GetTarget()
		name := [3]string{state.GetCluster(), t.GetNamespace(), cmp.Or(t.GetWorkload(), "Pod/"+t.GetPod())}
		o := byName[name]
		if o == nil {
			o = &operator{Cluster: name[0], Namespace: name[1], Workload: name[2]}
			byName[name], list = o, append(list, o)
		}
		o.Pods, o.Images = including(o.Pods, t.GetPod()), including(o.Images, t.GetImage())
		o.LastSeen = max(o.LastSeen, state.GetLastSeenUnixNano())
		for _, scrape := range state.GetStatus().GetScrapes() {
			o.note(scrape)
		}
	}
	return list
}

func (o *operator) note(scrape *churnv1.TargetStatus_Scrape) {
	if scrape.GetError() == "" {
		return
	}
	i := slices.IndexFunc(o.Problems, func(p problem) bool { return p.Error == scrape.GetError() })
	if i < 0 {
		i, o.Problems = len(o.Problems), append(o.Problems, problem{Error: scrape.GetError(), Advice: scrape.GetAdvice()})
	}
	o.Problems[i].Signals = including(o.Problems[i].Signals, signalNames[scrape.GetSignal()])
}

var signalNames = map[churnv1.TargetStatus_Signal]string{
	churnv1.TargetStatus_SIGNAL_CPU:       "CPU profile",
	churnv1.TargetStatus_SIGNAL_GOROUTINE: "goroutine profile",
	churnv1.TargetStatus_SIGNAL_HEAP:      "heap profile",
	churnv1.TargetStatus_SIGNAL_TRACE:     "trace",
	churnv1.TargetStatus_SIGNAL_METRICS:   "metrics",
	churnv1.TargetStatus_SIGNAL_LOGS:      "logs",
}

func including(list []string, item string) []string {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// Link returns the address of the operator's report.
func (o *operator) Link() string {
	return "/operator?" + url.Values{"cluster": {o.Cluster}, "namespace": {o.Namespace}, "workload": {o.Workload}}.Encode()
}

var formats = template.FuncMap{
	// text shows the control and direction characters that HTML's escaping lets through.
	"text":    safetext.Line,
	"list":    func(items []string) string { return safetext.Line(strings.Join(items, ", ")) },
	"pieces":  pieces,
	"odd":     func(i int) bool { return i%2 == 1 },
	"segment": url.PathEscape,
	"stamp":   func(at int64) string { return time.Unix(0, at).UTC().Format("2 Jan 15:04") },
	"ago":     func(at int64) string { return roughly(time.Since(time.Unix(0, at))) + " ago" },
	"between": func(start, end int64) string { return roughly(time.Duration(end - start)) },
}

// pieces cuts a text at its backticks, so that every second piece is code. Unpaired ones stay.
func pieces(text string) []string {
	if strings.Count(text, "`")%2 == 1 {
		return []string{text}
	}
	return strings.Split(text, "`")
}

func roughly(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%.0f s", max(0, d.Seconds()))
	case d < 2*time.Hour:
		return fmt.Sprintf("%.0f min", d.Minutes())
	case d < 48*time.Hour:
		return fmt.Sprintf("%.0f h", d.Hours())
	}
	return fmt.Sprintf("%.0f days", d.Hours()/24)
}
