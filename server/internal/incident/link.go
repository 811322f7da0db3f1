package incident

import (
	"slices"

	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// A fingerprint may include the culprit's workload, and a window may show a loop
// without showing its culprit: before the first scrape, or while the pod
// restarts. The functions here keep such a loop one incident.

// objectKey names an object in a cluster. It is stored.
type objectKey struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func keyOf(o report.Object) objectKey { return objectKey{o.Kind, o.Namespace, o.Name} }

// sameLoop tells whether an incident has an observation's cause and one of its objects.
func (e *entry) sameLoop(s observation) bool {
	if e.incident.GetCause() != s.finding.Cause {
		return false
	}
	known := slices.Clone(e.moreObjects)
	for _, ref := range e.incident.GetObjects() {
		known = append(known, objectKey{ref.GetKind(), ref.GetNamespace(), ref.GetName()})
	}
	return slices.ContainsFunc(s.finding.Objects, func(o report.Object) bool { return slices.Contains(known, keyOf(o)) })
}

// culprit returns the open incident that knows the pod behind an observation's loop, or nil.
func (b *book) culprit(s observation) *churnv1.Incident {
	var found []*churnv1.Incident
	for _, e := range b.entries {
		if isOpen(e.incident) && e.incident.GetPod() != "" && e.sameLoop(s) {
			found = append(found, e.snapshot())
		}
	}
	if len(found) == 0 {
		return nil
	}
	return slices.MinFunc(found, mostRecent)
}

// attribute gives an observation without a culprit that of an incident.
func attribute(s observation, in *churnv1.Incident) observation {
	f := *s.finding
	f.Fingerprint, f.Namespace, f.Workload, f.Pod = in.GetFingerprint(), in.GetNamespace(), in.GetWorkload(), in.GetPod()
	f.Cores, f.PassesPerSecond = in.GetCores(), in.GetPassesPerSecond()
	s.finding, s.image = &f, in.GetImage()
	return s
}

// absorb moves into an incident the episodes that its loop had while no culprit was
// known. It returns the entries to drop once that is saved, and the longest of their silences.
func (b *book) absorb(into *churnv1.Incident, s observation, slack int64) (absorbed []*entry, silence *churnv1.Silence) {
	if s.finding.Pod == "" {
		return nil, nil
	}
	for _, e := range b.entries {
		in := e.incident
		adjoins := in.GetStartUnixNano() <= s.end && (isOpen(in) || in.GetLastSeenUnixNano() >= s.start-slack)
		// A tenant must not silence another namespace's operator. Only those with rights everywhere see what has no namespace.
		foreign := in.GetNamespace() != "" && in.GetNamespace() != into.GetNamespace()
		if in == into || in.GetPod() != "" || foreign || !adjoins || !e.sameLoop(s) {
			continue
		}
		lastEpisode(in).EndUnixNano = in.GetLastSeenUnixNano()
		for _, episode := range in.GetEpisodes() {
			addEpisode(into, observation{start: episode.GetStartUnixNano(), end: episode.GetEndUnixNano()}, slack)
		}
		into.LastSeenUnixNano = max(into.GetLastSeenUnixNano(), in.GetLastSeenUnixNano())
		if in.GetSilence().GetExpiresUnixNano() > silence.GetExpiresUnixNano() {
			silence = in.GetSilence()
		}
		absorbed = append(absorbed, e)
	}
	return absorbed, silence
}
