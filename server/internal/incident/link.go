package incident

import (
	"slices"

	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// A fingerprint may include the culprit's workload, and a window may show a loop
// without showing its culprit: before the first scrape, or while the pod
// restarts. The two functions here keep such a loop one incident.

// sameLoop tells whether an incident has a sighting's cause and one of its objects.
func sameLoop(in *churnv1.Incident, s sighting) bool {
	return in.GetCluster() == s.cluster && in.GetCause() == s.finding.Cause && slices.ContainsFunc(in.GetObjects(), func(ref *churnv1.ObjectRef) bool {
		return slices.ContainsFunc(s.finding.Objects, func(o report.Object) bool {
			return o.Kind == ref.GetKind() && o.Namespace == ref.GetNamespace() && o.Name == ref.GetName()
		})
	})
}

// attribute gives a sighting without a culprit that of the loop's open incident.
func (l *Ledger) attribute(s sighting) sighting {
	if s.finding.Pod != "" {
		return s
	}
	for _, in := range l.List(&churnv1.ListIncidentsRequest{OpenOnly: true}) {
		if in.GetPod() != "" && (in.GetFingerprint() == s.finding.Fingerprint || sameLoop(in, s)) {
			f := *s.finding
			f.Fingerprint, f.Namespace, f.Workload, f.Pod = in.GetFingerprint(), in.GetNamespace(), in.GetWorkload(), in.GetPod()
			f.Cores, f.PassesPerSecond = in.GetCores(), in.GetPassesPerSecond()
			s.finding, s.image = &f, in.GetImage()
			break
		}
	}
	return s
}

// absorb moves into an incident the episodes and the silence that its loop had
// while no culprit was known. It returns the entries to drop once that is saved.
func (l *Ledger) absorb(into *churnv1.Incident, s sighting, slack int64) (absorbed []*entry) {
	if s.finding.Pod == "" {
		return nil
	}
	for _, e := range l.entries {
		in := e.incident
		adjoins := in.GetStartUnixNano() <= s.end && (isOpen(in) || in.GetLastSeenUnixNano() >= s.start-slack)
		if in == into || in.GetPod() != "" || !adjoins || !sameLoop(in, s) {
			continue
		}
		lastEpisode(in).EndUnixNano = in.GetLastSeenUnixNano()
		for _, episode := range in.GetEpisodes() {
			addEpisode(into, sighting{start: episode.GetStartUnixNano(), end: episode.GetEndUnixNano()}, slack)
		}
		into.LastSeenUnixNano = max(into.GetLastSeenUnixNano(), in.GetLastSeenUnixNano())
		if silence := in.GetSilence(); silence.GetExpiresUnixNano() > into.GetSilence().GetExpiresUnixNano() {
			silence.Fingerprint, into.Silence = into.GetFingerprint(), silence
		}
		absorbed = append(absorbed, e)
	}
	return absorbed
}
