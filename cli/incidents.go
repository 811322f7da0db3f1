package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/churnctl/churnctl/cli/internal/source"
	"github.com/churnctl/churnctl/internal/report/text"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

type incidentsOptions struct {
	flags  *source.Flags
	output format
	open   bool
}

func newIncidents(a *app) *cobra.Command {
	o := &incidentsOptions{}
	cmd := &cobra.Command{
		Use:   "incidents [WORKLOAD...]",
		Short: "List what a server's own analysis has found",
		Long: `List the incidents that a server has found, the open ones first. A loop that comes
and goes, or survives a restart, keeps one fingerprint. Give that fingerprint, or a
unique start of it, to --incident to read the evidence that the server kept.

Each row names the incident's first object, and has its summary below it. Where the
pod behind a loop is not known, the row has no workload, and the fingerprint changes
once it is.

Incidents of several clusters that have one cause, image and call path are one row,
which says since which version. To list them one by one, pass --cluster-name.`,
		Example: `  churnctl incidents
  churnctl incidents -n olm --since 7d

  # The full report of one
  churnctl analyze --incident 3f9a1c`,
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args) },
	}
	o.output.addFlag(cmd)
	cmd.Flags().BoolVar(&o.open, "open", false, "only those that have not ended")
	o.flags = a.addSourceFlags(cmd, string(source.Live), "selector", "incident")
	return cmd
}

func (o *incidentsOptions) run(ctx context.Context, a *app, args []string) error {
	filter, err := o.flags.Filter(args)
	if err != nil {
		return err
	}
	if len(filter.Pods) > 0 {
		return fmt.Errorf("an incident outlives its pods: name the workload of %s, such as deploy/NAME", filter.Pods[0])
	}
	conn, err := o.flags.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	reply, err := churnv1.NewIncidentServiceClient(conn).ListIncidents(ctx, &churnv1.ListIncidentsRequest{
		Cluster: filter.Cluster, Namespace: filter.Namespace, Workloads: filter.Workloads,
		SinceUnixNano: filter.Since, UntilUnixNano: filter.Until, OpenOnly: o.open,
	})
	if err != nil {
		return err
	}
	if err := a.warnOfUnwatched(ctx, conn, filter.Cluster); err != nil {
		return err
	}
	list := incidentList{Schema: "churnctl.incidents.v1"}
	for _, in := range reply.GetIncidents() {
		list.Incidents = append(list.Incidents, incidentOf(in))
	}
	for _, f := range reply.GetFaults() {
		list.Faults = append(list.Faults, faultOf(f))
	}
	switch {
	case o.output == formatJSON:
		return writeJSON(a.stdout, &list)
	case len(list.Incidents) == 0 && filter.Namespace != "":
		// A mistyped namespace has none either.
		a.notice(fmt.Sprintf("No incidents in the namespace %s. `churnctl targets -A` lists what is recorded.", filter.Namespace))
		return nil
	case len(list.Incidents) == 0:
		a.notice("No incidents.")
		return nil
	}
	if err := list.writeText(a); err != nil {
		return err
	}
	if i := slices.IndexFunc(list.Incidents, func(in incident) bool { return in.HasEvidence }); i >= 0 {
		a.notice("Next: " + a.command(append([]string{"analyze", "--incident", list.Incidents[i].Fingerprint}, o.flags.ServerWords("cluster-name")...)...))
	}
	return nil
}

type incidentList struct {
	Schema    string     `json:"schema"`
	Incidents []incident `json:"incidents"`
	Faults    []fault    `json:"faults,omitempty"`
}

type incident struct {
	Fingerprint string `json:"fingerprint"`
	Open        bool   `json:"open"`
	Cause       string `json:"cause"`
	Confidence  string `json:"confidence"`
	Summary     string `json:"summary"`
	Source      string `json:"source,omitempty"`

	Cluster   string           `json:"cluster,omitempty"`
	Namespace string           `json:"namespace"`
	Workload  string           `json:"workload"`
	Pod       string           `json:"pod"`
	Image     string           `json:"image"`
	Objects   []incidentObject `json:"objects"`
	CallPath  []string         `json:"callPath,omitempty"`

	Cores            float64 `json:"cores"`
	PeakCores        float64 `json:"peakCores"`
	PassesPerSecond  float64 `json:"passesPerSecond,omitempty"`
	ChangesPerSecond float64 `json:"changesPerSecond,omitempty"`

	Start        time.Time `json:"start"`
	End          time.Time `json:"end,omitzero"`
	LastSeen     time.Time `json:"lastSeen"`
	Episodes     []episode `json:"episodes"`
	EpisodeCount uint32    `json:"episodeCount"`
	Silence      *silence  `json:"silence,omitempty"`
	HasEvidence  bool      `json:"hasEvidence"`
}

type incidentObject struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

type episode struct {
	Start  time.Time `json:"start"`
	End    time.Time `json:"end,omitzero"`
	Images []string  `json:"images"`
}

func incidentOf(in *churnv1.Incident) incident {
	out := incident{
		Fingerprint: in.GetFingerprint(), Open: in.GetEndUnixNano() == 0, Source: in.GetSource(),
		Cause: in.GetCause(), Confidence: in.GetConfidence(), Summary: in.GetSummary(),
		Cluster: in.GetCluster(), Namespace: in.GetNamespace(), Workload: in.GetWorkload(), Pod: in.GetPod(), Image: in.GetImage(),
		Cores: in.GetCores(), PeakCores: in.GetPeakCores(), PassesPerSecond: in.GetPassesPerSecond(), ChangesPerSecond: in.GetChangesPerSecond(),
		Start: utc(in.GetStartUnixNano()), End: utc(in.GetEndUnixNano()), LastSeen: utc(in.GetLastSeenUnixNano()),
		EpisodeCount: in.GetEpisodeCount(), HasEvidence: in.GetHasEvidence(), CallPath: in.GetCallPath(),
	}
	for _, o := range in.GetObjects() {
		out.Objects = append(out.Objects, incidentObject{o.GetKind(), o.GetNamespace(), o.GetName()})
	}
	for _, e := range in.GetEpisodes() {
		out.Episodes = append(out.Episodes, episode{utc(e.GetStartUnixNano()), utc(e.GetEndUnixNano()), e.GetImages()})
	}
	if in.GetSilence() != nil {
		out.Silence = new(silenceOf(in.GetSilence()))
	}
	return out
}

func (l *incidentList) writeText(a *app) error {
	var rows [][]string
	var summaries, clusters []string
	grouped := map[string]bool{}
	for _, f := range l.Faults {
		for _, fingerprint := range f.Fingerprints {
			grouped[fingerprint] = true
		}
	}
	for _, in := range l.Incidents {
		if grouped[in.Fingerprint] {
			continue
		}
		state := "ended"
		if in.Open {
			state = "open"
		}
		if in.Silence != nil {
			state += ",silenced"
		}
		rows = append(rows, []string{
			in.Fingerprint, state, in.Cause, cell(in.Namespace), cell(cmp.Or(in.Workload, in.Pod)), cell(in.object()),
			coresCell(in.PeakCores), timeCell(in.Start), timeCell(in.End), cell(in.Image[strings.LastIndexByte(in.Image, '/')+1:]),
		})
		summaries, clusters = append(summaries, in.Summary), append(clusters, in.Cluster)
	}
	header := []string{
		"FINGERPRINT", "STATE", "CAUSE", "NAMESPACE", "WORKLOAD", "OBJECT", "PEAK-CORES", "START", "END", "IMAGE",
	}
	if len(l.Faults) > 0 {
		if err := writeFaults(a, l.Faults); err != nil || len(rows) == 0 {
			return err
		}
		fmt.Fprintln(a.stdout)
		clusters = append(clusters, l.Faults[0].Clusters...)
	}
	header = withClusters(header, rows, clusters)
	return text.TableWithNotes(a.stdout, header, rows, summaries, a.textOptions())
}

func coresCell(cores float64) string {
	if cores == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", cores)
}

// object names the first of an incident's objects, with its namespace if that is not the incident's.
func (in incident) object() string {
	if len(in.Objects) == 0 {
		return ""
	}
	o := in.Objects[0]
	name := o.Kind + "/" + o.Name
	if o.Namespace != "" && o.Namespace != in.Namespace {
		name = o.Namespace + "/" + name
	}
	if len(in.Objects) > 1 {
		name += ",..."
	}
	return name
}
