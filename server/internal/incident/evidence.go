package incident

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/report"
	"github.com/churnctl/churnctl/internal/setting"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
	"github.com/churnctl/churnctl/server/internal/blob"
	"github.com/churnctl/churnctl/server/internal/digest"
	"github.com/churnctl/churnctl/storage"
)

const (
	// maxEvidenceBytes is the most that one incident keeps, before compression.
	maxEvidenceBytes = 32 << 20
	maxOthersBytes   = maxEvidenceBytes / 4
	// maxEvidenceFields is how many changed fields are kept as single changes, which an export needs. More are kept as summaries.
	maxEvidenceFields = 100_000
)

// ErrGone means that an incident or its evidence is not kept any more.
var ErrGone = errors.New("the server no longer keeps that: see " +
	setting.Server.Name("--incident-retention") + " and " + setting.Server.Name("--retention-size"))

// evidenceInfo describes the window that an incident keeps. It is stored.
type evidenceInfo struct {
	Bytes   int64 `json:"bytes"`
	Quality int   `json:"quality"`
	// Span is how much of the window the finding filled, and End when it did last.
	Span time.Duration `json:"span"`
	End  int64         `json:"end"`
	// Key is where it is kept, if not under its incident's key.
	Key string `json:"key,omitempty"`
}

func (e *entry) evidenceKey() string { return cmp.Or(e.evidence.Key, storedKey(e.incident)) }

func rate(s observation) evidenceInfo {
	quality := 2 * confidenceRank(string(s.finding.Confidence))
	if len(s.finding.RootCause) > 0 {
		quality++
	}
	return evidenceInfo{Quality: quality, Span: time.Duration(s.end - s.start), End: s.end}
}

func confidenceRank(confidence string) int {
	return 1 + slices.Index([]report.Confidence{report.Low, report.Medium, report.High}, report.Confidence(confidence))
}

// wantsEvidence tells whether an observation's window would serve better than the
// one that is kept: it is surer, or as sure and much fuller or from a later episode.
func (b *book) wantsEvidence(s observation) bool {
	e := b.entries[s.finding.Fingerprint]
	if e == nil {
		return false
	}
	kept, next := e.evidence, rate(s)
	start := lastEpisode(e.incident).GetStartUnixNano()
	later := kept.End < start && next.End >= start
	noneKept, muchFuller := kept.End == 0, next.Span > 2*kept.Span
	surer, asSure := next.Quality > kept.Quality, next.Quality == kept.Quality
	return noneKept || surer || asSure && (later || muchFuller)
}

func (m *Monitor) keepEvidence(ctx context.Context, x *examination, s observation) (err error) {
	if x.evidence == nil {
		if x.evidence, err = m.gatherEvidence(ctx, x); err != nil {
			return err
		}
	}
	var records []*churnv1.Record
	for _, r := range x.evidence {
		// Coverage is narrowed for each incident.
		if r.GetCoverage() != nil {
			r = proto.CloneOf(r)
		}
		if s.onlyNamespace == "" || confine(r, s.onlyNamespace) {
			records = append(records, r)
		}
	}
	return x.book.keepEvidence(s, shorten(records, s.start+(s.end-s.start)/2, maxEvidenceBytes))
}

// gatherEvidence reads what any of a window's incidents may keep.
func (m *Monitor) gatherEvidence(ctx context.Context, x *examination) ([]*churnv1.Record, error) {
	changes, areFew, err := m.Summaries.Changes(ctx, x.request(), maxEvidenceFields)
	if err != nil {
		return nil, err
	}
	kept := newSelection(x.report)
	_, err = m.read(ctx, x.window, func(r *churnv1.Record) error {
		if r.GetSummary() == nil || !areFew {
			kept.add(r)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return append(changes, kept.records()...), nil
}

func (b *book) keepEvidence(s observation, records []*churnv1.Record) error {
	var value bytes.Buffer
	for _, r := range records {
		if _, err := protodelim.MarshalTo(&value, r); err != nil {
			return err
		}
	}
	e := b.entries[s.finding.Fingerprint]
	if e == nil {
		return nil
	}
	if err := blob.Put(b.ledger.store, evidenceCollection, e.evidenceKey(), value.Bytes()); err != nil {
		return err
	}
	kept := rate(s)
	kept.Bytes, kept.Key = int64(value.Len()), e.evidence.Key
	e.evidence = kept
	return b.ledger.update(e.incident, func(stored *entry) (*entry, error) {
		stored = cmp.Or(stored, e)
		stored.evidence = kept
		return stored, nil
	})
}

// dropEvidence leaves the rating, so that the same window is not stored again at once.
func (l *Ledger) dropEvidence(e *entry) error {
	if err := l.store.DeleteBlob(evidenceCollection, e.evidenceKey()); err != nil || e.evidence.Bytes == 0 {
		return err
	}
	return l.update(e.incident, func(stored *entry) (*entry, error) {
		if stored != nil && stored.evidence == e.evidence {
			stored.evidence.Bytes = 0
		}
		return stored, nil
	})
}

// Evidence passes the records that are kept for an incident to emit.
func (l *Ledger) Evidence(in *churnv1.Incident, emit func(*churnv1.Record) error) error {
	key := storedKey(in)
	value, err := blob.Get(l.store, incidentCollection, key)
	if err == nil {
		var e *entry
		if e, err = decodeEntry(key, value); err == nil {
			key = e.evidenceKey()
			value, err = blob.Get(l.store, evidenceCollection, key)
		}
	}
	if errors.Is(err, storage.ErrNotFound) {
		return ErrGone
	}
	for kept := bytes.NewReader(value); err == nil && kept.Len() > 0; {
		r := &churnv1.Record{}
		if (protodelim.UnmarshalOptions{MaxSize: maxEvidenceBytes}).UnmarshalFrom(kept, r) != nil {
			return blob.Damaged(evidenceCollection, key)
		}
		err = emit(r)
	}
	return err
}

// selection leaves out the bulky signals of the pods that no finding involves.
type selection struct {
	involved map[string]bool
	kept     []*churnv1.Record
	// others are those pods' metrics. In a large cluster they would crowd out the loop, so they go as a whole.
	others      []*churnv1.Record
	othersBytes int
}

func newSelection(r *report.Report) *selection {
	involved := map[string]bool{}
	for _, f := range r.Findings {
		involved[f.Namespace+"/"+f.Pod], involved[f.Namespace+"/"+cmp.Or(f.Workload, f.Pod)] = true, true
		for _, victim := range f.Victims {
			involved[victim] = true
		}
	}
	return &selection{involved: involved}
}

func (s *selection) add(r *churnv1.Record) {
	t := r.GetTarget()
	switch {
	case s.involved[t.GetNamespace()+"/"+t.GetPod()], t.GetWorkload() != "" && s.involved[t.GetNamespace()+"/"+t.GetWorkload()]:
		s.kept = append(s.kept, r)
	case r.GetMetrics() != nil:
		s.others = append(s.others, r)
		if s.othersBytes += proto.Size(r); s.othersBytes > maxOthersBytes {
			s.others = nil
		}
	case r.GetProfile() == nil && r.GetTrace() == nil && r.GetLogs() == nil:
		s.kept = append(s.kept, r)
	}
}

func (s *selection) records() []*churnv1.Record { return append(s.kept, s.others...) }

// shorten keeps as long a period around a moment as fits the budget, and the context.
func shorten(records []*churnv1.Record, around int64, budget int) []*churnv1.Record {
	distance := func(r *churnv1.Record) int64 {
		if r.GetObject() != nil || r.GetCoverage() != nil || r.GetGap() != nil {
			return -1
		}
		return max(0, r.GetTimeUnixNano()-around, around-max(r.GetTimeUnixNano(), r.GetSummary().GetEndUnixNano()))
	}
	slices.SortStableFunc(records, func(a, b *churnv1.Record) int { return cmp.Compare(distance(a), distance(b)) })
	fits := slices.IndexFunc(records, func(r *churnv1.Record) bool {
		budget -= proto.Size(r)
		return budget < 0
	})
	if fits < 0 {
		return records
	}
	// Coverage must not vouch for the time whose changes were cut.
	reach := distance(records[fits])
	return slices.DeleteFunc(records[:fits], func(r *churnv1.Record) bool { return !digest.Clamp(r, around-reach, around+reach) })
}
