package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/report/phrase"
	"github.com/churnctl/churnctl/internal/report/safetext"
	"github.com/churnctl/churnctl/internal/report/text"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type targetsOptions struct {
	flags  *source.Flags
	output format
	live   bool
}

func newTargets(a *app) *cobra.Command {
	o := &targetsOptions{}
	cmd := &cobra.Command{
		Use:   "targets [SOURCE...]",
		Short: "List the operators, what can be scraped, and what to do where it fails",
		Long: `List every target with its last scrape and, where that failed, why and what to do.

If the chart's server is in the cluster, or --server names one, it answers for its
agents, and also lists the nodes that have none and the API groups that are not
watched. Otherwise, or with --live, the pods are probed from here. For files or a
period, it lists what they hold.`,
		Example: `  # Can the operators of this cluster be profiled?
  churnctl targets -A

  # From here, whatever the agents see
  churnctl targets --live -n olm deploy/olm-operator

  # What does this bundle hold?
  churnctl targets capture.churn`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	o.output.addFlag(cmd)
	cmd.Flags().BoolVar(&o.live, "live", false, "probe the pods from here, though there may be a server")
	o.flags = a.addSourceFlags(cmd, "duration", "wait", "no-trace")
	return cmd
}

func (o *targetsOptions) run(ctx context.Context, a *app, args []string) error {
	src, err := o.flags.Resolve(args)
	if err != nil {
		return err
	}
	reply, err := src.Targets(ctx, o.live)
	if err != nil {
		return err
	}
	list := targetListOf(reply)
	if o.output == formatJSON {
		return writeJSON(a.stdout, &list)
	}
	return list.writeText(a)
}

type targetList struct {
	Schema            string       `json:"schema"`
	Targets           []target     `json:"targets"`
	Agents            []agentState `json:"agents"`
	NodesWithoutAgent []string     `json:"nodesWithoutAgent"`
	NodesUnknown      string       `json:"nodesUnknown,omitempty"`

	UnwatchedGroups []unwatchedGroups `json:"unwatchedGroups"`
}

type target struct {
	Cluster   string    `json:"cluster,omitempty"`
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	Container string    `json:"container"`
	Workload  string    `json:"workload"`
	Node      string    `json:"node"`
	Image     string    `json:"image"`
	Leader    bool      `json:"leader"`
	Deleted   bool      `json:"deleted,omitempty"`
	LastSeen  time.Time `json:"lastSeen,omitzero"`
	Scrapes   []scrape  `json:"scrapes"`
}

type scrape struct {
	Signal string    `json:"signal"`
	Time   time.Time `json:"time,omitzero"`
	Source string    `json:"source,omitempty"`
	Error  string    `json:"error,omitempty"`
	Advice string    `json:"advice,omitempty"`
}

type agentState struct {
	Cluster  string    `json:"cluster,omitempty"`
	Node     string    `json:"node"`
	Name     string    `json:"name"`
	Version  string    `json:"version"`
	Scraping bool      `json:"scraping"`
	Watching bool      `json:"watching"`
	LastSeen time.Time `json:"lastSeen"`
	// ClockOffset is how far its clock is ahead of the server's.
	ClockOffset float64 `json:"clockOffsetSeconds"`
}

func targetListOf(reply *churnv1.ListTargetsResponse) targetList {
	list := targetList{Schema: "churnctl.targets.v1", NodesWithoutAgent: reply.GetNodesWithoutAgent(), NodesUnknown: reply.GetNodesUnknown()}
	list.UnwatchedGroups = unwatchedGroupsOf(reply)
	for _, state := range reply.GetTargets() {
		t := state.GetTarget()
		out := target{
			Cluster: state.GetCluster(), Namespace: t.GetNamespace(), Pod: t.GetPod(), Container: t.GetContainer(),
			Workload: t.GetWorkload(), Node: t.GetNode(), Image: t.GetImage(),
			Leader: state.GetStatus().GetLeader(), LastSeen: utc(state.GetLastSeenUnixNano()),
			Deleted: state.GetStatus().GetGone() && t.GetNamespace() != "",
		}
		for _, s := range state.GetStatus().GetScrapes() {
			signal := strings.ToLower(strings.TrimPrefix(s.GetSignal().String(), "SIGNAL_"))
			out.Scrapes = append(out.Scrapes, scrape{signal, utc(s.GetTimeUnixNano()), s.GetSource(), s.GetError(), s.GetAdvice()})
		}
		list.Targets = append(list.Targets, out)
	}
	for _, agent := range reply.GetAgents() {
		list.Agents = append(list.Agents, agentState{
			agent.GetCluster(), agent.GetNode(), agent.GetName(), agent.GetVersion(),
			agent.GetScraping(), agent.GetWatching(), utc(agent.GetLastSeenUnixNano()),
			time.Duration(agent.GetClockOffsetNano()).Seconds(),
		})
	}
	return list
}

func (l *targetList) writeText(a *app) error {
	var rows [][]string
	var notes, clusters []string
	for _, t := range l.Targets {
		rows, clusters = append(rows, t.row()), append(clusters, t.Cluster)
		notes = append(notes, t.problems()...)
	}
	if len(rows) == 0 {
		a.notice("No targets. The annotation churnctl.io/scrape=true makes a pod one, and --since lists a server's past and imported ones.")
	} else {
		header := []string{"NAMESPACE", "POD", "CONTAINER", "LEADER", "LAST-SCRAPE", "CPU-FROM", "WORKING", "FAILING"}
		header = withClusters(header, rows, clusters)
		if err := text.Table(a.stdout, header, rows, a.textOptions()); err != nil {
			return err
		}
	}
	if warning := noWatcher(l.Agents); warning != "" {
		notes = append(notes, "", warning)
	}
	for _, u := range l.UnwatchedGroups {
		notes = append(append(notes, ""), u.lines()...)
	}
	for _, s := range l.Agents {
		if s.ClockOffset != 0 {
			notes = append(notes, "", phrase.ClockOffset(s.Name, s.Node, time.Duration(s.ClockOffset*float64(time.Second))))
		}
	}
	if len(l.NodesWithoutAgent) > 0 {
		notes = append(notes, "", "Nodes without an agent: "+strings.Join(l.NodesWithoutAgent, ", "),
			"  Their pods are not scraped: check the DaemonSet's pods, tolerations and node selector.")
	}
	if l.NodesUnknown != "" {
		notes = append(notes, "", "Nodes without an agent cannot be told: "+l.NodesUnknown)
	}
	for _, note := range notes {
		if _, err := fmt.Fprintln(a.stdout, safetext.Line(note)); err != nil {
			return err
		}
	}
	return nil
}

func (t target) row() []string {
	var working, failing []string
	var last time.Time
	var leader, cpuSource string
	if t.Leader {
		leader = "yes"
	}
	for _, s := range t.Scrapes {
		if s.Time.After(last) {
			last = s.Time
		}
		if s.Error != "" {
			failing = append(failing, s.Signal)
			continue
		}
		working = append(working, s.Signal)
		if s.Signal == "cpu" {
			cpuSource = s.Source
		}
	}
	if t.Deleted {
		// It is one word, for scripts that cut the columns.
		leader, failing = "", []string{"(deleted)"}
	}
	return []string{
		cell(t.Namespace), cell(t.Pod), cell(t.Container), cell(leader), timeCell(last), cell(cpuSource),
		cell(strings.Join(working, ",")), cell(strings.Join(failing, ",")),
	}
}

// problems says each failure once, however many signals it hits.
func (t target) problems() []string {
	var failures []scrape
	for _, s := range t.Scrapes {
		if i := slices.IndexFunc(failures, func(f scrape) bool { return f.Error == s.Error }); i >= 0 {
			failures[i].Signal += ", " + s.Signal
		} else if s.Error != "" {
			failures = append(failures, s)
		}
	}
	if len(failures) == 0 || t.Deleted {
		return nil
	}
	lines := []string{"", phrase.Join(" ", phrase.Join("/", t.Namespace, t.Pod), t.Container)}
	for _, f := range failures {
		lines = append(lines, "  "+f.Signal+": "+f.Error)
		if f.Advice != "" {
			lines = append(lines, "    "+f.Advice)
		}
	}
	return lines
}
