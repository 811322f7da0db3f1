package incident

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

const (
	// maxEpisodes keeps the incident of a loop that comes and goes from growing without end.
	maxEpisodes = 100
	maxObjects  = 10
	// maxKnownObjects bounds those that are kept to recognise the loop by.
	maxKnownObjects = 100
)

// observation is a finding in one window.
type observation struct {
	cluster    string
	finding    *report.Finding
	image      string
	start, end int64
	// lasting tells that it still held at the end of the newest window.
	lasting bool
	// onlyNamespace is set if it is one namespace's part of a finding.
	onlyNamespace string
}

// note folds an observation into its incident. Observations come in any order, and
// those no more than slack apart are one episode. Noting one twice changes nothing.
func (b *book) note(s observation, slack int64) (opened bool, err error) {
	e := b.entries[s.finding.Fingerprint]
	if e == nil {
		e = &entry{incident: &churnv1.Incident{Fingerprint: s.finding.Fingerprint, Cluster: s.cluster}}
		b.entries[s.finding.Fingerprint] = e
	}
	in := e.incident
	wasOpen := len(in.GetEpisodes()) > 0 && isOpen(in)
	if wasOpen {
		// Nothing has shown that it paused, however long ago it was last seen.
		lastEpisode(in).EndUnixNano = in.GetLastSeenUnixNano()
		if s.lasting {
			lastEpisode(in).EndUnixNano = max(s.start, in.GetLastSeenUnixNano())
		}
	}
	if s.end >= in.GetLastSeenUnixNano() {
		e.describe(s)
	}
	in.PeakCores = max(in.GetPeakCores(), s.finding.Cores)
	addEpisode(in, s, slack)
	absorbed, inherited := b.absorb(in, s, slack)
	in.EndUnixNano = in.GetLastSeenUnixNano()
	if wasOpen || s.lasting {
		in.EndUnixNano, lastEpisode(in).EndUnixNano = 0, 0
	}
	err = b.save(e, inherited)
	for i := 0; i < len(absorbed) && err == nil; i++ {
		err = b.drop(absorbed[i])
	}
	return !wasOpen && s.lasting, err
}

func lastEpisode(in *churnv1.Incident) *churnv1.Incident_Episode {
	return in.GetEpisodes()[len(in.GetEpisodes())-1]
}

func (e *entry) describe(s observation) {
	in, f := e.incident, s.finding
	// A window without a trace may not show the path, which has not changed while the image has not.
	if len(f.RootCause) > 0 || s.image != in.GetImage() {
		in.CallPath = nil
	}
	for _, frame := range f.RootCause {
		in.CallPath = append(in.CallPath, frame.Function)
	}
	in.Namespace, in.Workload, in.Pod, in.Image = f.Namespace, f.Workload, f.Pod, s.image
	in.Cause, in.Confidence, in.Summary, in.Source = f.Cause, string(f.Confidence), f.Summary, f.Source
	in.Cores, in.PassesPerSecond, in.ChangesPerSecond = f.Cores, f.PassesPerSecond, f.ChangesPerSecond
	in.LastSeenUnixNano, in.Objects, e.moreObjects = s.end, nil, nil
	for i, o := range f.Objects[:min(len(f.Objects), maxKnownObjects)] {
		if i >= maxObjects {
			e.moreObjects = append(e.moreObjects, keyOf(o))
			continue
		}
		group, version, ok := strings.Cut(o.APIVersion, "/")
		if !ok {
			group, version = "", o.APIVersion
		}
		in.Objects = append(in.Objects, &churnv1.ObjectRef{Group: group, Version: version, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name})
	}
}

// addEpisode needs every episode to have its end set.
func addEpisode(in *churnv1.Incident, s observation, slack int64) {
	merged := &churnv1.Incident_Episode{StartUnixNano: s.start, EndUnixNano: s.end}
	addImages := func(images ...string) {
		for _, image := range images {
			if image != "" && !slices.Contains(merged.GetImages(), image) {
				merged.Images = append(merged.Images, image)
			}
		}
	}
	episodes := []*churnv1.Incident_Episode{merged}
	for _, e := range in.GetEpisodes() {
		if e.GetStartUnixNano() > s.end+slack || e.GetEndUnixNano() < s.start-slack {
			episodes = append(episodes, e)
			continue
		}
		merged.StartUnixNano = min(merged.GetStartUnixNano(), e.GetStartUnixNano())
		merged.EndUnixNano = max(merged.GetEndUnixNano(), e.GetEndUnixNano())
		addImages(e.GetImages()...)
		in.EpisodeCount--
	}
	addImages(s.image)
	in.EpisodeCount++
	slices.SortFunc(episodes, func(a, b *churnv1.Incident_Episode) int {
		return cmp.Compare(a.GetStartUnixNano(), b.GetStartUnixNano())
	})
	in.StartUnixNano = min(cmp.Or(in.GetStartUnixNano(), s.start), s.start)
	in.Episodes = episodes[max(0, len(episodes)-maxEpisodes):]
}

// end closes the open incidents that over picks, at the time they were last seen.
func (b *book) end(over func(*churnv1.Incident) bool) (ended []*churnv1.Incident, err error) {
	for _, e := range b.entries {
		if in := e.incident; isOpen(in) && over(in) {
			in.EndUnixNano, lastEpisode(in).EndUnixNano = in.GetLastSeenUnixNano(), in.GetLastSeenUnixNano()
			ended, err = append(ended, e.snapshot()), errors.Join(err, b.save(e, nil))
		}
	}
	return ended, err
}
