package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/client"
	"github.com/churnctl/churnctl/internal/client/protocol"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// longestScrape is how far a profile may reach past its record's time.
const longestScrape = time.Minute

// Resolution is how much of its records a server must send.
type Resolution int

const (
	// Exact keeps every profile as it was taken. An export needs that.
	Exact Resolution = iota
	// Whole lets the server sum the steady runs of a long period, which is enough for a flame graph.
	Whole
	// Summarized takes summaries for the changes, and all signals of only a part of a long period. That is enough for a report.
	Summarized
)

// merge returns the length over which the server may merge the profiles of a period.
func (r Resolution) merge(length time.Duration) time.Duration {
	if r != Whole || length <= 2*time.Hour {
		return 0
	}
	return math.MaxInt64 / 2
}

// history is a part of what a server holds: a period, the time in which an
// image version ran, or an incident's evidence.
type history struct {
	period
	ownPeriod bool
	version   string
	incident  string
	// listed is the server's entry for the incident, once its evidence is read.
	listed *churnv1.Incident
	// merged says that the last read returned a sum of profiles.
	merged bool
	// operators are those that were asked for and read, and others the culprits that Widen has added.
	operators, others []capture.Focus
}

func (f *Flags) newHistory() (*history, error) {
	if name := f.firstGiven("since", "until"); name != "" && f.incident != "" {
		return nil, fmt.Errorf("--%s does not apply to --incident, whose evidence is fixed: drop it", name)
	}
	p, err := parsePeriod(f.since, f.until, f.env.Now())
	if err != nil {
		return nil, fmt.Errorf("--since and --until: %w", err)
	}
	return &history{period: p, incident: f.incident}, nil
}

func (h *history) words() []string {
	if h.incident != "" {
		return []string{"--incident", h.incident}
	}
	// Outward to whole seconds, so that the period loses nothing.
	return []string{"--since", stamp(h.since), "--until", stamp(h.until.Add(time.Second - 1))}
}

func (s *Source) readHistory(ctx context.Context, emit Emit) error {
	f, h := s.flags, s.history
	conn, err := f.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if h.incident != "" {
		return s.readIncident(ctx, conn, emit)
	}
	images, err := s.settlePeriod(ctx, conn)
	if err != nil {
		return err
	}
	filter := f.filter(s.workloads, h.period)
	req := &churnv1.QueryRequest{
		SinceUnixNano: filter.Since, UntilUnixNano: filter.Until,
		Cluster: filter.Cluster, Namespace: filter.Namespace, Workloads: filter.Workloads, Pods: filter.Pods,
		MergeNano: int64(s.Resolution.merge(h.until.Sub(h.since))), MergeSteadyOnly: true,
		Summarize: s.Resolution == Summarized,
	}
	capture.Include(req, h.others...)
	h.merged = false
	needsTarget := filter.Namespace != "" || len(s.workloads) > 0
	found := false
	n := f.newNarrower(emit)
	n.podsOptional = s.WholeNamespace() != ""
	if len(h.others) > 0 {
		n.namespace = req.GetNamespace()
	}
	err = client.Query(ctx, conn, req, func(r *churnv1.Record) error {
		t := r.GetTarget()
		if t != nil && images != nil && !slices.Contains(images, t.GetImage()) {
			return nil
		}
		if t != nil && len(s.workloads) > 0 && len(h.others) == 0 {
			h.noteOperator(t)
		}
		changedHere := n.podsOptional && cmp.Or(r.GetChange().GetObject().GetNamespace(), r.GetSummary().GetNamespace()) == filter.Namespace
		found = found || t != nil || changedHere || !needsTarget && isEvidence(r)
		h.merged = h.merged || s.Resolution == Whole && r.GetProfile().GetMergedCount() > 0
		return n.add(r)
	})
	switch {
	case err != nil:
		return err
	case !found:
		const advice = "see what it scrapes with `churnctl targets`, widen the period with --since, or ask again in a minute if the chart is new"
		return fmt.Errorf("the server holds nothing%s from %s: %s", s.about(), h.period, advice)
	}
	return n.finish()
}

// Blurred tells, after Read, whether the server merged profiles, so that no verdict may rest on them.
func (s *Source) Blurred() bool { return s.history != nil && s.history.merged }

func (s *Source) readIncident(ctx context.Context, conn *grpc.ClientConn, emit Emit) error {
	if len(s.workloads) > 0 {
		return errors.New("--incident already names what to read: drop the workload")
	}
	n := s.flags.newNarrower(emit)
	n.podsOptional = s.WholeNamespace() != ""
	req := &churnv1.QueryRequest{Incident: s.history.incident, Cluster: s.flags.cluster, Summarize: s.Resolution == Summarized}
	if err := client.Query(ctx, conn, req, n.add); err != nil {
		return err
	}
	if err := s.lookUpIncident(ctx, conn); err != nil {
		return err
	}
	return n.finish()
}

func (s *Source) about() string {
	var b strings.Builder
	if len(s.workloads) > 0 {
		b.WriteString(" of " + list(s.workloadWords()))
	}
	if ns := s.flags.Namespace(); ns != "" {
		b.WriteString(" in the namespace " + ns)
	}
	if s.flags.cluster != "" {
		b.WriteString(" in the cluster " + s.flags.cluster)
	}
	return b.String()
}

// settlePeriod gives the period both its bounds. For a version it also returns the images that it stands for.
func (s *Source) settlePeriod(ctx context.Context, conn *grpc.ClientConn) (images []string, err error) {
	h, now := s.history, s.flags.env.Now()
	var periods []*churnv1.ImagePeriod
	if h.version != "" || h.period == (period{}) {
		filter := s.flags.filter(s.workloads, h.period)
		reply, err := churnv1.NewQueryServiceClient(conn).ListImages(ctx, &churnv1.ListImagesRequest{
			Cluster: filter.Cluster, Namespace: filter.Namespace, Workloads: filter.Workloads,
		})
		if err != nil {
			return nil, err
		}
		periods = reply.GetPeriods()
	}
	if h.version != "" {
		return s.settleVersion(periods)
	}
	incidents, err := s.incidentsOfNamespace(ctx, conn)
	if err != nil {
		return nil, err
	}
	// An import is often older than the last hour, and is still what its user means.
	var newest int64
	for _, p := range periods {
		newest = max(newest, p.GetEndUnixNano())
	}
	for _, in := range incidents {
		// A namespace's objects may go on looping after its last pod has gone.
		if newest != 0 {
			newest = max(newest, in.GetLastSeenUnixNano())
		}
	}
	if at := time.Unix(0, newest); newest != 0 && now.Sub(at) > protocol.DefaultPeriod/2 {
		h.until = at.Add(longestScrape)
		s.flags.env.Progress(fmt.Sprintf("The server's newest data%s is from %s. Reading the hour before that.", s.about(), stamp(at)))
	}
	if h.until.IsZero() {
		h.until = now
	}
	if h.since.IsZero() {
		h.since = h.until.Add(-protocol.DefaultPeriod)
	}
	if !h.since.Before(h.until) {
		return nil, fmt.Errorf("the period starts at %s, in the future: check --since and its time zone", stamp(h.since))
	}
	s.pointToEarlier(incidents)
	return nil, nil
}
