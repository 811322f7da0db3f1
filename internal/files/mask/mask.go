// Package mask makes records fit to publish. It masks env and ConfigMap values
// and, on request, replaces names. Equal things stay equal and the hashes of
// changed values stay, so the diagnosis is the same.
package mask

import (
	"fmt"
	"strings"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/proto"

	churnv1 "github.com/churnctl/churnctl/proto/churnctl/v1"
)

// Options says how much to hide.
type Options struct {
	// Anonymize also replaces the names of namespaces, objects, pods, nodes, users, images and the cluster.
	Anonymize bool
}

// Masker passes records on, masked. A value or a name may show in any record
// before the one that tells what it is, so most are held until Close. It is not
// safe for concurrent use.
type Masker struct {
	options Options
	emit    func(*churnv1.Record) error
	held    []*churnv1.Record
	// anonymous says that the input was anonymized before.
	anonymous bool
	// unknown counts the records whose signal is of a later release.
	unknown uint64
	gzip    *gzip.Writer
}

// New returns a masker that hands its records to emit.
func New(o Options, emit func(*churnv1.Record) error) *Masker {
	return &Masker{options: o, emit: emit}
}

// Add takes one record. It does not change it.
func (m *Masker) Add(r *churnv1.Record) error {
	r, err := knownPart(r)
	switch {
	case err != nil:
		return err
	case r.GetSignal() == nil:
		m.unknown++
		return nil
	case r.GetGap().GetStage() == churnv1.Gap_STAGE_MASK:
		m.anonymous = m.anonymous || r.GetGap().GetReason() == namesReplaced
		return nil
	case !m.options.Anonymize && (r.GetProfile() != nil || r.GetTrace() != nil):
		return m.emit(r)
	}
	if p := r.GetProfile(); p != nil {
		p.Pprof = m.compressed(p.GetPprof())
	}
	m.held = append(m.held, r)
	return nil
}

// knownPart copies a record without the fields of later releases, which this one cannot mask.
func knownPart(r *churnv1.Record) (*churnv1.Record, error) {
	data, err := proto.Marshal(r)
	if err != nil {
		return nil, fmt.Errorf("mask a record: %w", err)
	}
	known := &churnv1.Record{}
	return known, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, known)
}

// Close passes on the records that were held, and gaps that say what was masked.
func (m *Masker) Close() error {
	names := newNames()
	values := newValues()
	for _, r := range m.held {
		values.survey(r)
	}
	for _, r := range m.held {
		if err := values.mask(r); err != nil {
			return fmt.Errorf("mask values: %w", err)
		}
		rewrite(r, names.learn)
	}
	scrub := values.scrubber(names.whole)
	for i, r := range m.held {
		if rewrite(r, scrub); m.options.Anonymize {
			rewrite(r, names.replace)
			if err := names.replaceIn(r.GetProfile()); err != nil {
				r = gap(churnv1.Gap_STAGE_READ, 1, "a damaged profile was left out, since its labels could not be anonymized")
			}
		}
		m.held[i] = nil
		if err := m.emit(r); err != nil {
			return err
		}
	}
	m.held = nil
	if m.unknown > 0 {
		if err := m.emit(gap(churnv1.Gap_STAGE_READ, m.unknown, "records from a newer churnctl were left out, since this one cannot mask them")); err != nil {
			return err
		}
	}
	if err := m.emit(gap(churnv1.Gap_STAGE_MASK, 0, values.summary())); err != nil || !m.options.Anonymize && !m.anonymous {
		return err
	}
	return m.emit(gap(churnv1.Gap_STAGE_MASK, 0, namesReplaced))
}

const namesReplaced = "Names and addresses were replaced; kinds, API groups, fields, controllers, and the functions and files in stacks were not"

func gap(stage churnv1.Gap_Stage, count uint64, reason string) *churnv1.Record {
	return &churnv1.Record{Signal: &churnv1.Record_Gap{Gap: &churnv1.Gap{Stage: stage, Count: count, Reason: reason}}}
}

// numbers gives each distinct string the next number. Unlike a hash, that cannot confirm a guess.
type numbers map[string]int

func (n numbers) of(s string) int {
	if n[s] == 0 {
		n[s] = len(n) + 1
	}
	return n[s]
}

func set(words string) map[string]bool {
	s := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		s[word] = true
	}
	return s
}
