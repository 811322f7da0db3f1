// Package mask makes records fit to publish unread. Every string becomes a stand-in
// unless its place is on a short allow-list, so a field that is added later is masked
// too. Stand-ins keep equality, order and shape, and so the diagnosis.
//
// The steps are: analyse the records as they are, take from the report which objects
// are involved (scope.go), survey what may be named (survey.go), and rewrite (record.go).
package mask

import (
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/churnctl/churnctl/internal/analysis"
	"github.com/churnctl/churnctl/internal/analysis/capture"
	"github.com/churnctl/churnctl/internal/analysis/code"
	"github.com/churnctl/churnctl/internal/extract/stacks"
	"github.com/churnctl/churnctl/internal/report"
	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Options says how much to hide.
type Options struct {
	// Anonymize also replaces the names of the objects involved. The operator's own name and image stay.
	Anonymize bool
	// Reveal is what the user adds to the allow-list.
	Reveal Reveal
	// Narrowed and Namespace are the capture's fields of those names, so that the findings are the caller's.
	Narrowed  bool
	Namespace string
	// ForDiff keeps the names of all pods and namespaces, since the other side's findings may be about any of
	// them. Such records are for a comparison, which shows only findings, and not for a bundle.
	ForDiff bool
}

// Masker passes records on, masked. What may be kept depends on the diagnosis,
// so it holds them all until Close. It is not safe for concurrent use.
type Masker struct {
	// Focus is the capture's. It may be set until Close.
	Focus capture.Focus

	options  Options
	emit     func(*churnv1.Record) error
	builder  *capture.Builder
	profiles profiles
	held     []*churnv1.Record
	// decoded has the profiles of the held records. Masking keeps stacks, so both captures share them.
	decoded decodedProfiles
	stacks  *stacks.Table
	code    *code.Index
	masked  *capture.Builder
	// anonymous says that the input was anonymized before.
	anonymous bool
	// unknown counts the records whose signal is of a later release.
	unknown uint64
	result  Result
}

type decodedProfiles map[*churnv1.Record]*stacks.Profile

// New returns a masker that hands its records to emit. A caller who needs only
// Capture passes nil, which spares it the encoding of profiles.
func New(o Options, emit func(*churnv1.Record) error) *Masker {
	table := stacks.NewTable()
	return &Masker{
		options: o, emit: emit, decoded: decodedProfiles{},
		stacks: table, builder: capture.NewBuilderOn(table), masked: capture.NewBuilderOn(table),
	}
}

// Add takes one record. It does not change it.
func (m *Masker) Add(r *churnv1.Record) error {
	pprof := r.GetProfile().GetPprof()
	r, err := knownPart(r)
	switch {
	case err != nil:
		return err
	case r.GetSignal() == nil:
		m.unknown++
		return nil
	case r.GetGap().GetStage() == churnv1.Gap_STAGE_MASK:
		m.anonymous = m.anonymous || isAnonymizedNote(r.GetGap().GetReason())
		return nil
	}
	if p := r.GetProfile(); p != nil {
		// One that cannot be decoded stays without content, and becomes a gap in each capture.
		if m.decoded[r], err = m.stacks.AddProfile(pprof); err == nil && m.emit != nil {
			p.Pprof = m.profiles.compress(pprof)
		}
	}
	m.held = append(m.held, r)
	return m.builder.AddDecoded(r, m.decoded[r])
}

// knownPart copies a record without the fields of later releases, which this one cannot mask,
// and without a profile's content.
func knownPart(r *churnv1.Record) (*churnv1.Record, error) {
	if p := r.GetProfile(); p != nil {
		head := &churnv1.Profile{Kind: p.GetKind(), Source: p.GetSource(), MergedCount: p.GetMergedCount()}
		r = &churnv1.Record{
			Cluster: r.GetCluster(), TimeUnixNano: r.GetTimeUnixNano(), Target: r.GetTarget(),
			Signal: &churnv1.Record_Profile{Profile: head},
		}
	}
	data, err := proto.Marshal(r)
	if err != nil {
		return nil, fmt.Errorf("mask a record: %w", err)
	}
	known := &churnv1.Record{}
	return known, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, known)
}

// Close passes on the records, and then gaps that say what was masked.
func (m *Masker) Close() error {
	c := m.builder.Capture()
	c.Narrowed, c.Namespace, c.Focus = m.options.Narrowed, m.options.Namespace, m.Focus
	source, _ := analysis.Run(c)
	w := newRewriter(m.options, source, m.held, m.decoded, &m.profiles)
	m.builder, m.code = nil, c.Code

	for i, held := range m.held {
		// The analysis makes records share their equal parts, and each must be masked once.
		r := proto.CloneOf(held)
		m.held[i] = nil
		decoded := m.decoded[held]
		delete(m.decoded, held)
		if err := w.record(r); err != nil || r.GetProfile() != nil && decoded == nil {
			r = gap(churnv1.Gap_STAGE_READ, 1, "a damaged record was left out, since it could not be masked")
		}
		if err := m.pass(r, w.decoded(decoded)); err != nil {
			return err
		}
	}
	m.held, m.result = nil, w.result(source)
	// The masked capture is asked the same question, in its own names.
	m.options.Namespace, m.Focus = w.name(m.options.Namespace), w.focus(m.Focus)

	var notes []*churnv1.Record
	if m.unknown > 0 {
		const reason = "records from a newer churnctl were left out, since this one cannot mask them"
		notes = append(notes, gap(churnv1.Gap_STAGE_READ, m.unknown, reason))
	}
	for _, note := range m.result.notes(m.options.Anonymize || m.anonymous) {
		notes = append(notes, gap(churnv1.Gap_STAGE_MASK, 0, note))
	}
	for _, r := range notes {
		if err := m.pass(r, nil); err != nil {
			return err
		}
	}
	return nil
}

// focus masks the names by which the analysis finds a workload or an incident.
func (w *rewriter) focus(f capture.Focus) capture.Focus {
	masked := capture.Focus{Namespace: w.name(f.Namespace), Workload: w.workload(f.Workload)}
	if in := proto.CloneOf(f.Incident); in != nil {
		for _, ref := range in.GetObjects() {
			w.fieldsOf(ref.ProtoReflect())
		}
		masked.Incident = &churnv1.Incident{
			Cause: in.GetCause(), Confidence: in.GetConfidence(), Objects: in.GetObjects(),
			Namespace: w.name(in.GetNamespace()), Workload: w.workload(in.GetWorkload()), Pod: w.name(in.GetPod()),
		}
	}
	return masked
}

// pass takes a masked record, with its profile if it has one.
func (m *Masker) pass(r *churnv1.Record, decoded *stacks.Profile) error {
	if m.emit != nil {
		if err := m.emit(r); err != nil {
			return err
		}
	}
	return m.masked.AddDecoded(r, decoded)
}

// Capture returns what the masked records add up to. It may be called once, after Close.
func (m *Masker) Capture() *capture.Capture {
	c := m.masked.Capture()
	c.Code = m.code
	c.Narrowed, c.Namespace, c.Focus = m.options.Narrowed, m.options.Namespace, m.Focus
	return c
}

// Result says what was kept. It is valid after Close.
func (m *Masker) Result() Result { return m.result }

// Result is what a masker kept. All but Source is fit to publish.
type Result struct {
	// Source is the report on the records before they were masked.
	Source *report.Report
	// Pods, Objects, Namespaces, Managers and Images are the names that were kept, in order.
	Pods, Objects, Namespaces, Managers, Images []string
	// Revealed is what Options.Reveal added, and Unmatched its fields that no involved object has.
	Revealed, Unmatched []string
}

func gap(stage churnv1.Gap_Stage, count uint64, reason string) *churnv1.Record {
	return &churnv1.Record{Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{Stage: stage, Count: count, Reason: reason}}}
}
